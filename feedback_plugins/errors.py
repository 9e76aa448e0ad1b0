"""The error for a user's mistake."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in what the user gave. The command line prints the message and exits with status 2."""


class ContractError(Exception):
    """A codec broke the contract."""


def suggest(given: object, choices: Iterable[str]) -> str:
    """The nearest valid choice, if one is near, then all of them."""
    known = list(choices)
    nearest = difflib.get_close_matches(str(given).lower(), known, n=1, cutoff=0.5)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{hint}Choices: {', '.join(known)}"
