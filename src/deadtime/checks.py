"""Checks of arguments, and the messages for bad numbers and names."""

import difflib
import math
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from deadtime.errors import AnalysisError, DiagramError, MissingPackage

_MOST_NAMES_SHOWN = 12


def as_number(value: Any) -> float:
    """`value` as a float, or NaN if it is not a real number."""
    if isinstance(value, str | bytes | complex):
        return math.nan
    try:
        return float(value)
    except TypeError, ValueError:
        return math.nan


def finite_number(name: str, given: Any, above: float = -math.inf) -> float:
    """The argument `name` as a float, refused unless it is finite and over `above`."""
    value = as_number(given)
    if not above < value < math.inf:
        bound = f" above {above:g}" if math.isfinite(above) else ""
        raise AnalysisError(f"{name} is {given!r:.60}. Give a finite number{bound}.")
    return value


def whole_number(name: str, given: Any, least: int, most: float = math.inf) -> int:
    """The argument `name` as an int, refused unless it lies from `least` to `most`."""
    value = as_number(given)
    if not (value.is_integer() and least <= value <= most):
        limit = f" to {most}" if math.isfinite(most) else ""
        raise AnalysisError(f"{name} is {given!r:.60}. Give a whole number from {least}{limit}.")
    return int(given)


def check_choice(name: str, given: Any, *choices: str | None) -> None:
    if given not in choices:
        raise AnalysisError(f"{name} is {given!r:.60}. Give {' or '.join(map(repr, choices))}.")


def listing(names: Iterable[str]) -> str:
    quoted = [repr(name) for name in names]
    more = ", ..." if len(quoted) > _MOST_NAMES_SHOWN else ""
    return ", ".join(quoted[:_MOST_NAMES_SHOWN]) + more


def suggestion(kind: str, name: object, known: Iterable[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    guess = f"Did you mean {by_lower_case[near[0]]!r}? " if near else ""
    return f"{guess}The {kind}s are: {listing(known) or 'none'}."


def unknown_name(kind: str, name: object, known: Iterable[str]) -> DiagramError:
    return DiagramError(f"There is no {kind} {name!r}. {suggestion(kind, name, list(known))}")


def require(package: str, extra: str | None = None) -> Any:
    """Import `package`, which the `extra` installs; by default, that of the same name."""
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
    missing = MissingPackage(
        f"This needs the package {package}, which is not installed. Run: "
        f"pip install 'deadtime[{extra or package}]'"
    )
    missing.name = package
    raise missing
