"""The scoring task: a run of test drops, made once and met by every case that shares them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from feedback_plugins.views import ANGULAR_DELAY
from simulator.batch import Batch
from simulator.chain import Chain
from simulator.channels.source import ChannelSource
from simulator.link.config import EstimationConfig, LinkConfig, UplinkConfig
from simulator.metrics.averages import Samples
from simulator.metrics.by_report import PREFIX
from simulator.streams import Links
from simulator.study.failures import blame
from simulator.study.storing.plugin_code import PluginCode
from simulator.study.tasks.loaded_codecs import loaded_codec
from simulator.study.tasks.specs import ChannelSpec, CodecSpec, Files
from simulator.threads import serial_blas


@dataclass(frozen=True)
class CaseSpec:
    """What a worker needs to know of a case."""

    key: str
    link: tuple[LinkConfig, EstimationConfig, UplinkConfig, int]
    specs: dict[int, CodecSpec]


@dataclass(frozen=True)
class ScoringTask:
    """group: a hash of the channels. plugins: those that are not built in, apart from codecs."""

    group: str
    channels: ChannelSpec
    links: Links
    users: int
    cases: list[CaseSpec]
    metrics: tuple[str, ...]
    plugins: tuple[PluginCode, ...]

    @property
    def drops(self) -> range:
        return range(self.links.start // self.users, self.links.stop // self.users)

    @property
    def specs(self) -> list[CodecSpec]:
        return [spec for case in self.cases for spec in case.specs.values()]

    @property
    def files(self) -> list[Path]:
        return [path for spec in self.specs for path in spec.files]

    def portable(self) -> Self:
        return replace(self, channels=self.channels.carrying(self.links))

    def run(self, files: Files) -> dict[str, Samples | str]:
        """For each case's key, its samples or why its codec failed."""
        source, size = self.channels.source(), self.users * self.channels.scored_drops(self.users)
        parts: dict[str, list[Samples]] = {case.key: [] for case in self.cases}
        failures: dict[str, str] = {}
        chains = {case.link: Chain(self.channels.setup, *case.link, self.metrics) for case in self.cases}
        # Cases with one estimate come together, to share it and what is encoded from it.
        cases = sorted(self.cases, key=lambda case: chains[case.link].batch_settings)
        with serial_blas():
            for block, part in self.links.blocks(size):
                links = replace(self.links, start=block * size + part.start, stop=block * size + part.stop)
                realization, batch_settings = source.draw(links), None
                for case in cases:
                    chain = chains[case.link]
                    if batch_settings != chain.batch_settings:
                        batch_settings, batch = chain.batch_settings, chain.observe(realization, links)
                    try:
                        if case.key not in failures:
                            parts[case.key].append(self._score(case, chain, batch, source, files))
                    except (Exception, SystemExit) as error:
                        failures[case.key] = blame(error)
        return {key: failures[key] if key in failures else _joined(samples) for key, samples in parts.items()}

    def _score(self, case: CaseSpec, chain: Chain, batch: Batch, source: ChannelSource, files: Files) -> Samples:
        loaded = {rank: loaded_codec(self.group, spec, files) for rank, spec in case.specs.items()}
        top, links = loaded[max(loaded)], batch.links
        scored = chain.score(batch, {rank: each.ends for rank, each in loaded.items()}, top.analog)
        drops, reports = len(links) // self.users, len(links) * self.channels.setup.reports
        samples = scored.samples | {
            "encode_s": np.full(drops, scored.encode_s / reports),
            "decode_s": np.full(drops, scored.decode_s / reports),
        }
        by_report = dict(scored.by_report)
        if scored.recovered is not None:
            for name, values in source.extra_metrics(links, scored.recovered[:, chain.warmup :]).items():
                by_user = values.astype(np.float32).reshape(drops, self.users, -1, 1)
                by_report[name] = np.broadcast_to(by_user, by_report["rate"].shape)
                samples[name] = np.broadcast_to(
                    values.reshape(drops, -1).mean(axis=1, keepdims=True), samples["rate"].shape
                )
            if links.start == 0:
                samples["picture/original"] = batch.truth(ANGULAR_DELAY)[0, -1, 0].copy()
                samples["picture/recovered"] = scored.recovered[0, -1, 0].copy()
        return samples | {PREFIX + name: values for name, values in by_report.items()} | top.cost


def _joined(parts: list[Samples]) -> Samples:
    return {
        name: first if "/" in name else np.concatenate([part[name] for part in parts])
        for name, first in parts[0].items()
    }
