"""The figures of a codec's paper, for a case whose setting is the paper's."""

import math
from pathlib import Path
from typing import Any

from feedback_plugins.literature import Published
from feedback_plugins.registry import codec_class
from simulator.analysis.comparisons import Row
from simulator.scenario.keys import flattened
from simulator.study.planning.plan import Case

PREFIX = "published_"
METHOD, SOURCE = f"{PREFIX}method", f"{PREFIX}source"
#: What every `Published` takes for granted.
_PLAIN = {
    "train_channel": None,
    "channel.array_errors": None,
    "estimation.method": "ideal",
    "feedback.delay_s": 0.0,
    "uplink.loss": 0.0,
    "uplink.bit_error_rate": 0.0,
    "uplink.analog": None,
}


def is_published(column: str) -> bool:
    return column.startswith(PREFIX)


def published_cells(case: Case) -> Row:
    """`published_nmse_db` and so on, with the method and the source. Nothing, unless the case compares with them."""
    # A subclass is another method, so it inherits no figures.
    papers: tuple[Published, ...] = vars(codec_class(case.setting.id)).get("published", ())
    if not papers or case.ratio is None:
        return {}
    if getattr(case.specs[max(case.specs)].build({}).params, "quantizer_bits", None) is not None:
        return {}
    values = dict(flattened(case.point.scenario.model_dump()))
    for paper in papers:
        if paper.causal == case.causal and any(_holds(_PLAIN | setting, values) for setting in paper.settings):
            cells: Row = {
                PREFIX + column: value
                for column, by_ratio in paper.figures.items()
                for ratio, value in by_ratio.items()
                if math.isclose(ratio, case.ratio)
            }
            if cells:
                return cells | {METHOD: paper.method, SOURCE: paper.source}
    return {}


def _holds(setting: dict[str, Any], values: dict[str, Any]) -> bool:
    def same(found: Any, wanted: Any) -> bool:
        if isinstance(found, float) and isinstance(wanted, float):
            return math.isclose(found, wanted, rel_tol=1e-6)
        return bool((found.name if isinstance(found, Path) else found) == wanted)

    return all(key in values and same(values[key], wanted) for key, wanted in setting.items())
