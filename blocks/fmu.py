"""A model from another tool, as a Functional Mock-up Unit."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from deadtime.blocks.discrete import clock_of
from deadtime.blocks.fmu_archive import Archive, Variable, read_archive
from deadtime.blocks.fmu_instance import Port, converted
from deadtime.blocks.fmu_steppers import Advancer, Owner, Plan, Reader
from deadtime.checks import listing, suggestion
from deadtime.errors import SimulationError
from deadtime.model import Block, Bus, Netlist, WidthError, Wire
from deadtime.model.primitives import Previous, Waveform

MAX_ELEMENTS = 10_000


@dataclass(frozen=True)
class FMU(Block):
    """An FMI 2 or 3 co-simulation model, stepped every `period` seconds with its inputs held.

    At each tick, y is the model's outputs at that time, and it holds until the next. An output
    follows that tick's inputs only where the FMU declares feedthrough, so the others close no
    algebraic loop; `feedthrough=False` overrules the FMU. `period` is by default the FMU's own.

    Inputs are wired in the FMU's order or by name, and unwired ones keep their start values.
    `outputs` names the variables to put out, by default all numeric outputs. `parameters` maps the
    names of parameters and start values to new values, and "block.name" reaches each one.

    An FMU is native code, which runs with all the rights of your program. Use only those you trust.
    """

    path: str | PathLike[str]
    period: float | None = None
    outputs: Sequence[str] | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict, kw_only=True, hash=False)
    feedthrough: bool = field(default=True, kw_only=True)
    tolerance: float | None = field(default=None, kw_only=True)
    offset: float = field(default=0.0, kw_only=True)

    arity = (0, math.inf)
    elementwise = False

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | PathLike):
            raise self.refuse(f"path is {self.path!r:.60}. Give the path of an .fmu file.")
        self.store("path", Path(self.path).absolute())
        archive = self._archive
        if self.period is None:
            if archive.step is None:
                raise self.refuse(f"{archive.path.name} suggests no step size. Give period=.")
            self.store("period", archive.step)
        clock_of(self)
        if self.tolerance is not None:
            self.check_numbers("tolerance", above=0)
        if self.feedthrough not in (True, False):
            raise self.refuse(f"feedthrough is {self.feedthrough!r:.60}. Give True or False.")
        self._check_parameters()
        self._check_outputs()

    @property
    def _archive(self) -> Archive:
        return read_archive(Path(self.path))

    def _check_parameters(self) -> None:
        archive = self._archive
        if not isinstance(self.parameters, Mapping):
            raise self.refuse(
                f"parameters is {self.parameters!r:.60}. Give a dict such as {{'k': 4.0}}."
            )
        for name in self.parameters.keys() - archive.starts.keys():
            hint = suggestion("settable variable", name, archive.starts)
            raise self.refuse(f"{archive.path.name} has no {name!r} that can be set. {hint}")
        # Scalars come first, since some are the sizes of arrays.
        variables = sorted(map(archive.variables.__getitem__, self.parameters), key=_is_array)
        given = self.parameters
        self.store("parameters", {})
        for variable in variables:
            value = self._checked_value(variable, given[variable.name])
            self.store("parameters", {**self.parameters, variable.name: value})

    def _checked_value(self, variable: Variable, given: Any) -> Any:
        name = variable.name
        if not variable.numeric:
            if not isinstance(given, str | PathLike) or variable.dimensions:
                raise self.refuse(f"{name} is {given!r:.60}. Only a single text can be given.")
            return str(given)
        elements = np.ravel(np.array(given, object)).tolist() if variable.dimensions else [given]
        if len(elements) != (size := self._size(variable)):
            raise self.refuse(f"{name} has {len(elements)} number(s). Give {size}, row by row.")
        numbers = [float(self.checked_number(name, element)) for element in elements]
        try:
            wrong = [x for x in numbers if converted(variable.type, name, x) != x]
        except SimulationError as error:
            raise self.refuse(str(error)) from None
        if wrong:
            wanted = "True or False" if variable.type == "Boolean" else "a whole number"
            raise self.refuse(f"{name} is {wrong[0]:g}. Give {wanted}.")
        return tuple(numbers) if variable.dimensions else numbers[0]

    def _check_outputs(self) -> None:
        archive, given = self._archive, self.outputs
        names: Any = archive.names("output") if given is None else given
        names = tuple(names) if isinstance(names, list | tuple) else (names,)
        numeric = [name for name, variable in archive.variables.items() if variable.numeric]
        for name in names:
            if name not in numeric:
                hint = suggestion("numeric variable", name, numeric)
                raise self.refuse(f"{archive.path.name} has no numbers named {name!r}. {hint}")
        self.store("outputs", tuple(dict.fromkeys(names)))
        if not self.width:
            raise self.refuse(f"it has no outputs. Give outputs= from {listing(numeric)}.")

    def _size(self, variable: Variable) -> int:
        starts = self._archive.starts if variable.dimensions else {}
        size = math.prod(
            each if isinstance(each, int) else int(self.parameters.get(each, starts.get(each, 0)))
            for each in variable.dimensions
        )
        if not 0 <= size <= MAX_ELEMENTS:
            raise self.refuse(
                f"{variable.name} has {size:,} elements, and the limit is {MAX_ELEMENTS:,}."
            )
        return size

    def _port(self, names: Iterable[str]) -> Port:
        variables = map(self._archive.variables.__getitem__, names)
        return Port.of((variable, self._size(variable)) for variable in variables)

    @property
    def ports(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._archive.names("input")

    @property
    def output_names(self) -> tuple[str, ...]:
        return self._port(self.outputs or ()).names

    @property
    def width(self) -> int:
        return len(self.output_names)

    def describe(self) -> str:
        return Path(self.path).name

    def parameter_values(self) -> dict[str, Any]:
        return self._archive.starts | dict(self.parameters) | super().parameter_values()

    def with_parameters(self, changes: dict[str, Any]) -> Self:
        whole, starts = self.whole_changes(changes), self._archive.starts
        for name in whole.keys() & starts.keys() & vars(self).keys():
            raise self.refuse(
                f"{name!r} is both the block's and the model's. Change 'parameters' instead, to "
                f"a dict such as {{{name!r}: 1}}."
            )
        named = {name: whole.pop(name) for name in list(whole) if name in starts}
        block = replace(self, **whole) if whole else self
        return replace(block, parameters={**block.parameters, **named})

    def connect(self, net: Netlist, inputs: list[Bus], ports: tuple[str, ...]) -> Bus:
        archive, clock = self._archive, clock_of(self)
        wired = self._wired(net, inputs, ports)

        def reaching(declared: frozenset[str] | None) -> tuple[str, ...]:
            return tuple(name for name in wired if declared is None or name in declared)

        def row(names: Iterable[str]) -> list[Wire]:
            return [wire for name in names for wire in wired[name]]

        by_inputs = defaultdict(list)
        for name in self.outputs or ():
            needs = reaching(archive.feedthrough.get(name)) if self.feedthrough else ()
            by_inputs[needs].append(name)
        held_back = by_inputs.pop((), [])
        tolerance, parameters = self.tolerance or archive.tolerance, (*self.parameters.items(),)
        ahead = self._port(held_back)
        plan = Plan(archive, net.owner, clock, tolerance, parameters, self._port(wired), ahead)

        (owner,) = net.sampled(partial(Owner, plan), [], clock)
        results: dict[str, Wire] = {}
        for needs, names in by_inputs.items():
            port = self._port(names)
            reader = partial(Reader, self._port(needs), port)
            read = net.sampled(reader, [owner, *row(needs)], clock, len(port.names))
            results.update(zip(port.names, read, strict=True))
        arguments, count = [owner, *row(wired), *results.values()], len(ahead.names)
        *advanced, has_ticked = net.sampled(Advancer, arguments, clock, 2 * count + 1)

        past_first_tick = net.channel(Previous(clock), 1.0) - 0.5
        at_start = archive.initial_feedthrough
        hanging = self._port(n for n in held_back if reaching(at_start.get(n, frozenset()))).names
        for k, name in enumerate(ahead.names):
            first = net.channel(Waveform(partial(plan.first_output, k)))
            if name in hanging:  # its initial value depends on the inputs
                true_first = net.select(has_ticked - 0.5, advanced[count + k], first)
                first = net.unless_in_loop(true_first, first)
            later = net.channel(Previous(clock), advanced[k])
            results[name] = net.select(past_first_tick, later, first)
        return tuple(results[name] for name in self.output_names)

    def _wired(self, net: Netlist, inputs: list[Bus], ports: tuple[str, ...]) -> dict[str, Bus]:
        """Each wired input's elements. Those without a name fill the other inputs in order."""
        split = len(inputs) - len(ports)
        wired = dict(zip(ports, inputs[split:], strict=True))
        for name, bus in wired.items():
            _require_elements(net, [name], self._port([name]), bus)
        if unnamed := tuple(wire for bus in inputs[:split] for wire in bus):
            others = [name for name in self.ports if name not in wired]
            _require_elements(net, others, self._port(others), unnamed)
            for name in others:
                size = len(self._port([name]).names)
                wired[name], unnamed = unnamed[:size], unnamed[size:]
        return wired


def _is_array(variable: Variable) -> bool:
    return bool(variable.dimensions)


def _require_elements(net: Netlist, names: list[str], port: Port, bus: Bus) -> None:
    if len(bus) != len(port.names):
        raise WidthError(
            f"{net.owner} gets {len(bus)} number(s) for its inputs {listing(names) or '(none)'}, "
            f"which take {len(port.names)}. Give that many, or wire only some by name."
        )
