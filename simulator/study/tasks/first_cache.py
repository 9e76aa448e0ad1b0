"""Finding weights that 0.1.0 cached. It named them by a hash of its own source and of every key that it had."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from feedback_plugins.errors import InputError
from feedback_plugins.registry import codec_class
from feedback_plugins.storage.first_cache import FIRST_CODE_DIGESTS
from feedback_plugins.views import VIEWS
from feedback_plugins.weights import read_weights
from simulator import revisions
from simulator.study.storing.hashing import digest
from simulator.study.storing.weights_cache import weights_path
from simulator.study.tasks.fitting import FitTask

_STAGES = {False: "14436303ef8dc7a78a17fe22", True: "d8fb5a0d51bde82c374a216e"}  # by whether the UE estimates
_KEYS = {
    "channel": "model path_loss reference_loss_db time_model array_errors csinet_rho carrier_hz speed_kmh bs_pattern "
    "indoor_probability los o2i_model delay_spread_s orientation layout scene path train_path validation_path "
    "hf_all_path bs_position_m bs_bearing_deg bs_downtilt_deg ue_x_m ue_y_m ue_height_m ue_indoors max_depth rays "
    "diffraction",
    "bs": "rows columns polarizations horizontal_spacing vertical_spacing",
    "ue": "antennas polarizations",
    "setup": "rows columns polarizations rx subcarriers spacing_hz subbands taps first_tap reports period_s "
    "delay_s rank",
    "estimation": "method snr_db density",
}


def first_cache_headers() -> dict[Path, dict[str, Any]]:
    found = {}
    for path in weights_path("any").parent.glob("*.npz"):
        try:
            header = read_weights(path, header_only=True)[1]
        except InputError:
            continue
        if "codec" in header and "revision" not in header:
            found[path] = header
    return found


def in_first_cache(fit: FitTask, headers: dict[Path, dict[str, Any]]) -> Path | None:
    """The file that 0.1.0 made for this fit, if today's code would make the same."""
    codec_id, estimates = fit.codec.setting.id, fit.estimation.method != "ideal"
    cls = codec_class(codec_id)
    used = cls.revision, revisions.CHANNELS, revisions.ESTIMATION if estimates else 1
    if not headers or cls.__module__ not in FIRST_CODE_DIGESTS or max(used) > 1 or fit.analog:
        return None
    if len(fit.splits[0].shares) > 1:  # it had no mixes
        return None
    source, codec = fit.splits[0].shares[0].channels.source(), fit.codec.build({})
    options, params = source.options, codec.params.model_dump(mode="json")
    idle = source.idle_sizes(VIEWS[codec.view])
    if source.setup.subband_grid != "equal" and "subband_grid" not in idle:
        return None
    paths = {name for name, value in options if isinstance(value, Path)}
    parts = {"channel": options.model_dump(mode="json", exclude=paths), "setup": asdict(source.setup)}
    parts |= {"bs": dict(source.arrays.bs), "ue": dict(source.arrays.ue), "estimation": dict(fit.estimation)}
    old = {
        name: {key: value for key, value in part.items() if key in _KEYS[name].split()} for name, part in parts.items()
    }
    fingerprint = {name: old[name] for name in ("channel", "bs", "ue")} | {"contents": source.model.contents()}
    links = [asdict(split.links[0]) for split in fit.splits]
    code = digest(codec_id, FIRST_CODE_DIGESTS[cls.__module__], "0.1.0")
    for path, header in headers.items():
        if header["params"].items() <= params.items():
            setup = old["setup"] | {size: value for size, value in header["setup"].items() if size in idle}
            data_key = digest(fingerprint, _STAGES[estimates], setup, *links, old["estimation"])
            added = fit.codec.setting.params.keys() - header["params"].keys()
            if not added and path.stem == digest(data_key, digest(code, header["params"], None), False):
                return path
    return None
