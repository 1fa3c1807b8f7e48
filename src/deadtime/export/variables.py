"""A lowered system's variables as C: their names and types, and the sums of them."""

from deadtime.export.coefficients import Coefficients
from deadtime.export.lowering import Ring, Schedule
from deadtime.export.notation import Names, enclosed, literal, stem_of
from deadtime.model import ONE, System, Wire
from deadtime.model import primitives as p


class Variables:
    """A variable takes the name of a signal that it is, or else its block's and its kind."""

    def __init__(self, system: System, names: Names, coefficients: Coefficients, real: str) -> None:
        self._coefficients, self._real = coefficients, real
        self._times = system.downstream(system.outputs_of(p.Time, p.Odometer), _carries_time)
        texts: dict[int, str] = {}
        for signal, bus in system.signals.items():
            for k, wire in enumerate(bus):
                if list(wire.terms.values()) == [1.0] and ONE not in wire.terms:
                    text = signal.partition("\0")[0] + (f"_{k}" if bus[1:] else "")
                    texts.setdefault(next(iter(wire.terms)), text)
        for primitive, _, outputs, owner in system.channels:
            stem, kind = stem_of(owner), _kind(primitive)
            for variable in outputs:
                texts.setdefault(variable, stem if kind in stem.lower() else f"{stem}_{kind}")
        self.names = {variable: names.new(text) for variable, text in texts.items()}

    def type_of(self, *wires: Wire) -> str:
        """Times are doubles in any case: a float would stop counting them within hours."""
        return self._real if all(self._times.isdisjoint(w.terms) for w in wires) else "double"

    def sum(self, wire: Wire, real: str) -> str:
        """The wire's value in the type `real`."""
        own = "double" if real == "double" else self.type_of(wire)
        return cast(self._coefficients.sum(wire, self.names, own), own, real)

    def is_true(self, flag: Wire) -> str:
        return f"{self.sum(flag, self._real)} > {literal(0.5, self._real)}"


def cast(value: str, own: str, wanted: str) -> str:
    return f"(float){enclosed(value)}" if (own, wanted) == ("double", "float") else value


def _carries_time(primitive: p.Primitive) -> slice:
    """The arguments whose size the output can have."""
    periodic = primitive in (p.Smooth("sin"), p.Smooth("cos"))
    if periodic or isinstance(primitive, Schedule | p.PythonStepper | p.Hysteresis):
        return slice(0)
    if isinstance(primitive, Ring):
        return slice(1)
    return slice(1, None) if isinstance(primitive, p.Select | p.Latch) else slice(None)


def _kind(primitive: p.Primitive) -> str:
    match primitive:
        case Ring():
            return "previous" if primitive.length == 1 else "delay"
        case p.Smooth():
            return primitive.function
        case p.PythonStepper():
            return "output"
    return type(primitive).__name__.lower()
