"""The plants over which a design has to hold."""

from collections.abc import Iterable, Mapping
from typing import Any

from deadtime.errors import AnalysisError
from deadtime.model import Diagram

MAX_VARIATIONS = 500

type Variations = Iterable[Mapping[str, Any]] | str


def varied(diagram: Diagram, variations: Variations) -> list[Diagram]:
    """The diagram as it is, and then with each variation."""
    listed: list[Any] = list(variations) if isinstance(variations, Iterable) else [variations]
    if not all(isinstance(each, Mapping) for each in listed):
        raise AnalysisError(
            f"variations is {variations!r:.60}. Give a list with a dict for each plant, such as "
            "[{'heater.delay': 4}, {'heater.delay': 6}]."
        )
    if len(listed) > MAX_VARIATIONS:
        raise AnalysisError(
            f"There are {len(listed):,} variations, and the limit is {MAX_VARIATIONS}. Give the "
            "corners of the range."
        )
    return [diagram, *map(diagram.with_parameters, listed)]
