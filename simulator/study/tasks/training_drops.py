"""Training drops as the UE measures them, mapped from nameless files that leave no litter."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedback_plugins.storage.cache import cache_folder
from feedback_plugins.views import View
from simulator.channels.source import ChannelSource
from simulator.link.config import EstimationConfig
from simulator.streams import Links
from simulator.study.tasks.specs import ChannelSpec
from simulator.threads import threaded_map

Progress = Callable[[float, str], None]
#: What the UE measures [drop, report, ...] and, if there is a delay, the truth at the time of use.
Views = tuple[np.ndarray, np.ndarray | None]


@dataclass(frozen=True)
class Share:
    """The drops that one channel gives to a split."""

    channels: ChannelSpec
    links: Links


@dataclass(frozen=True)
class SplitDrops:
    """The drops of one split. Those of a mix alternate, so that any first few are mixed too."""

    shares: tuple[Share, ...]

    def __len__(self) -> int:
        return sum(len(share.links) for share in self.shares)

    @property
    def links(self) -> tuple[Links, ...]:
        return tuple(share.links for share in self.shares)

    @property
    def batch_drops(self) -> int:
        """Of each share."""
        return min(share.channels.batch_drops() for share in self.shares)

    def first(self, count: int) -> SplitDrops:
        """A split that opens with the same `count` drops."""
        return SplitDrops(tuple(replace(share, links=share.links[:count]) for share in self.shares))

    def portable(self) -> SplitDrops:
        return SplitDrops(tuple(replace(each, channels=each.channels.carrying(each.links)) for each in self.shares))

    def batches(self) -> list[list[tuple[ChannelSource, Links]]]:
        """In order, the links that each share still has. `alternated` joins what is made of them."""
        sources, size = [share.channels.source() for share in self.shares], self.batch_drops
        return [
            [
                (source, links[at : at + size])
                for source, links in zip(sources, self.links, strict=True)
                if at < len(links)
            ]
            for at in range(0, max(map(len, self.links)), size)
        ]


def alternated(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """The first row of each, then the second of each that has one, and so on."""
    if len(arrays) == 1:
        return arrays[0]
    places = np.concatenate([np.arange(len(array)) for array in arrays])
    return np.concatenate(arrays)[np.argsort(places, kind="stable")]


_kept: dict[str, dict[tuple[tuple[Links, ...], View], Views]] = {}


def training_views(
    data_key: str, split: SplitDrops, estimation: EstimationConfig, view: View, progress: Progress
) -> Views:
    """Those of the latest `data_key` are kept, since the codecs that share them train one after another."""
    if data_key not in _kept:
        forget_training_drops()
    kept = _kept.setdefault(data_key, {})
    if (split.links, view) not in kept:
        kept[split.links, view] = _make_views(split, estimation, view, progress)
    return kept[split.links, view]


def forget_training_drops() -> None:
    _kept.clear()


def _make_views(
    split: SplitDrops, estimation: EstimationConfig, view: View, progress: Progress
) -> tuple[np.ndarray, np.ndarray | None]:
    """What the UE measures, and with a delay the truth at the time of use. Nameless files leave no litter."""
    from simulator.ue.estimation import codec_gain, estimate

    setup, batches = split.shares[0].channels.setup, split.batches()

    def measure(source: ChannelSource, part: Links) -> list[np.ndarray]:
        realization = source.draw(part)
        responses = [
            estimate(realization.now, estimation, part, realization.gain),
            *([realization.later] if setup.delay_s else []),
        ]
        arrays = [np.ascontiguousarray(view.of(response), np.complex64) for response in responses]
        gain = codec_gain(responses[0], estimation, view)
        return arrays if gain is None else [array * gain for array in arrays]

    def make(batch: list[tuple[ChannelSource, Links]]) -> list[np.ndarray]:
        return [alternated(arrays) for arrays in zip(*(measure(*each) for each in batch), strict=True)]

    with tempfile.TemporaryFile(dir=cache_folder()) as now, tempfile.TemporaryFile(dir=cache_folder()) as later:
        for index, arrays in enumerate(threaded_map(make, batches)):
            for file, array in zip((now, later), arrays, strict=False):
                file.write(array.data)
                file.flush()
            progress(index / len(batches), f"making {split.links[0].split} drops")
        shape = (len(split), setup.reports, *view.shape(setup))
        mapped = [np.memmap(file, np.complex64, "r", shape=shape) if file.tell() else None for file in (now, later)]
    return np.asarray(mapped[0]), mapped[1] if mapped[1] is None else np.asarray(mapped[1])
