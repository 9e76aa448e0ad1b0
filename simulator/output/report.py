"""One self-contained HTML page for one or more studies."""

import base64
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from feedback_plugins.errors import InputError
from simulator.analysis.findings import chooses_rank, findings, on_top_mcs
from simulator.metrics.by_report import CDF
from simulator.metrics.columns import BITS, RATE, SGCS, THROUGHPUT
from simulator.output import text_tables
from simulator.output.figures import SCREEN_DPI, CurveFigure, curve_figures
from simulator.output.folder import SavedRun, read_results, read_run, run_names, stored_samples
from simulator.output.names import in_words
from simulator.output.own_files import write_sealed
from simulator.output.selection import column_named, condition_text, conditions, sgcs_column
from simulator.output.standard_table import StandardTable
from simulator.output.summary import leader_lines, ranking, savings_lines
from simulator.output.table_formats import TextTable
from simulator.scenario.paths import without_folders
from simulator.scenario.schema import Plot
from simulator.scenario.yaml_text import read_yaml

_MOST_ROWS = 2000


class Picture(NamedTuple):
    """With no source, the title says why there is none."""

    title: str
    source: str | None


def write_report(folders: Sequence[str | Path], path: Path) -> None:
    runs = [read_run(folder) for folder in folders]
    loader = jinja2.PackageLoader("simulator.output", ".")
    template = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(
        "report.html"
    )
    sections = [_section(name, run) for name, run in zip(run_names(runs), runs, strict=True)]
    page = template.render(runs=sections, overlays=_overlays(folders) if len(runs) > 1 else [])
    write_sealed(path, f"{page}\n".encode())


def _section(name: str, run: SavedRun) -> dict[str, Any]:
    frames, manifest = dict(run.frames), run.manifest.model_dump() if run.manifest else {}
    results, files = frames["results"], [run.folder / file for file in manifest.get("files", [])]
    source = run.folder / run.scenario_name
    scenario = source.read_text(encoding="utf-8", errors="replace") if source.is_file() else ""
    notes = manifest.get("notes", [])
    if manifest.get("format_version", 1) == 1:
        notes += _judge_afresh(frames, scenario)
        scenario = without_folders(scenario, {})
    leaders = leader_lines(in_words(results, {})) if len(results) and {RATE.name, BITS.name} <= set(results) else []
    savings = savings_lines(in_words(frames["savings"], {}), results) if "savings" in frames else []
    return {
        "name": name,
        "description": manifest.get("description", ""),
        "notes": [without_folders(note, {}) for note in notes],
        "failures": {label: without_folders(cause, {}) for label, cause in manifest.get("failures", {}).items()},
        "versions": manifest.get("versions", {}),
        "scenario": scenario,
        "leaders": leaders,
        "savings": savings,
        "marks": text_tables.mark_notes(leaders + savings),
        "standard": _standard_table(results),
        "ranking": _table(ranking(results)) if len(results) else None,
        "tables": {key: _table(frames[key]) for key in ("results", "costs", "savings", "differences") if key in frames},
        "figures": _figures(run, [file for file in files if file.suffix == ".png"], scenario),
    }


def _judge_afresh(frames: dict[str, pd.DataFrame], scenario: str) -> list[str]:
    """Version 1 stored no findings, and savings on the highest MCS and on mixed layers. Those leave `frames`."""
    results, values = frames["results"], {"link.bler_target": 0.1, "uplink.loss": 0.0, "uplink.bit_error_rate": 0.0}
    with suppress(ValueError, KeyError, TypeError, AttributeError):  # the user may have edited the scenario
        data = read_yaml(scenario.encode())[0]
        values = {key: float(data[key.split(".")[0]].get(key.split(".")[1], value)) for key, value in values.items()}
    bler_target, loss, bit_error_rate = (results.get(key, value) for key, value in values.items())
    if not {"bler", "throughput_mbps", "nmse_db", "nmse_full_db", "bits"} <= set(results):
        return []
    if "savings" in frames:
        keys, savings = [*conditions(frames["savings"]), "at"], frames["savings"]
        for column, void in ((THROUGHPUT, on_top_mcs(results["bler"], bler_target)), (SGCS, chooses_rank(results))):
            void_rows = pd.MultiIndex.from_frame(results[void].rename(columns={"label": "at"})[keys])
            at_void_row = pd.MultiIndex.from_frame(savings[keys]).isin(void_rows)
            savings = savings[~(at_void_row & (savings["metric"] == column.name))]
        frames["savings"] = savings
    return findings(results, bler_target, loss, bit_error_rate)


def _figures(run: SavedRun, listed: list[Path], scenario: str) -> list[Picture]:
    """The folder's pictures. A figure that it lacks, as one of too many panels, is drawn here, in parts."""
    curves = curve_figures(run.frames["results"], lambda: stored_samples(run.folder), _chosen_plots(scenario))
    wanted = [*(run.folder / f"{name}.png" for name in curves), *listed, *sorted(run.folder.glob("[!.]*.png"))]
    pictures = []
    for path in dict.fromkeys(wanted):
        if path.is_file():
            title = _title(curves[path.stem]) if path.stem in curves else path.stem.replace("_", " ")
            pictures.append(Picture(title, _encoded(path.read_bytes())))
        elif path.stem in curves:
            pictures += _drawn(curves[path.stem])
    return pictures


def _chosen_plots(scenario: str) -> list[dict[str, Any]]:
    with suppress(ValueError, TypeError, AttributeError):  # the user may have edited the scenario
        return [Plot.model_validate(plot).model_dump() for plot in read_yaml(scenario.encode())[0].get("plots", [])]
    return []


def _overlays(folders: Sequence[str | Path]) -> list[Picture]:
    results = read_results(*folders)
    chosen = [{"x": BITS.name, "y": y.name, "where": {}} for y in (RATE, sgcs_column(results))]
    figures = curve_figures(results, lambda: stored_samples(*folders), chosen)
    return [picture for figure in figures.values() for picture in _drawn(figure)]


def _drawn(figure: CurveFigure) -> list[Picture]:
    sources = []
    try:
        for part in figure.parts():
            part.savefig(picture := io.BytesIO(), format="png", dpi=SCREEN_DPI)
            sources.append(_encoded(picture.getvalue()))
    except InputError as error:
        return [Picture(f"{_title(figure)} is not drawn: {without_folders(str(error), {})}", None)]
    parts = [f", part {number} of {len(sources)}" for number in range(1, len(sources) + 1)] if sources[1:] else [""]
    return [Picture(_title(figure) + part, source) for part, source in zip(parts, sources, strict=True)]


def _title(figure: CurveFigure) -> str:
    chosen = (f", {condition_text(name, value)}" for name, value in figure.where.items())
    across = re.sub(r"^[A-Z](?=[a-z])", lambda capital: capital[0].lower(), column_named(figure.x).title)
    return f"{column_named(figure.y).title} {'of' if figure.y == CDF else 'against'} {across}" + "".join(chosen)


def _standard_table(results: pd.DataFrame) -> TextTable | None:
    with suppress(InputError):  # no codec has a ratio
        return StandardTable(results).text() if len(results) <= _MOST_ROWS else None
    return None


def _table(frame: pd.DataFrame) -> TextTable:
    table = text_tables.text_table(frame.head(_MOST_ROWS))
    if len(table.rows) < len(frame):
        table.notes.append(f"The first {len(table.rows):,} of {len(frame):,} rows.")
    return table


def _encoded(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
