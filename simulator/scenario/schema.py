"""The scenario: frozen, validated data."""

from collections.abc import Callable
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, PrivateAttr, Tag, ValidationInfo, model_validator

from feedback_plugins.dimensions import Setup, SubbandGrid
from feedback_plugins.errors import InputError
from feedback_plugins.params import Number, Params
from feedback_plugins.subbands import RESOURCE_BLOCK, nr_widths
from simulator.bs.precoders import PRECODERS
from simulator.channels.arrays import Arrays, BsArray, UeArray
from simulator.channels.config import ChannelConfig
from simulator.channels.options import ChannelOptions, Sections
from simulator.link.config import EstimationConfig, LinkConfig, UplinkConfig, check_link
from simulator.metrics.columns import COLUMNS, Column
from simulator.metrics.plugin import METRICS, metric_column
from simulator.scenario.keys import with_value
from simulator.streams import validation_count

MAX_DROPS = 10**8
MAX_DROP_ENTRIES = 2**29  # 4 GB of complex64


class Until(Params):
    """Stop adding test drops once every row's interval is this narrow."""

    column: Literal["rate", "throughput_mbps", "sgcs", "rho", "nmse_db", "nmse_full_db"] = "rate"
    half_width: Number = Field(gt=0, description="Of the 95% interval, in the column's unit")


class Drops(Params):
    """Independent draws. The three splits never overlap."""

    train: int = Field(10_000, ge=0, le=MAX_DROPS, description="Of one user each; made only if a codec trains")
    validation: int | None = Field(None, ge=1, le=MAX_DROPS, description="A tenth of train by default, at most 2,000")
    test: int = Field(1000, ge=1, le=MAX_DROPS, description="With until, the most that are run")
    until: Until | None = None
    keep: int = Field(0, ge=0, le=MAX_DROPS, description="The first test drops whose bits and channels are kept")

    @property
    def validation_count(self) -> int:
        return self.validation or validation_count(self.train)


class Ofdm(Params):
    subcarriers: int = Field(1024, ge=1, le=65_536)
    spacing_hz: Number = Field(15e3, ge=1, le=1e9)
    subbands: int = Field(13, ge=1, le=65_536, description="NR's number for the band if the grid is nr")
    subband_grid: SubbandGrid | None = Field(
        None, description="Equal widths, or NR's whole resource blocks. If unset, NR's where an NR codebook runs"
    )

    @property
    def grid(self) -> SubbandGrid:
        """NR's subbands count as equal where they are, so that one grid has one name in stored work."""
        width = nr_widths(self.subcarriers).get(self.subbands, 0)
        return "nr" if self.subband_grid == "nr" and width * self.subbands != self.subcarriers else "equal"


class FeedbackConfig(Params):
    reports: int = Field(1, ge=1, le=10_000, description="In a drop")
    period_s: Number = Field(0.005, gt=0, le=3600)
    delay_s: Number = Field(0.0, ge=0, le=3600, description="From measuring the channel to sending on it")
    taps: int = Field(
        32, ge=1, description="Delay columns kept in the angular-delay view; unset, they follow the channel"
    )
    first_tap: int = Field(0, description="The first of them; a negative one wraps round")
    warmup: int = Field(0, ge=0, description="Reports that are run but not scored")


class Plot(Params):
    """A figure of any two columns. `y: cdf` draws the distribution of x, and `x: report` draws y over the reports."""

    x: str
    y: str
    where: dict[str, Any] = Field({}, description="Keep the rows whose column has this value, or one of these")


def _known_metric(name: str) -> str:
    if name in COLUMNS:
        raise InputError(f"'{name}' is a built-in column, which every study that can give it has. List only plugins")
    if name in (*Scenario.model_fields, "run"):
        raise InputError(f"'{name}' cannot name a metric, since a table may have a column of that name. Rename it")
    METRICS.lookup(name)
    return name


MetricName = Annotated[str, AfterValidator(_known_metric)]
#: One channel, or a list of those to mix. A mistake is reported for the form that was written.
TrainChannel = Annotated[
    Annotated[ChannelConfig, Tag("one")] | Annotated[list[ChannelConfig], Field(min_length=1), Tag("mix")],
    Discriminator(lambda given: "mix" if isinstance(given, list | tuple) else "one"),
]


class Scenario(Params):
    """A study of feedback codecs on a channel. Every key but `channel.model` and `codecs` has a default."""

    description: str = ""
    seed: int = Field(1, ge=0)
    drops: Drops = Drops()
    channel: ChannelConfig
    train_channel: TrainChannel | None = Field(
        None, description="Codecs train on this, or on a list's equal mix. Each takes the keys it lacks from `channel`"
    )
    bs: BsArray = BsArray()
    ue: UeArray = UeArray()
    ofdm: Ofdm = Ofdm()
    feedback: FeedbackConfig = FeedbackConfig()
    estimation: EstimationConfig = EstimationConfig()
    uplink: UplinkConfig = UplinkConfig()
    link: LinkConfig = LinkConfig()
    codecs: list[Any] = Field(min_length=1, description="Ids, or mappings of an id and parameters; a list sweeps one")
    metrics: list[MetricName] = Field([], description="Plugins that add a column each")
    sweep: dict[str, list[Any]] = Field({}, description="Dotted keys and their values. Every combination is run")
    baseline: str | None = Field(None, description="The codec id or series that the others are compared with")
    plots: list[Plot] = Field([], description="Figures to draw in place of the standard ones")

    _folder: Path = PrivateAttr()

    @property
    def folder(self) -> Path:
        """Where relative paths count from."""
        return self._folder

    @property
    def train_channels(self) -> dict[str, ChannelOptions]:
        """Those of `train_channel`, by dotted key: none, one, or the members of a mix."""
        if isinstance(self.train_channel, list):
            return {f"train_channel.{index}": each for index, each in enumerate(self.train_channel)}
        return {"train_channel": self.train_channel} if self.train_channel else {}

    @property
    def channels(self) -> dict[str, ChannelOptions]:
        """`channel`, then the `train_channels`."""
        return {"channel": self.channel} | self.train_channels

    @property
    def arrays(self) -> Arrays:
        return Arrays(self.bs, self.ue)

    @property
    def setup(self) -> Setup:
        return Setup(
            **self.bs.model_dump(include={"rows", "columns", "polarizations"}),
            **self.ofdm.model_dump(exclude={"subband_grid"}),
            subband_grid=self.ofdm.grid,
            **self.feedback.model_dump(exclude={"warmup"}),
            rx=self.ue.antennas,
            rank=self.link.ranks(self.ue.antennas)[-1],
        )

    @property
    def link_settings(self) -> tuple[LinkConfig, EstimationConfig, UplinkConfig, int]:
        """What a `Chain` takes besides the setup."""
        return self.link, self.estimation, self.uplink, self.feedback.warmup

    @property
    def metric_columns(self) -> list[Column]:
        """Those that its plugins add."""
        return [metric_column(name) for name in dict.fromkeys(self.metrics)]

    @property
    def drop_entries(self) -> int:
        """The complex numbers in one drop's frequency responses."""
        return self.link.users * self.feedback.reports * self.setup.real_size("frequency") // 2

    @property
    def fixes_subbands(self) -> bool:
        """Whether their number is given, by the scenario or by a file of its channels."""
        given = self.model_dump(exclude_unset=True)
        files = [channel.defaults(given) for channel in self.channels.values()]
        return any("subbands" in sections.get("ofdm", {}) for sections in (given, *files))

    def with_defaults(self, sections: Sections) -> Self:
        """A copy with these values for the keys that the user has not set."""
        if not any(sections.values()):
            return self
        copy = self.model_copy()
        for section, defaults in sections.items():
            copy._set_defaults(section, defaults)
        copy._fit_to_band()
        copy._check()
        return copy

    @model_validator(mode="after")
    def _complete(self, info: ValidationInfo) -> Self:
        self._folder = (info.context or {}).get("folder", Path.cwd())
        for key, channel in self.train_channels.items():
            self._set_defaults(key, channel.inherited(self.channel))
        for section, defaults in self.channel.defaults(self.model_dump(exclude_unset=True)).items():
            self._set_defaults(section, defaults)
        if narrowed := self.channel.narrowed(self.model_dump(exclude_unset=True)):
            self._narrow(*narrowed)
        counts = list(nr_widths(self.ofdm.subcarriers))
        if self.ofdm.subband_grid == "nr" and counts and not self.fixes_subbands:
            self._set_defaults("ofdm", {"subbands": counts[0]})
        if self.link.users > 1:
            self._set_defaults("link", {"precoder": "rzf"})
        self._fit_to_band()
        if not self.sweep:  # otherwise each point is checked, with its own values
            self._check()
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _inherit_model(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """A `train_channel` with no model has that of `channel`, and it still counts as unset."""
        training, channel = (
            given.get(name) if isinstance(given, dict) else None for name in ("train_channel", "channel")
        )
        is_mix = isinstance(training, list | tuple)
        members: Any = training if is_mix else [training]
        lacking = [isinstance(member, dict) and "model" not in member for member in members]
        if not (any(lacking) and isinstance(channel, dict) and "model" in channel):
            return validate(given)
        named = [{"model": channel["model"]} | each if isinstance(each, dict) else each for each in members]
        scenario = validate(given | {"train_channel": named if is_mix else named[0]})
        for options in compress(scenario.train_channels.values(), lacking):
            options.model_fields_set.remove("model")
        return scenario

    def _fit_to_band(self) -> None:
        self._set_defaults("ofdm", {"subbands": min(self.ofdm.subbands, self.ofdm.subcarriers)})
        self._set_defaults("feedback", {"taps": min(self.feedback.taps, self.ofdm.subcarriers)})

    def _set_defaults(self, key: str, defaults: dict[str, Any]) -> None:
        """The new values still count as unset, so that each point of a sweep finds its own.

        key: a section, or a member of a mix, such as `train_channel.1`.
        """
        name, _, place = key.partition(".")
        section: Params = self.train_channels[key] if place else getattr(self, name)
        completed = type(section)(**dict(section) | defaults | section.model_dump(exclude_unset=True))
        object.__setattr__(completed, "__pydantic_fields_set__", section.model_fields_set)
        self.__dict__[name] = with_value(getattr(self, name), place, completed) if place else completed

    def _narrow(self, whole: int, used: int) -> None:
        """A size that counts a file's nulls, as its length does, stands for the `used` columns."""
        subcarriers = used if self.ofdm.subcarriers == whole else self.ofdm.subcarriers
        subbands = used if used < self.ofdm.subbands <= whole else self.ofdm.subbands
        taps = subcarriers if subcarriers < self.feedback.taps <= whole else self.feedback.taps
        for name, sizes in {
            "ofdm": {"subcarriers": subcarriers, "subbands": subbands},
            "feedback": {"taps": taps},
        }.items():
            section: Params = getattr(self, name)
            self.__dict__[name] = section.model_copy(update=sizes)
            object.__setattr__(self.__dict__[name], "__pydantic_fields_set__", section.model_fields_set)

    def _check(self) -> None:
        ofdm, feedback = self.ofdm, self.feedback
        sizes = {"ofdm.subbands": ofdm.subbands, "feedback.taps": feedback.taps}
        for key, value in (sizes | {"feedback.first_tap": feedback.first_tap}).items():
            if abs(value) > ofdm.subcarriers:
                raise InputError(f"{key}: {value} is beyond the {ofdm.subcarriers} subcarriers")
        if ofdm.subband_grid == "nr" and ofdm.subbands not in (counts := nr_widths(ofdm.subcarriers)):
            choices = " or ".join(map(str, sorted(counts))) or "no"
            way_out = "Set it to equal, or change ofdm.subbands" if counts else "Set it to equal"
            raise InputError(
                f"ofdm.subband_grid: NR has {choices} subbands on {ofdm.subcarriers // RESOURCE_BLOCK} resource "
                f"blocks, not {ofdm.subbands}. {way_out}"
            )
        if feedback.warmup >= feedback.reports:
            raise InputError(f"feedback.warmup: {feedback.warmup} leaves none of {feedback.reports} reports to score")
        if self.drop_entries > MAX_DROP_ENTRIES:
            raise InputError(
                f"one drop has {self.drop_entries:,} channel entries (users × reports × UE antennas × ports × "
                f"subcarriers), over the limit of {MAX_DROP_ENTRIES:,}"
            )
        if self.drops.until and self.drops.until.column == "throughput_mbps" and self.link.throughput == "none":
            raise InputError("drops.until.column: there is no throughput_mbps while link.throughput is none")
        try:
            PRECODERS.lookup(self.link.precoder)
        except InputError as error:
            raise InputError(f"link.precoder: {error}") from None
        check_link(self.setup, self.link, self.estimation, self.uplink)
        for channel in self.channels.values():
            channel.check(self.setup, self.arrays)
        first_keys: dict[str, str] = {}
        for key, channel in self.train_channels.items():
            if (first := first_keys.setdefault(channel.model_dump_json(), key)) != key:
                raise InputError(f"{key}: is the same channel as {first}")
