"""A plan's peak memory, from its sizes. The factors are fitted to `benchmarks/memory.py`."""

from collections import Counter, defaultdict

from feedback_plugins.contract import Codec
from simulator.link.config import LinkConfig, has_throughput, sampled_subcarriers
from simulator.link.footprint import chunk_reports, downlink_bytes
from simulator.link.timeline import Timeline, least_reports
from simulator.phy.channels import KEPT_BYTES
from simulator.study.planning.plan import Case, Plan
from simulator.study.tasks.fitting import FitTask
from simulator.threads import thread_count

_PROCESS_BYTES = 0.3e9
_TENSORFLOW_BYTES = 0.9e9
_DRAWN_COPIES = 3  # as drawn, joined and scaled
_REPORT_COPIES = 4  # the encoder's own, the bits as they arrive, and what is decoded, in pieces and whole
_SAMPLE_COLUMNS, _COMPARED_COLUMNS = 12, 6


def peak_bytes(plan: Plan, untrained: list[FitTask]) -> float:
    """Training, scoring and the tables come one after another, and libraries stay loaded."""
    codecs = {case.key: case.specs[max(case.specs)].build({}) for case in plan.cases}
    groups = defaultdict(list)
    for case in plan.cases:
        groups[case.group].append(case)
    stages = [_scoring_bytes(cases, codecs) for cases in groups.values()] + [_table_bytes(plan)]
    if untrained:
        stages.append(training_drop_bytes(untrained) + max(_fit_bytes(fit) for fit in untrained))
    channels = [case.channels for case in plan.cases] + [
        share.channels for fit in untrained for share in fit.splits[0].shares
    ]
    tensorflow = any(spec.options.uses_tensorflow for spec in channels)
    tensorflow |= any(codec.uses_tensorflow for codec in codecs.values())
    tensorflow |= any(point.scenario.link.throughput == "bit-level" for point in plan.points)
    return _PROCESS_BYTES + (_TENSORFLOW_BYTES if tensorflow else 0) + max(stages)


def training_drop_bytes(fits: list[FitTask]) -> int:
    """The most that are mapped from disk at once."""
    sizes: dict[str, dict[str, int]] = defaultdict(dict)
    for fit in fits:
        setup, view = fit.codec.setup, fit.codec.build({}).view
        reports = sum(len(split) for split in fit.splits) * setup.reports * (2 if setup.delay_s else 1)
        sizes[fit.data_key][view] = 4 * reports * setup.real_size(view)
    return max(sum(by_view.values()) for by_view in sizes.values())


def _fit_bytes(fit: FitTask) -> float:
    train = fit.splits[0]
    drops = min(len(train), thread_count() * train.batch_drops * len(train.shares))
    link_bytes = max(share.channels.link_bytes for share in train.shares)
    return max(fit.codec.build({}).working_bytes(), _DRAWN_COPIES * drops * link_bytes)


def _scoring_bytes(cases: list[Case], codecs: dict[str, Codec]) -> float:
    """For cases that meet the same channels. Each thread holds one batch, and what all its codecs have sent of it."""
    channels, users, total = cases[0].channels, cases[0].point.scenario.link.users, max(case.drops for case in cases)
    setup, drops = channels.setup, min(channels.scored_drops(users), total)
    loss = max(case.point.scenario.uplink.loss for case in cases)
    timeline = Timeline(setup, 0, channels.options.doppler_hz, least_reports(loss))
    slots = max(_slot_bytes(timeline, case.point.scenario.link) for case in cases) * drops * users
    reports = drops * users * (setup.reports + timeline.earlier * bool(slots))
    whole = 4 * reports * setup.real_size("frequency")
    points = len({id(case.point) for case in cases})  # which share what a codec has sent
    sent, most = 0.0, 0.0
    for case in cases:
        codec, scenario = codecs[case.key], case.point.scenario
        view = 4 * reports * setup.real_size(codec.view)
        sent += view * (codec.ratio or 0) / points
        served = min(max(chunk_reports(setup, scenario.link), setup.reports), drops * setup.reports)
        estimates = 2 * whole * (scenario.estimation.method != "ideal")
        most = max(most, estimates + _REPORT_COPIES * view + 2 * served * downlink_bytes(setup, scenario.link))
    drawn = drops * users * channels.link_bytes * (2 if setup.delay_s else 1)
    threads = min(thread_count(), -(-total // channels.task_drops(users)))
    task_reports = min(channels.task_drops(users), total) * users * setup.reports
    samples = 4 * _SAMPLE_COLUMNS * task_reports * sum(len(case.point.scenario.link.snr_db) for case in cases)
    return threads * (whole + drawn + sent + most + samples + min(slots, KEPT_BYTES)) + max(
        codecs[case.key].working_bytes() for case in cases
    )


def _slot_bytes(timeline: Timeline, link: LinkConfig) -> int:
    """Of one link's channel in all slots."""
    setup = timeline.setup
    if not has_throughput(setup, link):
        return 0
    return 8 * timeline.slot_count * setup.rx * setup.tx * len(sampled_subcarriers(setup, link))


def _table_bytes(plan: Plan) -> float:
    """One case's samples are read whole, and a few columns of all the cases of a point are kept to compare them."""
    cases = Counter(id(case.point) for case in plan.cases)
    most = 0
    for case in plan.cases:
        link = case.point.scenario.link
        columns = _SAMPLE_COLUMNS + 2 * link.users + _COMPARED_COLUMNS * (cases[id(case.point)] - 1)
        most = max(most, 8 * case.drops * len(link.snr_db) * columns)
    return most
