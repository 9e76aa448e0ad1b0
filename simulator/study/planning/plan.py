"""A scenario as the work that it asks for. Planning checks everything, and simulates nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from feedback_plugins.codeword import MOMENT_DROPS
from feedback_plugins.contract import Codec
from feedback_plugins.dimensions import Setup
from feedback_plugins.errors import InputError, suggest
from feedback_plugins.registry import CODECS, Registry
from feedback_plugins.views import ViewName, view_of
from simulator import revisions
from simulator.bs.precoders import PRECODERS
from simulator.channels.config import CHANNEL_MODELS
from simulator.channels.model import Span
from simulator.channels.source import ChannelSource
from simulator.link.config import check_codec_fits, goes_analog
from simulator.metrics.by_report import CDF, NAMING, has_samples, is_plot_of_samples
from simulator.metrics.columns import COLUMNS, RESULT_COLUMNS, names_of
from simulator.metrics.plugin import METRICS
from simulator.scenario.codecs import Setting
from simulator.scenario.loading import ScenarioLike, load_with_origin
from simulator.scenario.schema import Scenario
from simulator.scenario.sweep import Point
from simulator.streams import Links, Split
from simulator.study.failures import blame
from simulator.study.planning.caveats import caveats, ratio_caveats
from simulator.study.planning.defaults import complete_points
from simulator.study.planning.given_weights import check_band, check_weights, conditions, rank_file
from simulator.study.planning.ranks import build_by_rank, rank_notes, within_cap
from simulator.study.planning.splits import split_drops, testing_channels, training_channels
from simulator.study.storing.hashing import digest
from simulator.study.storing.plugin_code import PluginCode, is_built_in
from simulator.study.storing.store import TRAINING_GAIN
from simulator.study.storing.weights_cache import weights_path
from simulator.study.tasks.fitting import FitTask
from simulator.study.tasks.specs import ChannelSpec, CodecSpec
from simulator.study.tasks.training_drops import SplitDrops


@dataclass(frozen=True)
class Case:
    """One codec setting at one point of the sweep: a row of the table for each SNR.

    key: a hash of all that shapes a drop's result. specs: by rank. group: a hash of the channels that it meets.
    plugins: its channel models, precoder and metrics that are not built in.
    """

    key: str
    group: str
    point: Point
    setting: Setting
    channels: ChannelSpec
    drops: int
    specs: dict[int, CodecSpec]
    causal: bool
    additions: tuple[str, ...]
    ratio: float | None
    reference: bool
    view: ViewName
    plugins: tuple[PluginCode, ...]

    @property
    def name(self) -> str:
        return f"{self.setting.label} at {self.point.name}" if self.point.columns else self.setting.label

    @property
    def kept_drops(self) -> int:
        return min(self.point.scenario.drops.keep, self.drops)


@dataclass
class Plan:
    name: str
    scenario: Scenario
    points: list[Point]
    cases: list[Case] = field(default_factory=list)
    fits: dict[str, FitTask] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _code: dict[tuple[str, str], PluginCode] = field(default_factory=dict)

    def code(self, registry: Registry, name: str) -> PluginCode:
        """Found once, since a class of the running script gets another digest each time."""
        if (registry.kind, name) not in self._code:
            self._code[registry.kind, name] = PluginCode.of(registry, name)
        return self._code[registry.kind, name]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


def make_plan(given: ScenarioLike, overrides: Sequence[str] = ()) -> Plan:
    scenario, origin = load_with_origin(given, overrides)
    with origin.locating():
        points, notes = complete_points(scenario)
        plan = Plan(origin.name, scenario, [point for point, _ in points], notes=notes)
        for point, settings in points:
            _PointPlanner(plan, point).add(settings)
        _check_references(plan)
    _note_repeated_training(plan)
    return plan


class _PointPlanner:
    def __init__(self, plan: Plan, point: Point) -> None:
        self.plan, self.point, self.scenario = plan, point, point.scenario
        self.setup = point.scenario.setup
        self.estimation_revision = None if self.scenario.estimation.method == "ideal" else revisions.ESTIMATION
        self.learned_from: list[Span] = []
        #: By codec id, the most drops that a setting wants and lacks, with the note on it.
        self.too_few: dict[str, tuple[int, str]] = {}

    def add(self, settings: list[Setting]) -> None:
        scenario = self.scenario
        built = [self._build(setting) for setting in settings]
        trains = any(
            self._needs_fit(setting, codec) for setting, codecs in zip(settings, built, strict=True) for codec in codecs
        )
        channels = testing_channels(scenario, trains, self.learned_from)
        source = channels.source()
        of_ratios = ratio_caveats(settings, [codecs[-1] for codecs in built])
        for note in (*source.notes(), *caveats(self.point, trains), *of_ratios):
            self.plan.note(note)
        drops = self._count("test", source.available("test"), scenario.drops.test, scenario.link.users)
        group = digest(self._fingerprint(source), revisions.CHANNELS, self.setup, scenario.seed, scenario.link.users)
        of_link = (*self._plugins(PRECODERS, scenario.link.precoder), *self._plugins(METRICS, *scenario.metrics))
        link = digest(
            revisions.LINK, self.estimation_revision, scenario.link_settings, *(plugin.digest for plugin in of_link)
        )
        models = [channel.model for channel in scenario.channels.values()]
        plugins = (*self._plugins(CHANNEL_MODELS, *models), *of_link)
        for setting, codecs in zip(settings, built, strict=True):
            specs = {codec.setup.rank: self._spec(setting, codec) for codec in codecs}
            key = digest(group, link, [spec.key for spec in specs.values()])
            codec = codecs[-1]
            case = Case(
                key=key,
                group=group,
                point=self.point,
                setting=setting,
                channels=channels,
                drops=drops,
                specs=specs,
                causal=codec.causal,
                additions=codec.additions,
                ratio=codec.ratio,
                reference=codec.reference,
                view=codec.view,
                plugins=plugins,
            )
            self.plan.cases.append(case)
        for _, note in self.too_few.values():
            self.plan.note(note)

    def _plugins(self, registry: Registry, *names: str) -> tuple[PluginCode, ...]:
        """Those of `names` that are not built in."""
        return tuple(self.plan.code(registry, name) for name in names if not is_built_in(registry.lookup(name)))

    def _fingerprint(self, source: ChannelSource) -> dict[str, object]:
        """A plugin's model is also known by its code, and by the files that its options name."""
        plugins = self._plugins(CHANNEL_MODELS, source.options.model)
        if not plugins:
            return source.fingerprint()
        files = {name: value for name, value in source.options if isinstance(value, Path) and value.is_file()}
        return source.fingerprint() | {"code": plugins[0].digest, "files": files}

    def _build(self, setting: Setting) -> list[Codec]:
        """The codec for each rank that needs one of its own."""
        try:
            codecs = build_by_rank(setting, self.setup, self.scenario.link)
            check_codec_fits(codecs[-1], self.scenario.uplink)
            for each in codecs:
                each.check()
                if weights := self._weights(setting, each):
                    self.learned_from += check_weights(weights, each, setting.fine_tunes)
            for note in (*check_band(setting, self.scenario), *rank_notes(setting, codecs[-1], self.setup)):
                self.plan.note(note)
        except Exception as error:
            where = f" at {self.point.name}" if self.point.columns else ""
            raise InputError(f"codecs.{setting.entry}: {setting.label}{where}: {blame(error)}") from None
        return codecs

    def _weights(self, setting: Setting, codec: Codec) -> Path | None:
        return setting.weights and rank_file(setting.weights, codec.setup.rank, codec.setup.max_rank or self.setup.rank)

    def _needs_fit(self, setting: Setting, codec: Codec) -> bool:
        return (codec.trains and (setting.fine_tunes or not setting.weights)) or goes_analog(
            codec, self.scenario.uplink
        )

    def _spec(self, setting: Setting, codec: Codec) -> CodecSpec:
        code, weights = self.plan.code(CODECS, setting.id), self._weights(setting, codec)
        codec_key = digest(code.digest, codec.params, weights)
        paths = [value for value in setting.params.values() if isinstance(value, Path)]
        beside = {path: names for path in paths if (names := codec.files_beside(path))}
        if beside:
            codec_key = digest(codec_key, [path.parent / name for path, names in beside.items() for name in names])
        if setting.fine_tunes:
            codec_key = digest(codec_key, "fine-tuned")
        capped = within_cap(setting, codec.setup)
        spec = CodecSpec(capped, codec.setup, code, digest(codec_key, codec.setup), weights, beside)
        if not self._needs_fit(setting, codec):
            return spec
        fit = self._fit_task(setting, codec, spec, codec_key)
        self.plan.fits.setdefault(fit.key, fit)
        return replace(spec, key=digest(fit.key, codec.setup), weights=weights_path(fit.key))

    def _fit_task(self, setting: Setting, codec: Codec, spec: CodecSpec, codec_key: str) -> FitTask:
        """codec_key: a hash of the codec's code, parameters and given weights."""
        # What a codec cannot see is left out of its training, so that a sweep of it trains once.
        setup = replace(
            codec.setup,
            delay_s=codec.setup.delay_s if codec.predicts else 0.0,
            rank=codec.setup.rank if view_of(codec).per_layer else 1,
            max_rank=None,
        )
        scenario = self.scenario
        channels = training_channels(scenario, setup)
        sources = [each.source() for each in channels]
        if scenario.train_channel:
            for note in (note for source in sources for note in source.notes()):
                self.plan.note(note)
        train = self._training_split(channels, "train", scenario.drops.train)
        validation = self._training_split(channels, "validation", scenario.drops.validation_count)
        self._check_training_drops(setting, codec, len(train))
        keys = [self._data_key(codec, *share) for share in zip(sources, train.links, validation.links, strict=True)]
        data_key = keys[0] if len(keys) == 1 else digest(keys)
        seen_key = data_key if is_built_in(type(codec)) else digest(data_key, setup)  # a plugin may read any size
        analog = goes_analog(codec, scenario.uplink)
        return FitTask(
            key=digest(seen_key, codec_key, analog),
            data_key=data_key,
            family_key=digest(seen_key, spec.code.digest),
            codec=replace(spec, setup=setup),
            splits=(train, validation),
            estimation=scenario.estimation,
            analog=analog,
            spans=tuple(filter(None, (source.span("train") for source in sources))),
            conditions=conditions(scenario, "train_channel"),
            plugins=self._plugins(CHANNEL_MODELS, *(source.options.model for source in sources)),
        )

    def _data_key(self, codec: Codec, source: ChannelSource, train: Links, validation: Links) -> str:
        """A hash of one channel's training and validation drops, in the codec's view."""
        stages = revisions.CHANNELS, self.estimation_revision
        idle = () if self._plugins(CHANNEL_MODELS, source.options.model) else source.idle_sizes(view_of(codec))
        sizes = replace(source.setup, **{size: getattr(Setup, size) for size in idle})
        return digest(self._fingerprint(source), stages, sizes, train, validation, self.scenario.estimation)

    def _training_split(self, channels: list[ChannelSpec], name: Split, wanted: int) -> SplitDrops:
        split = split_drops(channels, self.scenario.seed, name, wanted)
        counts = [len(links) for links in split.links]
        self._count(name, sum(counts) if all(counts) else 0, wanted)
        if name == "train" and max(counts) > min(counts) + 1:
            shares = " + ".join(f"{count:,}" for count in counts)
            self.plan.note(f"The mix of train_channel is uneven, with {shares} drops, since a file has no more.")
        return split

    def _check_training_drops(self, setting: Setting, codec: Codec, count: int) -> None:
        needs = [codec.drops_needed()] if codec.trains and not setting.weights else []
        if setting.fine_tunes or goes_analog(codec, self.scenario.uplink):
            needs.append(MOMENT_DROPS)
        least, wanted = max(need.least for need in needs), max(need.wanted for need in needs)
        way_out = "Raise drops.train" if count >= self.scenario.drops.train else "The channel has no more"
        if count < least:
            raise InputError(
                f"drops.train: {setting.label} needs {least:,} training drops at the least and wants about "
                f"{max(least, wanted):,}, but has {count:,}. {way_out}"
            )
        if wanted > max(count, self.too_few.get(setting.id, (0, ""))[0]):
            note = f"{setting.label} wants about {wanted:,} training drops but has {count:,}, so it may fall short."
            self.too_few[setting.id] = wanted, f"{note} {way_out}."

    def _count(self, split: Split, links: int | None, wanted: int, users: int = 1) -> int:
        count = wanted if links is None else min(wanted, links // users)
        if not count:
            cause = (
                "a codec that trains needs training drops"
                if not wanted
                else f"the channel has {links} {split} channels"
            )
            raise InputError(
                f"drops.{split}: none can be made: {cause}" + (f", for {users} users" if users > 1 else "")
            )
        if count < wanted and split in self.scenario.drops.model_fields_set:
            self.plan.note(f"drops.{split} asks for {wanted:,}, but the channel has {count:,}.")
        return count


def _note_repeated_training(plan: Plan) -> None:
    """A sweep of the tested channel reads as one model tested on all of them, so the study says if it is not."""
    first_weights: dict[str, list[Path | None]] = {}
    for case in plan.cases:
        models = [channel.model for channel in case.point.scenario.train_channels.values()]
        others = {key: value for key, value in case.point.columns.items() if key.partition(".")[0] != "channel"}
        weights = [spec.weights for spec in case.specs.values()]
        if models and first_weights.setdefault(repr((models, others, case.setting.label)), weights) != weights:
            plan.note(
                "Codecs train again for each tested channel, since train_channel inherits its keys or its band. To "
                "test one model on all, set ofdm, and set the swept keys in train_channel too."
            )


def _check_references(plan: Plan) -> None:
    scenario = plan.scenario
    names = dict.fromkeys(name for case in plan.cases for name in (case.setting.id, case.setting.series))
    if scenario.baseline is not None and scenario.baseline not in names:
        raise InputError(
            f"baseline: '{scenario.baseline}' is not among the codecs. {suggest(scenario.baseline, names)}"
        )
    columns = [*scenario.sweep, *RESULT_COLUMNS, TRAINING_GAIN, *names_of(scenario.metric_columns)]
    sampled = [column.name for column in (*COLUMNS.values(), *scenario.metric_columns) if has_samples(column)]
    naming = [*scenario.sweep, *NAMING]
    for index, plot in enumerate(scenario.plots):
        wanted = [(name, columns) for name in (plot.x, plot.y, *plot.where)]
        if is_plot_of_samples(plot.x, plot.y):
            wanted = [(plot.x if plot.y == CDF else plot.y, sampled), *((name, naming) for name in plot.where)]
        for column, choices in wanted:
            if column not in choices:
                raise InputError(f"plots.{index}: no column '{column}'. {suggest(column, choices)}")
