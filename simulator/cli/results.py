"""Commands that read finished studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from simulator.cli.options import Folders, Where, assignments

if TYPE_CHECKING:
    import pandas as pd

Names = Annotated[
    list[str] | None, typer.Option("--name", metavar="CODEC=NAME", help="Your name for a codec, such as my-net=Ours.")
]

_MOST_PRINTED_SAMPLES = 100_000
_SAMPLE_DIGITS = 7  # of single precision


def plot(
    folders: Folders,
    x: Annotated[
        str | None,
        typer.Option(
            "--x", "-x", metavar="COLUMN", help="bits, if only --y is given. `report` plots over the reports."
        ),
    ] = None,
    y: Annotated[str | None, typer.Option("--y", "-y", metavar="COLUMN", help="rate, if only --x is given.")] = None,
    cdf: Annotated[str | None, typer.Option(metavar="COLUMN", help="Plot its CDF over users and reports.")] = None,
    where: Where = None,
    width: Annotated[
        str | None, typer.Option(metavar="SIZE", help="For print: column or double (IEEE's), or inches.")
    ] = None,
    height: Annotated[float | None, typer.Option(metavar="INCHES", help="With --width.")] = None,
    names: Names = None,
    out: Annotated[
        Path | None, typer.Option(help="A .png, .pdf or .svg file, or a folder; by default `plots` in the first DIR.")
    ] = None,
) -> None:
    """Plot one study or overlay several: any two columns, a CDF, or the standard figures."""
    from feedback_plugins.errors import InputError
    from simulator.metrics.by_report import CDF
    from simulator.output import paper
    from simulator.output.figures import SCREEN_DPI, SUFFIXES, curve_figures, save_figure
    from simulator.output.folder import read_results, stored_samples
    from simulator.output.own_files import is_users, set_aside
    from simulator.output.plots import Look

    if cdf and (x or y):
        raise InputError("give either --cdf, or --x and --y")
    if cdf:
        x, y = cdf, CDF
    results, kept = read_results(*folders), assignments(where)
    out = out or folders[0] / "plots"
    one_file = out.suffix.lower() in SUFFIXES
    if out.suffix and not one_file and not out.is_dir():
        raise InputError(f"--out {out}: should be a .png, .pdf or .svg file, or a folder")
    chosen = [{"x": x or "bits", "y": y or "rate", "where": kept}] if x or y or one_file else []
    look, drawn = Look.of(width, height, _renamings(names, results)), []
    for name, figure in curve_figures(results, lambda: stored_samples(*folders), chosen, kept, look).items():
        paths = [out] if one_file else [out / f"{name}.png", out / f"{name}.pdf"]
        for number, part in enumerate(figure.parts(), 1):
            drawn.append(
                (part, [path.with_stem(f"{path.stem}_part{number}") if number > 1 else path for path in paths])
            )
    if in_the_way := [path for _, paths in drawn for path in paths if is_users(path)]:
        set_aside(in_the_way)
    for part, paths in drawn:
        save_figure(part, *paths, dpi=paper.DPI if width else SCREEN_DPI)
        print(f"Wrote {paths[0]}")


def table(
    folders: Folders,
    form: Annotated[
        Literal["markdown", "latex", "csv"] | None, typer.Option("--format", help="markdown, or for --samples csv.")
    ] = None,
    name: Annotated[
        Literal["results", "standard", "savings", "differences", "costs"],
        typer.Option("--table", help="standard: codec by ratio, with the best in bold and the published figures."),
    ] = "results",
    samples: Annotated[bool, typer.Option("--samples", help="A row for each drop, user and report.")] = False,
    columns: Annotated[str, typer.Option(metavar="A,B,...", help="The main ones by default.")] = "",
    where: Where = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What runs across the standard table, in place of ratio.")
    ] = None,
    stacked: Annotated[
        bool, typer.Option("--stacked", help="The standard table's metrics one under another, for a narrow column.")
    ] = False,
    names: Names = None,
) -> None:
    """Print a study's table as Markdown, LaTeX or CSV."""
    from feedback_plugins.errors import InputError
    from simulator.output.csv_files import csv_text
    from simulator.output.folder import read_results
    from simulator.output.names import with_names
    from simulator.output.selection import columns_with_marks, select
    from simulator.output.standard_table import standard_table

    if (by or stacked) and name != "standard":
        raise InputError("--by and --stacked shape the standard table. Add --table standard")
    if samples and (name != "results" or names):
        raise InputError("--samples takes neither --table nor --name")
    chosen = [column.strip() for column in columns.split(",") if column.strip()]
    if samples:
        _print_samples(folders, form or "csv", chosen, assignments(where))
        return
    frame = select(read_results(*folders, table="results" if name == "standard" else name), assignments(where))
    own = _renamings(names, frame)
    if name == "standard":
        text = standard_table(frame, form or "markdown", columns=chosen, by=by or "ratio", names=own, stacked=stacked)
    else:
        frame = with_names(frame, own) if own else frame
        text = csv_text(columns_with_marks(frame, chosen)) if form == "csv" else _for_reading(frame, form, chosen)
    print(text, end="")


def _print_samples(folders: list[Path], form: str, chosen: list[str], where: dict[str, Any]) -> None:
    """CSV is printed as it is read, so any number of rows fits in memory."""
    import pandas as pd

    from feedback_plugins.errors import InputError
    from simulator.output.csv_files import csv_text
    from simulator.output.folder import stored_samples
    from simulator.output.selection import columns_with_marks

    stored = stored_samples(*folders)
    chunks, held = stored.chunks(where), []
    marked = not stored.chosen(where)["causal"].all()
    for index, chunk in enumerate(chunks):
        if form == "csv":
            text = csv_text(columns_with_marks(chunk, chosen, marked), header=index == 0, digits=_SAMPLE_DIGITS)
            print(text, end="")
            continue
        held.append(chunk)
        if sum(map(len, held)) > _MOST_PRINTED_SAMPLES:
            raise InputError(f"over {_MOST_PRINTED_SAMPLES:,} rows. Choose some with --where, or use --format csv")
    if held:
        print(_for_reading(pd.concat(held, ignore_index=True), form, chosen), end="")


def _for_reading(frame: pd.DataFrame, form: str | None, columns: list[str]) -> str:
    from simulator.output.text_tables import to_latex, to_markdown

    return (to_latex if form == "latex" else to_markdown)(frame, columns)


def _renamings(texts: list[str] | None, frame: pd.DataFrame) -> dict[str, str]:
    """Both sides of CODEC=NAME may hold `=`, so the longest name that the table has is taken."""
    from feedback_plugins.errors import InputError, suggest
    from simulator.output.names import known_names

    known, names = known_names(frame), {}
    for text in texts or []:
        old = max((name for name in known if text.startswith(f"{name}=")), key=len, default=None)
        if old is None:
            raise InputError(f"--name {text}: should be CODEC=NAME. {suggest(text.partition('=')[0], known)}")
        names[old] = text.removeprefix(f"{old}=")
    return names


def report(
    folders: Folders,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default report.html in the first DIR.")] = None,
) -> None:
    """Write one self-contained HTML page for one or more studies."""
    from feedback_plugins.errors import InputError
    from simulator.output.report import write_report

    out = out or folders[0]
    out = out / "report.html" if out.is_dir() or not out.suffix else out
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out}: should be an .html file or a folder")
    write_report(folders, out)
    print(f"Wrote {out}")
