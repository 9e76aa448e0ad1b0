"""The field's standard table: a row for each codec, a column for each ratio, the best in bold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from string import ascii_lowercase
from typing import Any, Literal

import pandas as pd

from feedback_plugins.errors import InputError
from simulator.analysis import published
from simulator.metrics.columns import BITS, NMSE, NMSE_FULL, RATIO, RHO, RHO_CSINET, SNR
from simulator.output import table_formats
from simulator.output.csv_files import csv_text
from simulator.output.names import condition_in_words, key_in_words, with_names
from simulator.output.selection import (
    LOOKS_AHEAD,
    at_middle_snr,
    column_named,
    conditions,
    require,
    sgcs_column,
    shows_truncation,
)
from simulator.output.table_formats import TextTable
from simulator.output.text_tables import heading, mark_notes, value_texts
from simulator.progress import listed

_OTHER_BITS = 1.1  # reports that differ by this factor are not of one size


def standard_table(
    results: pd.DataFrame,
    form: Literal["markdown", "latex", "csv"] = "markdown",
    *,
    columns: Sequence[str] = (),
    by: str = RATIO.name,
    names: Mapping[str, str] | None = None,
    stacked: bool = False,
) -> str:
    """Codec by ratio, at the middle SNR, with the published figures that compare with these results.

    columns: the metrics, by default NMSE and ρ. by: what runs across, such as `snr_db` or a swept key.
    names: see `with_names`. stacked: one metric under another, which fits one column of a journal's page.
    """
    if form not in ("markdown", "latex", "csv"):
        raise InputError(f"form should be markdown, latex or csv, not '{form}'")
    table = StandardTable(results, columns, by, names)
    if form == "csv":
        return table.csv()
    return (table_formats.latex if form == "latex" else table_formats.markdown)(table.text(stacked))


@dataclass(frozen=True)
class _Row:
    """point: the conditions that are not across. values: a row for each value across, a column for each metric.

    source: that of published figures, and empty for ours.
    """

    point: str
    name: str
    values: pd.DataFrame
    source: str = ""


class StandardTable:
    def __init__(
        self,
        results: pd.DataFrame,
        columns: Sequence[str] = (),
        by: str = RATIO.name,
        names: Mapping[str, str] | None = None,
    ) -> None:
        require(results, "label", "series", "causal", "reference", SNR.name, by, *columns)
        self.by, self.follows_snr = by, by in (SNR.name, "link.snr_db")
        codecs = with_names(results, names)
        codecs = codecs[~codecs["reference"].astype(bool)]
        if codecs[by].isna().all():
            raise InputError(f"no codec here has a {by}. Choose another column to run across with --by, such as bits")
        codecs = codecs if self.follows_snr else at_middle_snr(codecs)
        self.left_out = list(codecs.loc[codecs[by].isna(), "series"].unique())
        self.results = codecs[codecs[by].notna()].reset_index(drop=True)
        self.metrics = list(dict.fromkeys(columns)) or _usual_metrics(self.results)
        for name in self.metrics:
            if self.results[name].dtype.kind not in "fiu":
                raise InputError(f"the standard table holds numbers, which '{name}' does not")
        self.results["_across"] = value_texts(by, self.results[by])
        in_order = self.results
        if self.results[by].dtype.kind in "fiu":
            in_order = self.results.sort_values(by, ascending=by != RATIO.name)
        self.across = list(in_order["_across"].unique())
        self.rows = list(self._rows())
        sources = dict.fromkeys(row.source for row in self.rows if row.source)
        # Letters, since numbers would be taken for the citations of the paper that prints the table.
        self.sources = {source: f"({letter})" for source, letter in zip(sources, ascii_lowercase, strict=False)}

    def text(self, stacked: bool = False) -> TextTable:
        blocks = [[name] for name in self.metrics] if stacked else [self.metrics]
        above = () if self.by == RATIO.name else (self._across_heading(),)
        below = [()] if stacked else [(heading(name),) for name in self.metrics]
        headings = [(*above, text, *metric) for text, metric in product(self.across, below)]
        table = TextTable([(heading("label"),), *headings], [])
        for point, metrics in product(dict.fromkeys(row.point for row in self.rows), blocks):
            if title := ", ".join(filter(None, [heading(metrics[0]) if stacked else "", point])):
                table.sections[len(table.rows)] = title
            self._add(table, [row for row in self.rows if row.point == point], metrics)
        table.notes = [*mark_notes([row.name for row in self.rows]), *self._notes()]
        return table

    def csv(self) -> str:
        """With each value's interval, and in place of bold type and footnotes, the column Source."""
        names = [name for metric in self.metrics for name in (metric, f"{metric}_ci") if name in self.results]
        records, above = [], "" if self.by == RATIO.name else f"{self._across_heading()} "
        for row in self.rows:
            values = row.values.reindex(self.across, columns=names)
            cells = {f"{above}{at}, {heading(name)}": values.at[at, name] for at, name in product(self.across, names)}
            source = f"Published: {row.source}" if row.source else "Simulated"
            records.append(
                ({"Setting": row.point} if row.point else {}) | {"Codec": row.name, "Source": source} | cells
            )
        return csv_text(pd.DataFrame(records))

    def _across_heading(self) -> str:
        return key_in_words(self.by) if self.by in conditions(self.results) or self.follows_snr else heading(self.by)

    def _rows(self) -> Iterator[_Row]:
        """Each paper's row follows the last of ours that it compares with."""
        results = self.results
        keys = [key for key in ("run", *conditions(results)[:-1]) if key in results and key != self.by]
        keys = [key for key in keys if results[key].nunique(dropna=False) > 1]
        points = [
            ", ".join(condition_in_words(key, row[key]) for key in keys if pd.notna(row[key]))
            for row in results.to_dict("records")
        ]
        for point, rows in results.groupby(pd.Series(points), sort=False):
            clashes = rows.duplicated(["series", "_across"]).groupby(rows["series"]).transform("any")
            names = rows["series"].where(~clashes, rows["label"])
            if rows.assign(label=names).duplicated(["label", "_across"]).any():
                raise InputError("a codec has several rows for one cell of the standard table. Choose with --where")
            papers = list(self._published_rows(str(point), rows))
            for name, own in rows.groupby(names, sort=False):
                yield _Row(str(point), str(name), own.set_index("_across"))
                yield from (paper for last, paper in papers if last in own.index)

    def _published_rows(self, point: str, rows: pd.DataFrame) -> Iterator[tuple[Any, _Row]]:
        columns = {published.PREFIX + name: name for name in self.metrics if published.PREFIX + name in rows}
        if not columns:
            return
        keys = [published.METHOD, published.SOURCE, "causal", *([] if self.by == RATIO.name else [RATIO.name])]
        for (method, source, causal, *ratio), own in rows.dropna(subset=list(columns), how="all").groupby(keys):
            name = ", ".join([str(method), *value_texts(RATIO.name, pd.Series(ratio, dtype=float))])
            values = own.groupby("_across")[list(columns)].first().rename(columns=columns)
            yield own.index[-1], _Row(point, name + ("" if causal else LOOKS_AHEAD), values, str(source))

    def _add(self, table: TextTable, rows: list[_Row], metrics: list[str]) -> None:
        rows = [row for row in rows if not row.source or set(metrics) & set(row.values.dropna(axis=1, how="all"))]
        first, ours = len(table.rows), [not row.source for row in rows]
        for at, row in enumerate(rows, first):
            cited = f", published {self.sources[row.source]}" if row.source else ""
            table.rows.append([row.name + cited])
            table.italic |= {at} if row.source else set()
        for place, (across, metric) in enumerate(product(self.across, metrics), 1):
            values = pd.Series([row.values.get(metric, {}).get(across) for row in rows], dtype=float)
            texts = value_texts(metric, values, decimals=3)
            for at, text in enumerate(texts, first):
                table.rows[at].append(text)
            best, rivals = column_named(metric).best, values[ours].dropna()
            if best and len(rivals) > 1:
                winner = texts[rivals.idxmin() if best == "least" else rivals.idxmax()]
                table.bold |= {(first + at, place) for at in rivals.index if texts[at] == winner}

    def _notes(self) -> Iterator[str]:
        results = self.results
        if not self.follows_snr and any(column_named(name).follows_snr for name in self.metrics):
            yield f"At SNR {' and '.join(f'{value:g}' for value in results[SNR.name].unique())} dB."
        if RHO_CSINET.name in self.metrics:
            yield f"{RHO_CSINET.heading} is {RHO_CSINET.title}."
        widest = {name: results[f"{name}_ci"].max() for name in self.metrics if f"{name}_ci" in results}
        if spreads := [f"±{value:.2g} in {heading(name)}" for name, value in widest.items() if value > 0]:
            yield f"95% intervals are within {', '.join(spreads)}."
        if NMSE.name in self.metrics and NMSE_FULL.name not in self.metrics and shows_truncation(results):
            yield f"NMSE is on the kept taps. On the whole band the best is {results[NMSE_FULL.name].min():z.1f} dB."
        if self.by == RATIO.name and BITS.name in results and BITS.name not in self.metrics:
            bits = results.groupby("_across")[BITS.name]
            if (bits.max() > _OTHER_BITS * bits.min()).any():
                yield "Codecs of one ratio differ in bits."
        if self.left_out:
            yield f"Left out, with no {heading(self.by).lower()}: {listed(self.left_out)}."
        for source, letter in self.sources.items():
            yield f"{letter} {source}, on their own data."


def _usual_metrics(results: pd.DataFrame) -> list[str]:
    """The papers' ρ is taken where the study has it. Codecs of eigenvectors have no NMSE."""

    def has(name: str) -> bool:
        return name in results and bool(results[name].notna().any())

    rho = RHO_CSINET if has(RHO_CSINET.name) else RHO
    return [NMSE.name, rho.name] if has(NMSE.name) else [sgcs_column(results).name]
