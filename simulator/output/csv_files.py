"""Tables as CSV that a spreadsheet opens safely."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from feedback_plugins.errors import InputError

_TEXT_COLUMNS = ("codec", "label", "series", "baseline", "at")
# A spreadsheet runs text that opens with one of these as a formula, unless an apostrophe comes first.
_NEEDS_GUARD = re.compile(r"'*\s*[=+\-@]")


def csv_text(frame: pd.DataFrame, header: bool = True, digits: int = 9) -> str:
    def guarded(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _NEEDS_GUARD.match(cell) else cell

    safe = frame.set_axis([guarded(name) for name in frame.columns], axis=1)
    for at, kind in enumerate(frame.dtypes):
        if kind.kind not in "fiub":
            safe.isetitem(at, frame.iloc[:, at].map(guarded))
    return safe.to_csv(index=False, header=header, float_format=f"%.{digits}g", lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    def unguarded(cell: Any) -> Any:
        return cell.removeprefix("'") if isinstance(cell, str) and _NEEDS_GUARD.match(cell) else cell

    try:
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(_TEXT_COLUMNS, str))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return frame.map(unguarded)
