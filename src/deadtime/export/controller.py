"""Taking a controller out of its loop, as a block in which everything is sampled."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from math import inf, isclose, lcm
from typing import Any, NamedTuple, Self

from deadtime.checks import listing
from deadtime.errors import DiagramError
from deadtime.export.discretization import Discretization
from deadtime.export.rewriting import needed_for, refusal
from deadtime.export.stability import require_stable
from deadtime.export.symbols import present, present_system
from deadtime.model import (
    Block,
    Bus,
    Channel,
    Diagram,
    Netlist,
    System,
    Wire,
    compile_diagram,
    equilibrium,
    require_width,
    sources_before,
    substitute,
    value_of,
)
from deadtime.model import primitives as p
from deadtime.names import locate
from deadtime.sampling import split_samples

_MOST_TICKS = 1000  # in the fastest clock's period; clocks that need more share no tick
_SAME_TIME = 2e-14  # of its size; the engine takes such times as one instant
_FEWEST_LEVELS = 10  # of a pulse width
_IN_THE_PLANT = "Leave it in the plant: inputs= names the signals at which to cut the loop."


class Equations(NamedTuple):
    """A sampled controller. `Input` channels are numbered along all the inputs' elements."""

    system: System
    period: float
    inputs: dict[str, float]
    """Each element's value before the first tick."""
    outputs: dict[str, float]
    results: Bus
    """The outputs' wires."""


@dataclass(frozen=True)
class SampledController(Block):
    """What lies between the signals `inputs` and `outputs` of `diagram`, run once each `period`.

    It reads its inputs at each tick and holds its outputs. With `at`, it starts from the diagram's
    equilibrium under those inputs. Parameters inside are reached as "controller.block.parameter".
    """

    diagram: Diagram
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    period: float | None = None
    at: Mapping[str, Any] | None = field(default=None, hash=False)

    arity = (0, inf)
    elementwise = False

    def __post_init__(self) -> None:
        if self.period is not None:
            self.check_numbers("period", above=0)

    @cached_property
    def equations(self) -> Equations:
        whole = compile_diagram(self.diagram, self.at or {}, {*self.inputs, *self.diagram.inputs})
        widths = {name: len(bus) for name, bus in whole.signals.items()}
        inputs, outputs = elements(self.inputs, widths), elements(self.outputs, widths)
        if repeated := [name for name in outputs if name in inputs]:
            raise DiagramError(f"{listing(repeated)} is both an input and an output. Give it once.")
        rest = None
        if self.at is not None:
            numbers = present_system(whole)
            rest = equilibrium(numbers, sources_before(numbers, 0.0)).tolist()
            whole = _started(whole, rest)
        cut = needed_for(self._opened(whole, inputs, widths), outputs)
        period = _period(cut, self.period)
        self._check(cut, period)
        sampled = Discretization(cut, period, rest)
        require_stable(cut, sampled.groups, period)
        system = needed_for(sampled.system, outputs)
        for primitive, _, _, owner in system.channels:
            if isinstance(primitive, p.Implicit):
                raise refusal(owner, "it takes no fixed time to solve. Put a UnitDelay in it.")

        def at_start(names: list[str]) -> dict[str, float]:
            return {n: present(value_of(whole.signal(n)[0], rest)) if rest else 0.0 for n in names}

        results = tuple(system.signal(name)[0] for name in outputs)
        return Equations(system, period, at_start(inputs), at_start(outputs), results)

    def _opened(self, whole: System, inputs: list[str], widths: dict[str, int]) -> System:
        """With an `Input` at each cut, and at each of the diagram's own inputs."""
        channels = []
        for channel in whole.channels:
            if isinstance(tap := channel.primitive, p.Tap):
                name = tap.name if widths[tap.name] == 1 else f"{tap.name}[{tap.index}]"
                if name in inputs or tap.name in self.diagram.inputs:
                    opening = p.Input(name, inputs.index(name) if name in inputs else -1)
                    channel = Channel(opening, (), channel.outputs, f"input {name!r}")
                else:
                    channel = channel._replace(primitive=p.Implicit())
            channels.append(channel)
        return replace(whole, channels=channels)

    def _check(self, system: System, period: float) -> None:
        for primitive, _, _, owner in system.channels:
            match primitive:
                case p.Input(name, -1):
                    raise DiagramError(
                        f"The controller also reads {name!r}. Add it to inputs=, cut the loop at a "
                        f"signal after it, or fix it with d.replace({name!r}, 0)."
                    )
                case p.PythonFunction():
                    raise refusal(
                        owner,
                        "its function is no formula. Write it with arithmetic, comparisons and "
                        "NumPy's math functions alone, or make it a Lookup.",
                    )
                case p.Grip():
                    raise refusal(owner, f"it sticks between ticks. {_IN_THE_PLANT}")
                case p.Play() if primitive.slip:
                    raise refusal(owner, f"it slips between ticks. {_IN_THE_PLANT}")
        for primitive, arguments, _, owner in system.channels:
            if isinstance(primitive, p.Modulate):
                phases = system.only({"": arguments[1:]}).channels
                cycle = vars(phases[0].primitive)["clock"].period
                if split_samples(cycle, period)[0] < _FEWEST_LEVELS:
                    raise refusal(
                        owner,
                        f"ticks of {period:g} s are too coarse for its pulses. Export its duty for "
                        f"a timer to use, or give a period of {cycle / _FEWEST_LEVELS:g} or less.",
                    )

    @property
    def width(self) -> int:
        return len(self.equations.outputs)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(self.equations.outputs)

    def lower(self, net: Netlist, *inputs: Wire) -> Bus:
        system, _, names, _, results = self.equations
        require_width(net, inputs, len(names))
        within = net.owner
        wires = {v: net.placeholder() for channel in system.channels for v in channel.outputs}

        def moved(bus: Bus) -> Bus:
            return tuple(substitute(wire, wires) for wire in bus)

        for primitive, arguments, outputs, owner in system.channels:
            net.owner = f"{owner} in {within}"
            if isinstance(primitive, p.Input):
                values = inputs[primitive.index :]
            else:
                values = net.channels(primitive, moved(arguments), len(outputs))
            for variable, value in zip(outputs, values, strict=False):
                net.bind(wires[variable], value)
        return moved(results)

    def parameter(self, name: str) -> Any:
        return super().parameter(name) if name == "period" else self.diagram.parameter(name)

    def with_parameters(self, changes: dict[str, Any]) -> Self:
        inner = {path: value for path, value in changes.items() if path != "period"}
        period = changes.get("period", self.period)
        return replace(self, diagram=self.diagram.with_parameters(inner), period=period)

    def describe(self) -> str:
        return f"every {self.equations.period:g} s"


def elements(names: tuple[str, ...], widths: dict[str, int]) -> list[str]:
    """The name of each number in the signals, as "r" or "y[0]"."""
    found = []
    for name in names:
        signal, part = locate(name, widths)
        whole = [f"{signal}[{k}]" for k in range(widths[signal])]
        found += whole[part] if widths[signal] > 1 else [signal]
    if len(set(found)) < len(found):
        raise DiagramError(f"The signals {listing(names)} repeat a name. List each once.")
    return found


def _started(system: System, rest: list[float]) -> System:
    """`System.started`, for weights that may be symbols."""
    channels = []
    for channel in system.channels:
        at = [present(value_of(wire, rest)) for wire in channel.arguments]
        primitive = channel.primitive.started(at, [rest[v] for v in channel.outputs])
        channels.append(channel._replace(primitive=primitive))
    states = [state._replace(initial=rest[state.variable]) for state in system.states]
    return System(system.size, states, channels, system.signals)


def _period(system: System, given: float | None) -> float:
    """The given period, or else the longest on whose ticks every clock ticks."""
    clocks = {vars(c.primitive).get("clock"): c.owner for c in system.channels}
    times = [(time, owner) for clock, owner in clocks.items() if clock for time in clock if time]
    if given is None and not times:
        raise DiagramError(
            "The controller has no sampled block, so its period is unknown. Give period=, the "
            "seconds between two calls of its step function."
        )
    period = given
    if period is None:
        fastest = min(clock.period for clock in clocks if clock)
        shares = [Fraction(time / fastest).limit_denominator(_MOST_TICKS) for time, _ in times]
        parts = min(lcm(*(share.denominator for share in shares)), _MOST_TICKS)
        period = float(f"{fastest / parts:.15g}") if parts > 1 else fastest
    for time, owner in times:
        if not isclose(round(float(time) / period) * period, time, rel_tol=_SAME_TIME):
            problem = f"is no multiple of the period, {given!r} s"
            if given is None:
                problem = f"shares no tick with the fastest clock's {fastest!r} s"
            raise refusal(
                owner,
                f"its period or offset of {time!r} s {problem}. Give clocks that are all "
                "multiples of one period.",
            )
    return float(period)
