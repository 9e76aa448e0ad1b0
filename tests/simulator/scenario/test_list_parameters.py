"""A list sweeps a parameter, unless the parameter is a list."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest
from pydantic import create_model

from feedback_plugins import Codec, InputError, Params, register
from simulator.scenario.codecs import expand_codecs


class Section(Params):
    widths: list[int] = [1]  # noqa: RUF012


def values_of(annotation, given):
    params = create_model("Params", __base__=Params, x=(annotation, ...), needed=(int, ...))
    register("mine")(type("Mine", (Codec,), {"Params": params}))
    return [setting.params["x"] for setting in expand_codecs([{"id": "mine", "x": given, "needed": 1}], Path())]


@pytest.mark.parametrize(
    ("annotation", "given", "values"),
    [
        (list[int], [8, 16], [[8, 16]]),
        (list[int], [], [[]]),
        (list[int], [[8, 16]], [[8, 16]]),
        (list[int], [[8, 16], [4]], [[8, 16], [4]]),
        (tuple[int, int], [3, 3], [(3, 3)]),
        (Sequence[str], ["a", "b"], [["a", "b"]]),
        (list[bool], [True, False], [[True, False]]),
        (list[int] | None, [8, 16], [[8, 16]]),
        (list[int] | None, [None, [8]], [None, [8]]),
        (list[list[int]], [[1], [2]], [[[1], [2]]]),
        (list[list[int]], [[[1]], [[2]]], [[[1]], [[2]]]),
        (Section, {"widths": [2, 3]}, [{"widths": [2, 3]}]),
        (Section | None, {"widths": [[2], [3]]}, [{"widths": [2]}, {"widths": [3]}]),
        (int | list[int], [8, 16], [8, 16]),
        (Any, [8, 16], [8, 16]),
    ],
    ids=str,
)
def test_the_type_tells_a_value_from_a_sweep(annotation, given, values):
    assert values_of(annotation, given) == values


@pytest.mark.parametrize(
    ("annotation", "given", "message"),
    [(list[int], [8, "wide"], "codecs.0.x.1: should be a valid integer"), (int, [], "its lists should give from 1")],
)
def test_a_wrong_list_is_named(annotation, given, message):
    with pytest.raises(InputError, match=message):
        values_of(annotation, given)
