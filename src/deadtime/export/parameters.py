"""Which parameters can be changed at run time, found by compiling with symbols in their place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import isfinite
from numbers import Real

from deadtime.checks import listing
from deadtime.errors import DiagramError
from deadtime.export.controller import Equations, SampledController
from deadtime.export.sources import Sources
from deadtime.export.symbols import Symbol, Symbols
from deadtime.model import Diagram, Disagreement, Nested, Wire

_GAINS = ("kp", "ki", "kd", "gain")


def with_symbols(
    controller: SampledController,
    asked: Sequence[str] | None,
    write: Callable[[Equations, Symbols], Sources],
) -> tuple[Sources, dict[str, float]]:
    """The sources and their parameters: those asked for, or else every gain that can be one."""
    diagram = controller.diagram
    paths = [x for x in _gains(diagram) if _is_reached(diagram, x)] if asked is None else asked
    values = {path: _value(diagram, path) for path in paths}
    while True:
        symbols = Symbols(values)
        try:
            symbolic = replace(controller, diagram=diagram.with_parameters(symbols.stand_ins()))
            sources = write((symbolic if values else controller).equations, symbols)
        except Disagreement as disagreement:
            symbol = disagreement.answers
            behind: list[Wire] = [symbol.formula] if isinstance(symbol, Symbol) else []
            fixed = symbols.parameters_behind(behind) or list(values)
            problem = "sets the size or the form of the code, or a matrix exponential"
        else:
            fixed = [path for path in values if path not in sources.used]
            problem = "does not act in the controller once it has started"
            if not fixed:
                return sources, values
        if asked is not None:
            raise DiagramError(
                f"{listing(fixed)} cannot change at run time, since it {problem}. Leave it out of "
                "parameters=, or wire it in as an input."
            )
        values = {path: value for path, value in values.items() if path not in fixed}


def _gains(diagram: Diagram, within: str = "") -> Iterator[str]:
    """Those of named blocks. One that is 0 stays so, to leave out what it would multiply."""
    for name, block in diagram.blocks.items():
        own = block.parameter_values()
        yield from (f"{within}{name}.{x}" for x in _GAINS if type(own.get(x)) is float and own[x])
    for block in diagram.uses(Nested).values():
        yield from _gains(block.diagram, f"{within}{block.name}." if block.name else within)


def _is_reached(diagram: Diagram, path: str) -> bool:
    """A path fails if subsystems with no names have different blocks of one name."""
    try:
        return isinstance(diagram.parameter(path), float)
    except DiagramError:
        return False


def _value(diagram: Diagram, path: str) -> float:
    value = diagram.parameter(path)
    if not (isinstance(value, Real) and isfinite(value)):
        raise DiagramError(
            f"{path!r} is {value!r:.60}, and only a finite number can change at run time. Name one "
            "element of a list as 'pid.limits[1]'."
        )
    return float(value)
