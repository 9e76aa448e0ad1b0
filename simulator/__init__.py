"""A link-level simulator for CSI feedback in FDD massive MIMO."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feedback_plugins.errors import InputError
    from feedback_plugins.plugin_files import load_plugin
    from simulator.api import run
    from simulator.output.figures import save_figure
    from simulator.output.folder import read_results, read_samples
    from simulator.output.names import with_names
    from simulator.output.plots import figure, plot
    from simulator.output.standard_table import standard_table
    from simulator.output.text_tables import to_csv, to_latex, to_markdown
    from simulator.scenario.loading import load
    from simulator.scenario.schema import Scenario
    from simulator.study.failures import StudyError

__all__ = [
    "InputError",
    "Scenario",
    "StudyError",
    "figure",
    "load",
    "load_plugin",
    "plot",
    "read_results",
    "read_samples",
    "run",
    "save_figure",
    "standard_table",
    "to_csv",
    "to_latex",
    "to_markdown",
    "with_names",
]

# Each name loads on first use, so that `csilink --help` need not wait for pandas.
_HOMES = {
    "feedback_plugins.errors": ["InputError"],
    "feedback_plugins.plugin_files": ["load_plugin"],
    "simulator.api": ["run"],
    "simulator.output.figures": ["save_figure"],
    "simulator.output.folder": ["read_results", "read_samples"],
    "simulator.output.names": ["with_names"],
    "simulator.output.plots": ["figure", "plot"],
    "simulator.output.standard_table": ["standard_table"],
    "simulator.output.text_tables": ["to_csv", "to_latex", "to_markdown"],
    "simulator.scenario.loading": ["load"],
    "simulator.scenario.schema": ["Scenario"],
    "simulator.study.failures": ["StudyError"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'simulator' has no attribute '{name}'")
