"""A bdsim diagram as one of ours."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import accumulate, pairwise
from os import PathLike
from typing import Any

import numpy as np

from deadtime import blocks
from deadtime.bridges.bd_files import read_bd
from deadtime.bridges.channels import Clocked
from deadtime.bridges.optional import quietly
from deadtime.bridges.registers import REGISTERS, Register, clock_of
from deadtime.bridges.translations import TRANSLATIONS, Translation, elementwise, width_of
from deadtime.checks import require, unknown_name
from deadtime.errors import DiagramError
from deadtime.graph import dependencies_first
from deadtime.model import Block, Clock, Diagram, Signal, as_signal, compile_diagram

_SIMULTANEOUS = 1e-6
"""bdsim takes events that are fewer seconds apart as one."""


def from_bdsim(
    source: Any,
    *,
    inputs: Collection[str] = (),
    replace: Mapping[str, Callable[..., Any] | None] | None = None,
    variables: Mapping[str, Any] | None = None,
) -> Diagram:
    """A bdsim diagram as a `Diagram`.

    Scopes and other sinks are left out. A block that cannot be taken is refused by name.

    Parameters
    ----------
    source
        A `bdsim.BlockDiagram`, or the path of a `.bd` file.
    inputs
        The names of source blocks that are to become the diagram's inputs.
    replace
        By name, our block to use in the place of one of bdsim's; None leaves a sink out.
    variables
        The values of names in a file's parameters. No code in a file is ever run.

    Returns
    -------
    Diagram
        Each output is a signal with its block's name, or "name[k]" if the block has several.

    Examples
    --------
    >>> import bdsim
    >>> from deadtime import simulate
    >>> from deadtime.bridges import from_bdsim
    >>> sim = bdsim.BDSim(sysargs=False, quiet=True, toolboxes=False, graphics=False)
    >>> bd = sim.blockdiagram()
    >>> bd.connect(bd.STEP(T=1), bd.INTEGRATOR(name="level"))
    >>> simulate(from_bdsim(bd), [1, 3])["level"].round(6).tolist()
    [0.0, 2.0]
    """
    bdsim = require("bdsim")
    if isinstance(source, str | PathLike):
        source = read_bd(source, variables or {})
    elif not isinstance(source, bdsim.BlockDiagram):
        raise DiagramError(f"{source!r:.60} is neither a bdsim diagram nor the path of a .bd file.")
    _compile(source)
    opened = [inputs] if isinstance(inputs, str) else list(inputs)
    diagram = _Importer(source, opened, replace or {}).diagram
    compile_diagram(diagram)  # so that a wrong replacement is refused here
    return diagram


def _compile(bd: Any) -> None:
    """bdsim's compiler flattens subsystems, and finds each signal's shape by one evaluation."""
    ports = [b.name for b in bd.blocklist if b.type in ("inport", "outport")]
    if ports:
        raise DiagramError(
            f"{ports[0]!r} is a subsystem's port. Import a diagram that uses this subsystem."
        )
    try:
        with quietly() as printed:
            bd.compile()
    except Exception as error:  # the user's own functions run in that evaluation
        lines = [line.strip() for line in printed.getvalue().splitlines()]
        found = [line for line in lines if line and "INFORMATION" not in line and line[0] != "\x1b"]
        where = [line for line in found if line.startswith(("ERROR", "[", "error"))]
        said = " ".join(found if "ERROR: cycle found:" in where else where)
        raise DiagramError(f"bdsim cannot compile the diagram: {error}. {said}".strip()) from error


def _signal_name(b: Any, port: int) -> str:
    return b.name if b.nout == 1 else f"{b.name}[{port}]"


def _kind(b: Any) -> str | None:
    """The class's name if it is bdsim's own. A subclass may do anything."""
    return type(b).__name__ if type(b).__module__.startswith("bdsim.blocks.") else None


class _Importer:
    def __init__(self, bd: Any, opened: list[str], replace: Mapping[str, Any]) -> None:
        for name in replace:
            if name not in bd.blocknames:
                raise unknown_name("block", name, bd.blocknames)
        sources = {b.name: b for b in bd.blocklist if (b.nin, b.nout) == (0, 1)}
        for name in opened:
            if name not in sources:
                raise unknown_name("source block", name, sources)
        widths = {name: width_of(sources[name].outsig[0]) for name in opened}
        self.diagram = Diagram(bd.name, widths)
        self._replace = replace
        self._parts = self._translate([b for b in bd.blocklist if b.name not in widths])
        self._earlier: dict[tuple[Any, Clock], list[Signal] | None] = {}
        self._old_states: dict[Any, Signal] = {}
        listed = list(self._parts)
        number = {b: k for k, b in enumerate(listed)}
        graph = {k: [number.get(s, -1) for s in b.sources] for k, b in enumerate(listed)}
        for k in dependencies_first(graph):
            self._define(listed[k])
        for name, subsystem in bd.subsystems.items():
            for port, plug in enumerate(subsystem.outports):
                alias = name if subsystem.nout == 1 else f"{name}[{port}]"
                if plug is not None and alias not in self.diagram:
                    self.diagram[alias] = self._now(plug)

    def _translate(self, listed: list[Any]) -> dict[Any, Translation | Register]:
        parts, refusals = {}, []
        for b in listed:
            try:
                if part := self._translation(b):
                    parts[b] = part
            except DiagramError as error:
                refusals.append(f"{type(b).__name__} {b.name!r}: {str(error).rstrip('.')}")
        if refusals:
            raise DiagramError(
                f"These blocks cannot be imported. {'. '.join(refusals)}. Give each a stand-in "
                "with replace={name: block}, or None for a sink."
            )
        return parts

    def _translation(self, b: Any) -> Translation | Register | None:
        from deadtime.bridges.wrapper import Deadtime

        kind = _kind(b)
        if not b.nout:
            if kind in ("Stop", "Event") and b.name not in self._replace:
                raise DiagramError("it stops or changes the run from outside the equations")
            return None
        for signature in (*b.insig, *b.outsig):
            if np.dtype(signature.dtype or signature.type).kind not in "biuf":
                raise DiagramError(f"it has a signal of type {signature}, not of real numbers")
        part: Any
        if b.name in self._replace:
            part = self._replace[b.name]
            if not callable(part):
                raise DiagramError(f"its stand-in is {part!r:.40}, which is not a block")
        elif isinstance(b, Deadtime):
            if b.source is None:
                raise DiagramError("it was exported for one run; use the original diagram")
            part = b.source
        elif kind in REGISTERS:
            return REGISTERS[kind](b)
        elif kind in TRANSLATIONS:
            part = TRANSLATIONS[kind](b)
        else:
            raise DiagramError("only bdsim's own blocks on numbers have a translation")
        return part.renamed(b.name) if isinstance(part, Block) else part

    def _now(self, plug: Any) -> Signal:
        return self.diagram[_signal_name(plug.block, plug.port)]

    def _state_name(self, b: Any, register: Register) -> str:
        return f"{b.name}:x" if register.output else b.name

    def _define(self, b: Any) -> None:
        part, inputs = self._parts[b], [self._now(plug) for plug in b.inports]
        if isinstance(part, Register):
            clock, name = clock_of(b), self._state_name(b, part)
            earlier = [self._before(plug, clock) for plug in b.inports]
            update = part.update(self._old_state(b, part), *earlier)
            hold = elementwise(len(b.x0), partial(blocks.ZeroOrderHold, *clock), b.x0)
            self.diagram[name] = hold(update)
            if part.output:
                self.diagram[b.name] = part.output(self.diagram[name], *inputs * b.feedthrough)
            return
        for port, signal in enumerate(_by_port(b, part(*inputs))):
            self.diagram[_signal_name(b, port)] = signal

    def _old_state(self, b: Any, register: Register) -> Signal:
        """At each of the block's ticks, its state before that tick."""
        if b not in self._old_states:
            delay = elementwise(len(b.x0), partial(blocks.UnitDelay, *clock_of(b)), b.x0)
            self._old_states[b] = delay(self.diagram[self._state_name(b, register)])
        return self._old_states[b]

    def _before(self, plug: Any, clock: Clock) -> Signal:
        """The signal as bdsim shows it to a block at a tick of `clock`.

        No clocked state has been updated then, but a source that jumps has its new value.
        """
        outputs = self._differing(plug.block, clock)
        return self._now(plug) if outputs is None else outputs[plug.port]

    def _differing(self, b: Any, clock: Clock) -> list[Signal] | None:
        """The block's outputs before a tick; None if the tick cannot change them."""
        if (b, clock) not in self._earlier:
            self._earlier[b, clock] = self._outputs_before(b, clock) if b in self._parts else None
        return self._earlier[b, clock]

    def _outputs_before(self, b: Any, clock: Clock) -> list[Signal] | None:
        from deadtime.bridges.wrapper import Deadtime

        part, plugs = self._parts[b], b.inports if not b.hasstate or b.feedthrough else []
        inputs = [self._before(plug, clock) for plug in plugs]
        if isinstance(part, Register):
            if clock_of(b) == clock:
                state = self._old_state(b, part)
            else:
                late = elementwise(len(b.x0), partial(blocks.Delay, _SIMULTANEOUS), b.x0)
                state = late(self.diagram[self._state_name(b, part)])
            return [part.output(state, *inputs) if part.output else state]
        known = _kind(b) and b.name not in self._replace
        ticks = b.blockclass == "sampled" or (isinstance(b, Deadtime) and b.has(Clocked))
        if not (ticks or any(self._differing(plug.block, clock) for plug in plugs)):
            return None
        if known and not b.hasstate:
            return _by_port(b, part(*inputs))
        if known:  # a linear block with a direct path
            present = [self._now(plug) for plug in plugs]
            inner = blocks.StateSpace(b.A, b.B, b.C, initial=b.x0)(*present)
            return [inner + blocks.MatrixGain(b.D)(*inputs)]
        return [blocks.Delay(_SIMULTANEOUS)(self._now(b[port])) for port in range(b.nout)]


def _by_port(b: Any, flat: Any) -> list[Signal]:
    if b.nout == 1:
        return [as_signal(flat)]
    edges = [0, *accumulate(map(width_of, b.outsig))]
    return [as_signal(flat)[start:stop] for start, stop in pairwise(edges)]
