"""The plants over which a design has to hold."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from deadtime.errors import AnalysisError
from deadtime.identify import Fit
from deadtime.model import Block, Diagram, Signal

MAX_VARIATIONS = 500

type Variations = Iterable[Mapping[str, Any]] | str


def varied(diagram: Diagram, variations: Variations) -> list[Diagram]:
    """The diagram as it is, and then with each variation."""
    if isinstance(variations, str) and variations == "intervals":
        return [diagram, *_at_intervals(diagram)]
    listed: list[Any] = list(variations) if isinstance(variations, Iterable) else [variations]
    if not all(isinstance(each, Mapping) for each in listed):
        raise AnalysisError(
            f"variations is {variations!r:.60}. Give a list with a dict for each plant, such as "
            "[{'heater.delay': 4}, {'heater.delay': 6}], or 'intervals' for those of a fit."
        )
    if len(listed) > MAX_VARIATIONS:
        raise AnalysisError(
            f"There are {len(listed):,} variations, and the limit is {MAX_VARIATIONS}. Give the "
            "corners of the range."
        )
    return [diagram, *map(diagram.with_parameters, listed)]


def _at_intervals(diagram: Diagram) -> Iterator[Diagram]:
    """Each use of a fit by itself, so that a Smith predictor's model differs from its plant."""
    fits = diagram.uses(Fit)
    if not fits:
        raise AnalysisError(
            f"variations is 'intervals', but {diagram.name!r} has no fit among its own blocks. "
            "Wire in what fit_model or fit_fopdt gives, or list the variations."
        )
    for node, fit in fits.items():
        for plant in fit.extremes():
            yield diagram.rewired(node, partial(_replaced, plant.renamed(None)))


def _replaced(block: Block, use: Signal) -> Signal:
    return Signal(block, use.inputs, use.ports)
