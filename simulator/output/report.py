"""One self-contained HTML page for one or more studies."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from feedback_plugins.errors import InputError
from simulator.analysis.findings import chooses_rank, findings, on_top_mcs
from simulator.metrics.columns import RATE, SGCS, THROUGHPUT
from simulator.output import text_tables
from simulator.output.figures import curve_figure
from simulator.output.folder import SCENARIO, SavedRun, read_results, read_run, run_names
from simulator.output.own_files import write_sealed
from simulator.output.selection import conditions, sgcs_column
from simulator.output.summary import ranking, savings_lines
from simulator.output.table_formats import TextTable
from simulator.scenario.paths import without_folders
from simulator.scenario.yaml_text import read_yaml

_MOST_ROWS = 2000


def write_report(folders: Sequence[str | Path], path: Path) -> None:
    runs = [read_run(folder) for folder in folders]
    loader = jinja2.PackageLoader("simulator.output", ".")
    template = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined).get_template(
        "report.html"
    )
    sections = [_section(name, run) for name, run in zip(run_names(runs), runs, strict=True)]
    page = template.render(runs=sections, overlays=_overlays(folders) if len(runs) > 1 else {})
    write_sealed(path, f"{page}\n".encode())


def _section(name: str, run: SavedRun) -> dict[str, Any]:
    frames, manifest = dict(run.frames), run.manifest.model_dump() if run.manifest else {}
    results, files = frames["results"], [run.folder / file for file in manifest.get("files", [])]
    source = next((file for file in files if file.suffix == ".yaml"), run.folder / SCENARIO)
    scenario = source.read_text(encoding="utf-8", errors="replace") if source.is_file() else ""
    notes = manifest.get("notes", [])
    if manifest.get("format_version", 1) == 1:
        notes += _judge_afresh(frames, scenario)
        scenario = without_folders(scenario, {})
    listed = [file for file in files if file.suffix == ".png"]
    pictures = dict.fromkeys(filter(Path.is_file, [*listed, *sorted(run.folder.glob("[!.]*.png"))]))
    return {
        "name": name,
        "description": manifest.get("description", ""),
        "notes": [without_folders(note, {}) for note in notes],
        "failures": {label: without_folders(cause, {}) for label, cause in manifest.get("failures", {}).items()},
        "versions": manifest.get("versions", {}),
        "scenario": scenario,
        "savings": savings_lines(frames["savings"], results) if "savings" in frames else [],
        "ranking": _table(ranking(results)) if len(results) else None,
        "tables": {key: _table(frames[key]) for key in ("results", "costs", "differences") if key in frames},
        "figures": {picture.stem.replace("_", " "): _encoded(picture.read_bytes()) for picture in pictures},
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


def _overlays(folders: Sequence[str | Path]) -> dict[str, str]:
    results, pictures = read_results(*folders), {}
    for y in (RATE.name, sgcs_column(results).name):
        picture = io.BytesIO()
        try:
            curve_figure(results, "bits", y, {}).savefig(picture, format="png", dpi=150)
        except InputError:  # too many panels; each study still shows its own figures
            continue
        pictures[f"{y} vs bits"] = _encoded(picture.getvalue())
    return pictures


def _table(frame: pd.DataFrame) -> TextTable:
    table = text_tables.text_table(frame.head(_MOST_ROWS))
    if len(table.rows) < len(frame):
        table.notes.append(f"The first {len(table.rows):,} of {len(frame):,} rows.")
    return table


def _encoded(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
