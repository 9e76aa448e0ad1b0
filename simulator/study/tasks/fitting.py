"""The training task. Cached weights are reused only if they would still come out the same."""

import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from feedback_plugins.codeword import CodewordCodec
from feedback_plugins.contract import Codec, TrainingData, Weights, verified_weights
from feedback_plugins.reads import files_read
from feedback_plugins.registry import codec_class
from feedback_plugins.views import view_of
from feedback_plugins.weights import read_weights, write_weights
from simulator.channels.model import Span
from simulator.link.config import EstimationConfig
from simulator.study.failures import blame
from simulator.study.storing import probes
from simulator.study.storing.hashing import INSTALLATION, digest, file_digest
from simulator.study.storing.plugin_code import PluginCode, home_of, is_built_in
from simulator.study.storing.weights_cache import sound_header, trained_spans, weights_path
from simulator.study.tasks.specs import CodecSpec, Files
from simulator.study.tasks.training_drops import Progress, SplitDrops, training_views
from simulator.threads import serial_blas

ANALOG_PREFIX = "analog/"

_fit_lock = threading.Lock()  # Keras seeds globally


@dataclass(frozen=True)
class FitOutcome:
    """trained: false if the cached weights still hold. contents: the weights file, from another machine."""

    trained: bool = False
    failure: str | None = None
    contents: bytes | None = None


@dataclass(frozen=True)
class FitTask:
    """Train one codec. `codec.weights`, if set, are the user's: to be fine-tuned, or only to get analogue moments.

    data_key: a hash of the training drops. family_key: of those and the codec's code.
    spans: where in files they lie, so that no later study tests these weights on them. conditions: for the record.
    plugins: the channel models that are not built in.
    cached: the weights that the machine which runs the study holds under this key, if it does.
    """

    key: str
    data_key: str
    family_key: str
    codec: CodecSpec
    splits: tuple[SplitDrops, SplitDrops]
    estimation: EstimationConfig
    analog: bool
    spans: tuple[Span, ...]
    conditions: dict[str, Any]
    plugins: tuple[PluginCode, ...] = ()
    cached: Path | None = None
    remote: bool = False

    @property
    def specs(self) -> list[CodecSpec]:
        return [self.codec]

    @property
    def files(self) -> list[Path]:
        return [*self.codec.files, *filter(None, [self.cached])]

    def portable(self) -> FitTask:
        train, validation = (split.portable() for split in self.splits)
        return replace(self, splits=(train, validation), remote=True)

    def run(self, files: Files, progress: Progress = lambda share, text: None) -> FitOutcome:
        path = weights_path(self.key)
        path.parent.mkdir(parents=True, exist_ok=True)
        with _fit_lock, FileLock(path.with_suffix(".lock")), serial_blas():
            codec = self.codec.build(files)
            if self.remote and self.cached and self._holds(files[self.cached], codec, files):
                return FitOutcome()
            holds = self._holds(path, codec, files)
            if not holds and (failure := self._train(path, self._data(codec, progress), files)):
                return FitOutcome(failure=failure)
            if self.remote:  # even from the worker's own cache, they are new to the machine that runs the study
                return FitOutcome(trained=True, contents=path.read_bytes())
        return FitOutcome(trained=not holds)

    def _holds(self, path: Path, codec: Codec, files: Files) -> bool:
        """Whether the training drops, the files that a plugin read, and what it makes of some reports are unchanged."""
        header = sound_header(path)
        if header is None:
            return False
        params = codec.params.model_dump(mode="json", exclude={n for n, v in codec.params if isinstance(v, Path)})
        if any(header["params"].get(name, value) != value for name, value in params.items()):
            return False  # a default has changed, and defaults are no part of the key
        if "probes" not in header:  # as 0.1.0 stored them
            return True
        train, validation = (split.first(probes.DROPS) for split in self.splits)
        data = replace(self, splits=(train, validation))._data(codec, lambda share, text: None)
        if not _unchanged(header["read"], home_of(type(codec))):
            return False
        try:
            return probes.agree(self._probe(data, read_weights(path)[0], files), header["probes"])
        except Exception, SystemExit:  # they no longer fit the plugin
            return False

    def _train(self, path: Path, data: TrainingData, files: Files) -> str | None:
        """Returns why the codec failed, if it did."""
        home = home_of(codec_class(self.codec.setting.id))
        data.checkpoints = path.with_suffix(".checkpoints")
        data.checkpoints.mkdir(exist_ok=True)
        data.shared = partial(self._shared, probes.of_drops(data), sound_header(path) is not None)
        data.lasting = partial(self._lasting, probes.of_drops(data))
        failure = None
        try:
            with files_read(home) as read:
                codec = self.codec.build(files)
                weights = self._fit(codec, data, files)
                found = self._repeatable_probe(data, weights, files)
            write_weights(path, weights, self._header(codec, files) | {"probes": found, "read": _digests(read, home)})
        except (Exception, SystemExit) as error:
            failure = blame(error)
        shutil.rmtree(data.checkpoints)
        return failure

    def _fit(self, codec: Codec, data: TrainingData, files: Files) -> Weights:
        weights: Weights = {}
        if given := self.codec.weights:
            weights = read_weights(files.get(given, given))[0]
            if self.codec.setting.fine_tunes:
                weights = verified_weights(codec.fit(replace(data, given=weights)))
        elif codec.trains:
            weights = verified_weights(codec.fit(data))
        if self.analog and isinstance(codec, CodewordCodec):
            from simulator.uplink.analog import fit_moments

            if codec.trains:
                codec.load(deepcopy(weights))
            moments = fit_moments(codec.training_codewords(data.train))
            weights = weights | {ANALOG_PREFIX + name: value for name, value in moments.items()}
        return weights

    def _probe(self, data: TrainingData, weights: Weights, files: Files) -> probes.Probes:
        codec = self.codec.build(files)
        if is_built_in(type(codec)):  # its revision speaks for it
            return probes.of_drops(data)
        if codec.trains:
            own = {name: value for name, value in weights.items() if not name.startswith(ANALOG_PREFIX)}
            codec.load(deepcopy(own))  # what it does to them must not reach the stored weights
        return probes.of_drops(data) | probes.of_codec(codec, data.train)

    def _repeatable_probe(self, data: TrainingData, weights: Weights, files: Files) -> probes.Probes:
        """A plugin that fails here or gives other bits each time must not lose its weights for that."""
        with suppress(Exception, SystemExit):
            found = self._probe(data, weights, files)
            if probes.agree(self._probe(data, weights, files), found):
                return found
        return probes.of_drops(data)

    def _header(self, codec: Codec, files: Files) -> dict[str, Any]:
        header = {"codec": codec.id, "revision": codec.revision, "params": codec.params.model_dump(mode="json")}
        header |= {"setup": asdict(codec.setup), "conditions": self.conditions}
        header["trained_on"], *header["also_trained_on"] = self.spans or [None]
        if given := self.codec.weights:
            header["trained_before_on"] = trained_spans(read_weights(files.get(given, given), header_only=True)[1])
        return header | {"installation": INSTALLATION}

    def _data(self, codec: Codec, progress: Progress) -> TrainingData:
        (train, train_later), (validation, validation_later) = (
            training_views(self.data_key, split, self.estimation, view_of(codec), progress) for split in self.splits
        )
        data = TrainingData(train, validation, seed=self.splits[0].links[0].seed, progress=progress)
        if codec.predicts:
            data.train_later = train if train_later is None else train_later
            data.validation_later = validation if validation_later is None else validation_later
        progress(0, "")
        return data

    def _lasting(self, drops: probes.Probes, key: Any) -> Path:
        return weights_path(digest(self.family_key, drops, key)).with_suffix(".lasting")

    def _shared(self, drops: probes.Probes, outdated: bool, stage: Any, compute: Callable[[], Weights]) -> Weights:
        """`outdated`: this fit's cached weights no longer hold, so neither may a stage that they were made from."""
        path, home = weights_path(digest(self.family_key, stage)), home_of(codec_class(self.codec.setting.id))
        with FileLock(path.with_suffix(".lock")):
            header = None if outdated else sound_header(path)
            if not (header and probes.agree(drops, header["probes"]) and _unchanged(header["read"], home)):
                with files_read(home) as read:
                    weights = compute()
                write_weights(path, weights, {"probes": drops, "read": _digests(read, home)})
        weights, header = read_weights(path)
        for name in header["read"]:
            (home / name).open("rb").close()  # so that the fit counts as having read it
        return weights


def _digests(paths: set[Path], home: Path) -> dict[str, str]:
    return {os.path.relpath(path, home): file_digest(path) for path in sorted(paths)}


def _unchanged(digests: dict[str, str], home: Path) -> bool:
    return all((home / name).is_file() and file_digest(home / name) == was for name, was in digests.items())
