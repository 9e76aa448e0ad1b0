"""Weights files that a scenario names in place of training."""

from dataclasses import asdict
from pathlib import Path

from feedback_plugins.contract import Codec
from feedback_plugins.errors import InputError
from feedback_plugins.weights import read_weights
from simulator.channels.model import Span

_VIEW_SIZES = {
    "angular_delay": ["rx", "taps", "first_tap"],
    "eigenvectors": ["rank", "subbands"],
    "frequency": ["rx", "subcarriers"],
}


def rank_file(path: Path, rank: int, top_rank: int) -> Path:
    """At rank auto an eigenvector codec has weights for each rank. Those of the lower ones lie beside the top one's."""
    return path if rank == top_rank else path.with_suffix(f".rank{rank}.npz")


def check_weights(path: Path, codec: Codec) -> list[Span]:
    """Refuse weights of another codec, other parameters or other sizes. Returns the file drops that they trained on."""
    header = read_weights(path, header_only=True)[1]
    if header.get("codec") != codec.id:
        raise InputError(f"{path.name} holds weights of '{header.get('codec')}'")
    sizes = ["rows", "columns", "polarizations", *_VIEW_SIZES[codec.view]]
    sizes += ["delay_s"] * codec.predicts + ["reports"] * (not codec.causal)
    ours = codec.params.model_dump(mode="json", exclude={"train"}) | {name: asdict(codec.setup)[name] for name in sizes}
    theirs = header["setup"] | header["params"]
    for name, value in ours.items():
        if theirs.get(name, value) != value:
            raise InputError(f"{path.name} was trained with {name} = {theirs[name]}, not {value}")
    return [Span(*header["trained_on"])] if header.get("trained_on") else []
