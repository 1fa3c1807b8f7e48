"""One tick of a lowered controller as C statements.

The order is the engine's: each channel after those that reach it at once, in passes until the
memory of logic has settled, and then what later ticks need is stored.
"""

from collections.abc import Iterable

from deadtime.errors import DeadtimeError
from deadtime.export.coefficients import Coefficients
from deadtime.export.controller import Equations
from deadtime.export.lowering import Ring, lowered
from deadtime.export.notation import Names, braced, call, comment, stem_of
from deadtime.export.rewriting import in_passes, refusal
from deadtime.export.rules import Rules
from deadtime.export.steppers import embed
from deadtime.export.storage import Storage, under
from deadtime.export.symbols import Symbols, formula_of, present
from deadtime.export.variables import Variables, cast
from deadtime.model import ONE, Bus, Channel, Wire
from deadtime.model import primitives as p

_MOST_PASSES = 100  # as in the engine
_MOST_STORED = 10_000_000
_OWN_NAMES = "state inputs outputs in out pass settled c k faults parameters coefficients"


class Stepping:
    """`lines` is the step's body. `inputs` and `outputs` are the macros for the arrays' places."""

    def __init__(
        self, equations: Equations, symbols: Symbols, prefix: str, real: str, deviations: bool
    ) -> None:
        self._system = system = lowered(equations, deviations)
        self._prefix, self._real = prefix, real
        self._names = names = Names(prefix, _OWN_NAMES)
        self.inputs = _macros(prefix, "in", equations.inputs)
        self.outputs = _macros(prefix, "out", equations.outputs)
        self.rules, self.storage = Rules(prefix, real), Storage(names, equations.period)
        self.coefficients = Coefficients(symbols, names)
        self._variables = Variables(system, names, self.coefficients, real)
        self.tables: list[str] = []
        self.embedded: list[tuple[str, str]] = []
        """The header's and the source's text of each stepper."""
        self._input_starts = [0.0 if deviations else x for x in equations.inputs.values()]
        self._output_starts = [0.0 if deviations else x for x in equations.outputs.values()]
        self._results = {name: system.signal(name)[0] for name in equations.outputs}
        self._raw = {
            outputs[0]: f"inputs[{self.inputs[primitive.index]}]"
            for primitive, _, outputs, _ in system.channels
            if isinstance(primitive, p.Input)
        }
        self._unsettled = in_passes(system)
        self._hoisted = self._unsettled & self._read_by(Ring, p.Odometer)
        self._end_of_pass: list[str] = []
        self.lines = self._body()

    def _read_by(self, *kinds: type) -> set[int]:
        """The variables that the outputs, or channels of those kinds, read."""
        channels = [c for c in self._system.channels if isinstance(c.primitive, kinds)]
        wires = [*self._results.values(), *(wire for c in channels for wire in c.arguments)]
        return {variable for wire in wires for variable in wire.terms}

    def _body(self) -> list[str]:
        channels, storage, real = self._system.channels, self.storage, self._real
        lines = self._statements(c for c in channels if c.outputs[0] not in self._unsettled)
        if passes := self._statements(c for c in channels if c.outputs[0] in self._unsettled):
            lines += self._in_a_loop(passes)
        lines += ["", comment("Outputs")]
        for k, (name, wire) in enumerate(self._results.items()):
            last = storage.new(f"last_{name}", real, self._output_starts[k])
            lines.append(f"outputs[{self.outputs[k]}] = {self._kept(last, wire, real)};")
        if storage.closing:
            lines += ["", comment("For later ticks"), *under(storage.closing)]
        return ["(void)inputs;"] * (not self._raw) + under(storage.opening) + lines

    def _statements(self, channels: Iterable[Channel]) -> list[str]:
        lines, last = [], ""
        for channel in channels:
            owner = "Inputs" if type(channel.primitive) is p.Input else channel.owner
            lines += ["", comment(owner)] * (owner != last)
            lines += self._channel(channel)
            last = owner
        return lines

    def _in_a_loop(self, passes: list[str]) -> list[str]:
        lines = ["", comment("Logic is gone through until none of its memory changes.")]
        lines += [f"{self._type(v)} {self._variables.names[v]};" for v in sorted(self._hoisted)]
        fault = [f"state->faults |= {self._fault('UNSETTLED')};", "break;"]
        body = ["int settled = 1;", *passes, "", *self._end_of_pass]
        body += braced("if (settled)", ["break;"])
        body += braced(f"if (pass == {_MOST_PASSES - 1})", fault)
        return lines + braced("for (int pass = 0;; pass++)", body)

    def _channel(self, channel: Channel) -> list[str]:
        (primitive, arguments, (output, *_), owner), variables = channel, self._variables
        name, real, storage = variables.names[output], self._type(output), self.storage
        lines: list[str] = []
        match primitive:
            case p.Input(_, index):
                last = storage.new(f"last_{name}", real, self._input_starts[index])
                value = self._kept(last, self._raw[output], real, "INPUT")
            case p.Time():
                value = storage.time()
            case p.Odometer():
                value = storage.stopwatch(f"{name}_ticks", variables.is_true(arguments[0]))
            case p.Phase(clock):
                value = storage.phase(clock, real)
            case p.Smooth(function):
                own = variables.type_of(*arguments)
                operands = [variables.sum(wire, own) for wire in arguments]
                value = cast(call(function, operands, own), own, real)
            case p.Switching():
                value = self._switch(primitive, arguments, name, real)
            case p.Sample(clock, initial):
                if due := storage.when(clock, output in self._unsettled):
                    value = storage.member(name, real, initial)
                    lines = braced(due, [f"{self._kept(value, arguments[0], real)};"])
                else:
                    value = variables.sum(arguments[0], real)
            case Ring(length=length) if length > _MOST_STORED:
                raise refusal(owner, f"it would store {length:,} samples. Give a longer period.")
            case Ring():
                value = self._ring(primitive, arguments, name, real)
            case p.Before() | p.Latch():
                value = self._logic_memory(primitive, arguments, name, real)
            case p.PythonStepper():
                return self._stepper(primitive, channel)
            case _:
                raise refusal(owner, "it has no form in C. Build it from the library's blocks.")
        return [*lines, self._defined(output, value)]

    def _type(self, variable: int) -> str:
        return self._variables.type_of(Wire({variable: 1.0}))

    def _defined(self, variable: int, value: str) -> str:
        declared = "" if variable in self._hoisted else f"const {self._type(variable)} "
        return f"{declared}{self._variables.names[variable]} = {value};"

    def _fault(self, kind: str) -> str:
        return f"{self._prefix.upper()}_FAULT_{kind}"

    def _kept(self, member: str, value: Wire | str, real: str, fault: str = "VALUE") -> str:
        """Every number enters the state this way, so that none but a finite one does."""
        text = value if isinstance(value, str) else self._variables.sum(value, real)
        return f"{self.rules.keep(real)}(state, &{member}, {text}, {self._fault(fault)})"

    def _switch(self, primitive: p.Switching, arguments: Bus, name: str, real: str) -> str:
        own = self._variables.type_of(*arguments)
        texts = [self._variables.sum(wire, own) for wire in arguments]
        if isinstance(primitive, p.Select):
            texts[0] = self._with_ties(arguments[0], own) or texts[0]
        leading = ["state"] * isinstance(primitive, p.Require)
        if primitive.numbers:
            leading.append(self._numbers(primitive.numbers, name, own))
        if not isinstance(primitive, p.Static):
            mode = self.storage.new(f"{name}_mode", "int64_t", primitive.start[0])
            leading += f"&{mode}", f"&{self.storage.member(name, own, primitive.start[1])}"
        function = self.rules.switch(primitive, len(arguments), own)
        return cast(f"{function}({', '.join(leading + texts)})", own, real)

    def _with_ties(self, condition: Wire, real: str) -> str:
        """A condition in which equal terms tie as they do in the engine, or "" if none can."""
        weights = {variable: present(weight) for variable, weight in condition.terms.items()}
        positive = Wire({v: weight for v, weight in condition.terms.items() if weights[v] > 0})
        is_flag = weights.get(ONE, 0) % 1 == 0.5 and sum(w % 1 for w in weights.values()) == 0.5
        if is_flag or len(positive.terms) in (0, len(weights)):
            return ""
        sides = (self._variables.sum(side, real) for side in (positive, positive - condition))
        return f"{self.rules.difference(real)}({', '.join(sides)})"

    def _numbers(self, numbers: p.Numbers, name: str, real: str) -> str:
        listed = ", ".join(self.coefficients.number(number, real) for number in numbers)
        if any(formula_of(number).constant is None for number in numbers):
            return f"(const {real}[]){{{listed}}}"
        table = self._names.new(f"{name}_numbers")
        self.tables.append(f"static const {real} {table}[] = {{{listed}}};")
        return table

    def _ring(self, ring: Ring, arguments: Bus, name: str, real: str) -> str:
        """Its value. The statements that move it on are put where they belong."""
        (u, *others), storage, count = arguments, self.storage, ring.length
        due, onward = storage.when(ring.clock), list[str]()
        if count > 1:
            line, at = storage.buffer(name, real, count, ring.initial)
            slot, onward = f"{line}[{at}]", braced(f"if (++{at} == {count})", [f"{at} = 0;"])
        else:
            slot = storage.member(
                self._names.new(f"{name}_next") if due else name, real, ring.initial
            )
        early = not ring.settled and not self._unsettled.isdisjoint(u.terms)
        condition = storage.when(ring.clock, early)
        if others and others[0].constant != 1:
            condition = f"if ({self._variables.is_true(others[0])})"
        writing = [f"{self._kept(slot, u, real)};", *onward]
        if early:
            self._end_of_pass += braced(condition, writing)
        else:
            storage.closing[condition] += writing
        if others[1:] and count > 1:  # fmax and fmin keep even a NaN within the buffer
            back = f"fmin(fmax({self._variables.sum(others[1] + 0.5, 'double')}, 1), {count})"
            return f"{line}[({at} + {count} - (uint32_t){back}) % {count}]"
        if not due:
            return slot
        held = storage.member(name, real, ring.initial)
        storage.opening[due].append(f"{held} = {slot};")
        return held

    def _logic_memory(self, memory: p.Before | p.Latch, reads: Bus, name: str, real: str) -> str:
        member = self.storage.member(name, real, memory.initial)
        kept = self._kept(member, reads[-1], real)
        if isinstance(memory, p.Before):
            self._end_of_pass.append(f"settled &= {kept} == {name};")
        else:
            was = self.storage.new(f"{name}_high", "int", int(memory.was_high))
            high = self._variables.is_true(reads[0])
            self._end_of_pass += braced(f"if ({high} && !{was})", [f"{kept};", "settled = 0;"])
            self._end_of_pass.append(f"{was} = {high};")
        return member

    def _stepper(self, stepper: p.PythonStepper, channel: Channel) -> list[str]:
        """One that has C of its own."""
        (_, arguments, outputs, owner), storage, real = channel, self.storage, self._real
        name = self._names.new(f"{stem_of(owner)}_block")
        prefix = f"{self._prefix}_{name}"
        try:
            texts = embed(stepper.make(), prefix, real, len(arguments))
        except DeadtimeError as error:
            raise refusal(owner, str(error)) from None
        if texts is None:
            raise refusal(owner, "it has no form in C. Use other blocks, or leave it in the plant.")
        self.embedded.append(texts)
        storage.members.append(f"{prefix}_state {name};")
        storage.starts.append(f"{prefix}_init(&state->{name});")
        lines = [
            f"const {real} in[] = {{{', '.join(map(self._reading, arguments)) or 0}}};",
            f"{real} out[{len(outputs)}];",
            f"{prefix}_step(&state->{name}, in, out);",
        ]
        read, values = self._read_by(p.Primitive), []
        for k, variable in enumerate(outputs):
            if variable in read:
                held = storage.member(self._variables.names[variable], real, stepper.initial[k])
                lines.append(f"{self._kept(held, f'out[{k}]', real)};")
                values.append(self._defined(variable, held))
        due = storage.when(stepper.clock, outputs[0] in self._unsettled)
        return braced(due or comment("At every tick"), lines) + values

    def _reading(self, wire: Wire) -> str:
        """A stepper judges its sensors itself, so a bad input reaches it as NaN."""
        good = " && ".join(f"isfinite({self._raw[v]})" for v in wire.terms if v in self._raw)
        value = self._variables.sum(wire, self._real)
        return f"{good} ? {value} : NAN" if good else value


def _macros(prefix: str, kind: str, names: Iterable[str]) -> list[str]:
    own = Names()
    return [f"{prefix}_{own.new(f'{kind} {name}')}".upper() for name in names]
