"""One tick of a lowered controller as C statements, with the state that they need.

The order is the engine's: each channel after those that reach it at once, in passes until the
memory of logic has settled, and then what later ticks need is stored.
"""

from collections.abc import Sequence
from typing import Any

from deadtime.errors import DeadtimeError
from deadtime.export.coefficients import Coefficients
from deadtime.export.controller import Equations
from deadtime.export.lowering import Ring, Schedule, in_passes, lowered
from deadtime.export.notation import Names, braced, call, comment, enclosed, literal, stem_of
from deadtime.export.rewriting import refusal
from deadtime.export.rules import Rules
from deadtime.export.steppers import embed
from deadtime.export.symbols import Symbols, formula_of, present
from deadtime.model import ONE, Bus, Channel, Clock, Wire
from deadtime.model import primitives as p

_MOST_PASSES = 100  # as in the engine
_MOST_STORED = 10_000_000
_OWN_NAMES = "state inputs outputs in out pass settled c k faults ticks parameters coefficients"


class Stepping:
    """`members` declares the state, `starts` sets it, and `lines` is the step's body."""

    def __init__(
        self, equations: Equations, symbols: Symbols, prefix: str, real: str, deviations: bool
    ) -> None:
        self._system = system = lowered(equations, deviations)
        self._prefix, self._real, self._period = prefix, real, equations.period
        self._names = Names(prefix, _OWN_NAMES)
        self._output_names = list(equations.outputs)
        self._input_starts = [0.0 if deviations else x for x in equations.inputs.values()]
        self.inputs, self.outputs = (
            self._macros("in", equations.inputs),
            self._macros("out", equations.outputs),
        )
        self.rules, self.coefficients = Rules(prefix, real), Coefficients(symbols, self._names)
        self.members: list[str] = []
        self.starts: list[str] = []
        self.tables: list[str] = []
        self.embedded: list[tuple[str, str]] = []
        self._unsettled = in_passes(system)
        self._wide = system.downstream(system.outputs_of(p.Time, p.Odometer), _carries_time)
        self._variables = self._named()
        self._raw = {
            c.outputs[0]: c.primitive for c in system.channels if type(c.primitive) is p.Input
        }
        self._ticks: dict[Clock, str] = {}
        self._opening: list[str] = []
        self._end_of_pass: list[str] = []
        self._closing: list[str] = []
        self.lines = self._body(equations, deviations)

    def _macros(self, kind: str, names: Any) -> list[str]:
        own = Names()
        return [f"{self._prefix}_{own.new(f'{kind} {name}')}".upper() for name in names]

    def _named(self) -> dict[int, str]:
        """A variable takes the name of a signal that it is, or else its block's and its kind."""
        names: dict[int, str] = {}
        for signal, bus in self._system.signals.items():
            for k, wire in enumerate(bus):
                if list(wire.terms.values()) == [1.0] and wire.terms.keys().isdisjoint(
                    [ONE, *names]
                ):
                    text = signal.partition("\0")[0] + (f"_{k}" if bus[1:] else "")
                    names[next(iter(wire.terms))] = self._names.new(text)
        for primitive, _, outputs, owner in self._system.channels:
            stem, kind = stem_of(owner), _kind(primitive)
            for variable in (v for v in outputs if v not in names):
                names[variable] = self._names.new(
                    stem if kind in stem.lower() else f"{stem}_{kind}"
                )
        return names

    def _body(self, equations: Equations, deviations: bool) -> list[str]:
        channels = self._system.channels
        once = self._statements([c for c in channels if c.outputs[0] not in self._unsettled])
        passes = self._statements([c for c in channels if c.outputs[0] in self._unsettled])
        if passes:
            once += self._in_a_loop(passes)
        results = []
        for macro, (name, level) in zip(self.outputs, equations.outputs.items(), strict=True):
            member = self._member(f"last_{name}", self._real, 0.0 if deviations else level)
            value = self._as(self._real, self._system.signal(name)[0])
            results.append(f"outputs[{macro}] = {self._kept(member, value, self._real)};")
        closing = ["", comment("For later ticks"), *self._closing] if self._closing else []
        unused = [] if self._raw else ["(void)inputs;"]
        return [*unused, *self._opening, *once, "", comment("Outputs"), *results, *closing]

    def _statements(self, channels: Sequence[Channel]) -> list[str]:
        lines, last = [], ""
        for channel in channels:
            owner = "Inputs" if type(channel.primitive) is p.Input else channel.owner
            lines += ["", comment(owner)] * (owner != last)
            lines += self._channel(channel)
            last = owner
        return lines

    def _in_a_loop(self, passes: list[str]) -> list[str]:
        lines = ["", comment("Logic is gone through until none of its memory changes.")]
        for real in ("double", "float"):
            own = [
                name
                for v, name in self._variables.items()
                if v in self._unsettled and self._type(v) == real
            ]
            lines += [f"{real} {', '.join(own)};"] * bool(own)
        fault = [f"state->faults |= {self._fault('UNSETTLED')};", "break;"]
        body = ["int settled = 1;", *passes, "", *self._end_of_pass]
        body += braced("if (settled)", ["break;"]) + braced(
            f"if (pass == {_MOST_PASSES - 1})", fault
        )
        return lines + braced("for (int pass = 0;; pass++)", body)

    def _channel(self, channel: Channel) -> list[str]:
        primitive, arguments, outputs, owner = channel
        output = outputs[0]
        name, real = self._variables[output], self._type(output)
        lines: list[str] = []
        match primitive:
            case p.Input(_, index):
                member = self._member(f"last_{name}", real, self._input_starts[index])
                value = self._kept(member, f"inputs[{self.inputs[index]}]", real, "INPUT")
            case p.Time():
                value = f"(double)state->ticks * {literal(self._period, 'double')}"
                self._count_ticks()
            case p.Odometer():
                count = self._member(f"{name}_ticks", "uint64_t", 0)
                self._closing.append(f"{count} += {self._is_true(arguments[0])};")
                value = f"(double){count} * {literal(self._period, 'double')}"
            case p.Phase(clock):
                value = self._phase(clock, real)
            case p.Smooth(function):
                own = self._type(*_variables(arguments))
                value = self._cast(
                    real, own, call(function, [self._sum(w, own) for w in arguments], own)
                )
            case p.Switching():
                value = self._switch(primitive, arguments, name, real)
            case p.Sample(clock, initial):
                value = self._as(real, arguments[0])
                if condition := self._when(clock, output in self._unsettled):
                    member = self._member(name, real, initial, own_name=True)
                    lines, value = (
                        braced(condition, [f"{self._kept(member, value, real)};"]),
                        member,
                    )
            case Ring(length=length) if length > _MOST_STORED:
                raise refusal(owner, f"it would store {length:,} samples. Give a longer period.")
            case Ring():
                lines, value = self._ring(primitive, arguments, name, real)
            case p.Before() | p.Latch():
                value = self._logic_memory(primitive, arguments, name, real)
            case p.PythonStepper():
                return self._stepper(primitive, arguments, outputs, owner)
            case _:
                raise refusal(owner, "it has no form in C. Build it from the library's blocks.")
        return [*lines, self._defined(output, value)]

    def _defined(self, variable: int, value: str) -> str:
        declared = "" if variable in self._unsettled else f"const {self._type(variable)} "
        return f"{declared}{self._variables[variable]} = {value};"

    def _type(self, *variables: int) -> str:
        """Times are doubles in any case: a float would stop counting them within hours."""
        return self._real if self._wide.isdisjoint(variables) else "double"

    def _sum(self, wire: Wire, real: str) -> str:
        return self.coefficients.sum(wire, self._variables, real)

    def _as(self, real: str, wire: Wire) -> str:
        own = "double" if real == "double" else self._type(*wire.terms)
        return self._cast(real, own, self._sum(wire, own))

    def _cast(self, real: str, own: str, value: str) -> str:
        return f"(float){enclosed(value)}" if (real, own) == ("float", "double") else value

    def _fault(self, kind: str) -> str:
        return f"{self._prefix.upper()}_FAULT_{kind}"

    def _kept(self, member: str, value: str, real: str, fault: str = "VALUE") -> str:
        return f"{self.rules.keep(real)}(state, &{member}, {value}, {self._fault(fault)})"

    def _member(self, text: str, kind: str, initial: Any, own_name: bool = False) -> str:
        name = text if own_name else self._names.new(text)
        start = literal(present(initial), kind) if kind in ("float", "double") else initial
        self.members.append(f"{kind} {name};")
        self.starts.append(f"state->{name} = {start};")
        return f"state->{name}"

    def _count_ticks(self) -> None:
        if "state->ticks++;" not in self._closing:
            self._closing.append(f"{self._member('ticks', 'uint64_t', 0, own_name=True)}++;")

    def _wait(self, clock: Clock) -> str:
        """The member that counts the ticks until the clock's next."""
        if clock not in self._ticks:
            period, offset = (round(time / self._period) for time in clock)
            kind = "uint32_t" if max(period, offset) < 2**32 else "uint64_t"
            self._ticks[clock] = wait = self._member(f"wait_{period}", kind, offset)
            self.members[-1] += " " + comment(f"calls until the {clock.period:g} s clock ticks")
            self._closing.append(f"{wait} = {wait} ? {wait} - 1 : {period - 1};")
        return self._ticks[clock]

    def _when(self, clock: Clock, first_pass: bool = False) -> str:
        """The condition on which a sampled channel acts, or "" if it always does."""
        conditions = ["pass == 0"] * first_pass
        if (round(clock.period / self._period), clock.offset) != (1, 0):
            conditions.append(self._tick(clock))
        return f"if ({' && '.join(conditions)})" if conditions else ""

    def _tick(self, clock: Clock) -> str:
        wait = self._wait(clock)
        name = f"{self._prefix}_due_{wait.removeprefix('state->wait_')}"
        if (line := f"const int {name} = {wait} == 0;") not in self._opening:
            self._opening.append(line)
        return name

    def _phase(self, clock: Clock, real: str) -> str:
        period = round(clock.period / self._period)
        count = self._member("phase", "uint64_t", 0)
        self._closing.append(f"{count}++;")
        self._opening += braced(self._when(clock), [f"{count} = 0;"])
        return f"({real}){count} / {literal(period, real)}"

    def _switch(self, primitive: p.Switching, arguments: Bus, name: str, real: str) -> str:
        own = self._type(*_variables(arguments))
        texts = [self._sum(wire, own) for wire in arguments]
        if isinstance(primitive, p.Select):
            texts[0] = self._margin(arguments[0], own)
        leading = ["state"] * isinstance(primitive, p.Require)
        if primitive.numbers:
            leading.append(self._numbers(primitive.numbers, name, own))
        if not isinstance(primitive, p.Static):
            mode = self._member(f"{name}_mode", "int64_t", primitive.start[0])
            leading += f"&{mode}", f"&{self._member(name, own, primitive.start[1], own_name=True)}"
        function = self.rules.switch(primitive, len(arguments), own)
        return self._cast(real, own, f"{function}({', '.join(leading + texts)})")

    def _margin(self, wire: Wire, real: str) -> str:
        """A condition, in which equal terms tie as they do in the engine."""
        weights = {variable: present(weight) for variable, weight in wire.terms.items()}
        positive = Wire({v: weight for v, weight in wire.terms.items() if weights[v] > 0})
        is_flag = weights.get(ONE, 0) % 1 == 0.5 and sum(w % 1 for w in weights.values()) == 0.5
        if is_flag or len(positive.terms) in (0, len(weights)):
            return self._sum(wire, real)
        sides = self._sum(positive, real), self._sum(positive - wire, real)
        return f"{self.rules.difference(real)}({', '.join(sides)})"

    def _numbers(self, numbers: p.Numbers, name: str, real: str) -> str:
        listed = ", ".join(self.coefficients.number(number, real) for number in numbers)
        if any(formula_of(number).constant is None for number in numbers):
            return f"(const {real}[]){{{listed}}}"
        table = self._names.new(f"{name}_numbers")
        self.tables.append(f"static const {real} {table}[] = {{{listed}}};")
        return table

    def _ring(self, ring: Ring, arguments: Bus, name: str, real: str) -> tuple[list[str], str]:
        """The statements that read it, and its value. Its writing is put where it belongs."""
        (u, *others), due, onward = arguments, self._when(ring.clock), list[str]()
        if ring.length == 1:
            slot = self._member(f"{name}_next" if due else name, real, ring.initial, not due)
        else:
            line, at = self._buffer(ring, name, real)
            slot, onward = f"{line}[{at}]", braced(f"if (++{at} == {ring.length})", [f"{at} = 0;"])
        early = not ring.settled and not self._unsettled.isdisjoint(u.terms)
        condition = self._when(ring.clock, early)
        if others and others[0].constant != 1:
            condition = f"if ({self._is_true(others[0])})"
        writing = [f"{self._kept(slot, self._as(real, u), real)};", *onward]
        (self._end_of_pass if early else self._closing).extend(braced(condition, writing))
        if others[1:] and ring.length > 1:
            count = ring.length  # fmax and fmin keep even a NaN within the buffer
            back = f"(uint32_t)fmin(fmax({self._as('double', others[1])} + 0.5, 1), {count})"
            return [], f"{line}[({at} + {count} - {back}) % {count}]"
        if not due:
            return [], slot
        held = self._member(name, real, ring.initial, own_name=True)
        return braced(due, [f"{held} = {slot};"]), held

    def _is_true(self, flag: Wire) -> str:
        return f"{self._as(self._real, flag)} > {literal(0.5, self._real)}"

    def _buffer(self, ring: Ring, name: str, real: str) -> tuple[str, str]:
        """The members that hold a ring buffer, and the place of its oldest value."""
        line = self._names.new(f"{name}_line")
        self.members.append(f"{real} {line}[{ring.length}];")
        filling = [f"state->{line}[k] = {literal(present(ring.initial), real)};"]
        self.starts += braced(f"for (uint32_t k = 0; k < {ring.length}; k++)", filling)
        return f"state->{line}", self._member(f"{name}_at", "uint32_t", 0)

    def _logic_memory(
        self, memory: p.Before | p.Latch, arguments: Bus, name: str, real: str
    ) -> str:
        member = self._member(name, real, memory.initial, own_name=True)
        kept = self._kept(member, self._as(real, arguments[-1]), real)
        if isinstance(memory, p.Before):
            self._end_of_pass.append(f"settled &= {kept} == {name};")
        else:
            was = self._member(f"{name}_high", "int", int(memory.was_high))
            high = self._is_true(arguments[0])
            self._end_of_pass += braced(f"if ({high} && !{was})", [f"{kept};", "settled = 0;"])
            self._end_of_pass.append(f"{was} = {high};")
        return member

    def _stepper(
        self, stepper: p.PythonStepper, arguments: Bus, outputs: tuple[int, ...], owner: str
    ) -> list[str]:
        """One that has C of its own. It judges its sensors itself, so a bad input reaches it."""
        name, real = self._names.new(f"{stem_of(owner)}_block"), self._real
        prefix = f"{self._prefix}_{name}"
        try:
            texts = embed(stepper.make(), prefix, real, len(arguments))
        except DeadtimeError as error:
            raise refusal(owner, str(error)) from None
        if texts is None:
            raise refusal(
                owner, "it runs Python. Write it as a Sampled block, or leave it in the plant."
            )
        self.embedded.append(texts)
        self.members.append(f"{prefix}_state {name};")
        self.starts.append(f"{prefix}_init(&state->{name});")
        readings = []
        for wire in arguments:
            raw = [self.inputs[self._raw[v].index] for v in wire.terms if v in self._raw]
            good = " && ".join(f"isfinite(inputs[{macro}])" for macro in raw)
            readings.append(
                f"{good} ? {self._as(real, wire)} : NAN" if raw else self._as(real, wire)
            )
        lines = [
            f"const {real} in[] = {{{', '.join(readings) or 0}}};",
            f"{real} out[{len(outputs)}];",
        ]
        lines.append(f"{prefix}_step(&state->{name}, in, out);")
        read = set(_variables([w for c in self._system.channels for w in c.arguments]))
        read.update(*(self._system.signal(output)[0].terms for output in self._output_names))
        held = {}
        for k, variable in ((k, v) for k, v in enumerate(outputs) if v in read):
            held[variable] = self._member(self._variables[variable], real, stepper.initial[k], True)
            lines.append(f"{self._kept(held[variable], f'out[{k}]', real)};")
        condition = self._when(stepper.clock, outputs[0] in self._unsettled)
        block = braced(condition, lines) if condition else ["{", *(f"    {x}" for x in lines), "}"]
        return block + [self._defined(variable, member) for variable, member in held.items()]


def _variables(wires: Sequence[Wire]) -> list[int]:
    return [variable for wire in wires for variable in wire.terms]


def _carries_time(primitive: p.Primitive) -> slice:
    """The arguments whose size the output can have."""
    if isinstance(primitive, Schedule | p.PythonStepper | p.Hysteresis):
        return slice(0)
    if primitive in (p.Smooth("sin"), p.Smooth("cos")):
        return slice(0)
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
