import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import simulator
from simulator.scenario.json_schema import json_schema
from simulator.study.planning.plan import make_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_lower_bound_is_the_version_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    extras = project["optional-dependencies"]
    for requirement in [*project["dependencies"], *extras["cluster"], *extras["onnx"], *extras["torch"]]:
        name, version = re.match(r"([\w.-]+)(?:\[.*\])?[>=]=([\d.]+)", requirement).groups()
        assert f"{name.replace('.', '-')}=={version}" in pins


def test_the_wheel_runs_quickstart_from_any_folder_with_no_log_noise(tmp_path):
    source, site, folder = tmp_path / "source", tmp_path / "site", tmp_path / "elsewhere"
    for name in ("simulator", "feedback_plugins", "scenarios"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert wanted <= {name.removeprefix("csilink_") for name in wheel.namelist()}
        wheel.extractall(site)
    folder.mkdir()
    shorter = ["drops={train: 300, test: 20}", "link.snr_db=10", "codecs=[perfect, {id: csinet, train: {epochs: 1}}]"]
    program = "import sys, simulator.cli.main as cli; assert 'site' in cli.__file__.split('/'); cli.main()"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_CPP")}
    done = subprocess.run(
        [sys.executable, "-c", program, "run", "quickstart", *(f"--set={change}" for change in shorter)],
        cwd=folder,
        env=environment | {"PYTHONPATH": str(site)},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert all(line.startswith(("Note: ", "Training", "Scoring")) for line in done.stderr.splitlines()), done.stderr
    assert (folder / "runs/quickstart/rate_vs_ratio.png").exists()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_runs(page, tmp_path, monkeypatch):
    """A page's Python blocks run in order, as one program. Then its YAML blocks must be valid scenarios."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    simulator.load_plugin("page.py")
    for text in blocks(page, "yaml"):
        (tmp_path / "example.yaml").write_text(text, "utf-8")
        assert make_plan("example.yaml").cases


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "results/README.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_the_manuals_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_published_json_schema_is_current():
    published = json.loads((ROOT / "docs/scenario.schema.json").read_text("utf-8"))
    assert published == json.loads(json.dumps(json_schema())), "run: csilink schema > docs/scenario.schema.json"


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in ROOT.glob("results/*/run.json")), ids=lambda folder: folder.name
)
def test_reference_results_open_and_come_from_a_bundled_scenario(folder):
    labels = {case.setting.label for case in make_plan(folder.name).cases}
    assert set(simulator.read_results(folder).label) == labels
