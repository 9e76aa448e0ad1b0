"""Commands for codecs and their authors."""

import keyword
import os
import re
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from simulator.cli.options import Plugins, assignments, load_plugins

#: A file of one of these names would hide the library from its own import.
_LIBRARIES = ("torch", "keras", "tensorflow", "numpy", "simulator", "feedback_plugins")
_PYPROJECT = """\
[build-system]
requires = ["setuptools>=69"]
build-backend = "setuptools.build_meta"

[project]
name = "csilink-codec-{name}"
version = "0.1.0"

[project.entry-points."csilink.codecs"]
{name} = "{module}:{cls}"

[tool.setuptools]
py-modules = ["{module}"]
"""


def codecs(
    codec_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one's parameters.")] = None,
    plugins: Plugins = None,
) -> None:
    """List the codecs, or describe one."""
    from feedback_plugins.errors import InputError
    from feedback_plugins.params import Params
    from feedback_plugins.registry import codec_class, codec_ids
    from simulator.scenario.json_schema import summary_line
    from simulator.scenario.keys import as_text

    def describe(params: type[Params], prefix: str) -> None:
        for name, field in params.model_fields.items():
            default = "required" if field.is_required() else field.get_default(call_default_factory=True)
            if isinstance(default, Params):
                describe(type(default), f"{prefix}{name}.")
            else:
                print(f"  {prefix + name:23} {as_text(name, default):13} {field.description or ''}")

    load_plugins(plugins)
    for each in [codec_id] if codec_id else codec_ids():
        try:
            print(f"{each:19} {summary_line(each)}")
        except InputError as error:
            if codec_id:
                raise
            print(f"{each:19} ({error})")
    if codec_id:
        describe(codec_class(codec_id).Params, "")


def new_codec(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The codec's id, such as my-codec.")],
    package: Annotated[bool, typer.Option("--package", help="In a folder NAME that pip can install.")] = False,
    torch: Annotated[bool, typer.Option("--torch", help="An encoder and a decoder in PyTorch.")] = False,
    keras: Annotated[bool, typer.Option("--keras", help="An encoder and a decoder in Keras.")] = False,
) -> None:
    """Write a small working codec to start from."""
    from feedback_plugins.errors import InputError
    from feedback_plugins.registry import codec_ids

    if torch and keras:
        raise InputError("give --torch or --keras, not both")
    if not re.fullmatch(r"[A-Za-z]([\w-]*[A-Za-z0-9])?", name, re.ASCII):
        raise InputError(f"'{name}' cannot be a codec's id. Use letters, digits and hyphens, such as my-codec")
    module = name.replace("-", "_").lower()
    if name in codec_ids() or module in sys.stdlib_module_names or keyword.iskeyword(module) or module in _LIBRARIES:
        raise InputError(f"the name '{name}' is taken by another codec or by Python")
    cls = "".join(part.capitalize() for part in module.split("_")).removesuffix("Codec") + "Codec"
    folder = Path(name if package else "")
    kind = "torch" if torch else "keras" if keras else "codec"
    template = files("simulator.cli").joinpath(f"{kind}_template.py.txt").read_text(encoding="utf-8")
    texts = {folder / f"{module}.py": template} | ({folder / "pyproject.toml": _PYPROJECT} if package else {})
    for path in filter(os.path.lexists, texts):
        raise InputError(f"{path} already exists")
    folder.mkdir(exist_ok=True)
    for path, text in texts.items():
        path.write_text(text.format(name=name, module=module, cls=cls), encoding="utf-8")
    source = folder / f"{module}.py"
    print(f"Wrote {source}. Next:")
    print(f"  csilink check-codec {name} --plugin {source}")
    print(f"  csilink run quickstart --plugin {source} --set 'codecs=[perfect, pca, {name}]'")
    print(f"  pip install ./{folder}" if package else "With --package, this command writes one that pip can install.")


def check_codec(
    codec_id: Annotated[str, typer.Argument(metavar="ID")],
    plugins: Plugins = None,
    params: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A codec parameter.")] = None,
    scenario: Annotated[
        str | None,
        typer.Option(
            "--scenario", metavar="SCENARIO", help="Take its sizes, and the codec's parameters if it lists it."
        ),
    ] = None,
) -> None:
    """Check a codec against the contract, on toy channels: small ones, or of a scenario's sizes."""
    from feedback_plugins import checks
    from feedback_plugins.errors import InputError
    from feedback_plugins.registry import codec_class
    from simulator.scenario.keys import with_value
    from simulator.scenario.problems import validated

    load_plugins(plugins)
    params_class, setup, given = codec_class(codec_id).Params, checks.SMALL_SETUP, dict[str, object]()
    way_out = ". For a model of fixed sizes, add --scenario SCENARIO"
    if scenario:
        from simulator.study.planning.defaults import first_use

        (setup, given), way_out = first_use(scenario, codec_id), ""
    for key, value in assignments(params).items():
        given = with_value(given, key, value)
    validated(params_class, given, Path.cwd())
    sizes = (
        f"The toy channels have {setup.tx} ports, {setup.rx} UE antenna(s), {setup.subcarriers} subcarriers, "
        f"{setup.taps} taps, {setup.subbands} subband(s) and {setup.reports} report(s){way_out}."
    )
    try:
        outcomes = checks.check_codec(codec_id, setup, **given)
    except InputError as error:
        raise InputError(f"{error}\n{sizes}") from None
    for name, problem in outcomes.items():
        print(f"FAILED  {name}: {problem}" if problem else f"passed  {name}")
    if scenario or outcomes["shapes"]:
        print(sizes)
    if any(outcomes.values()):
        raise typer.Exit(1)
