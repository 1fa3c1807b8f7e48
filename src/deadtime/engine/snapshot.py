"""All that a paused run remembers, in a form that pickles and that fits a changed diagram.

Parts are matched by the block that owns them, their kind, and their order among those.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.engine import layout as k
from deadtime.engine.execution import Execution
from deadtime.engine.program import Program
from deadtime.errors import SimulationError
from deadtime.model import System, Wire, substitute, value_of

_CARRIED = ("coefficients", "stored", "low", "high", "floor", "trial", "noise", "potential")
_ALSO_CARRIED = {
    k.SWITCH: ("mode", "q"),
    k.LATCH: ("mode",),
    k.CLOCK: ("cursor",),
    k.DELAY: ("cursor", "scan"),
    k.CONVEY: ("cursor", "q"),
}
_MODE = -1  # in place of a kind, for the nodes that stand for the system's states
_REMEMBERING = (k.DELAY, k.CONVEY, k.SAMPLE, k.PREVIOUS, k.LATCH, k.STEPPER)
_RUN_FIELDS = ["head", "t", "h", "blur", "proposal", "after_break", "ceiling", "steps", "afresh"]


@dataclass(frozen=True)
class Snapshot:
    run: dict[str, float]
    states: dict[Hashable, list[float]]
    nodes: dict[Hashable, Any]
    history: Array
    steppers: dict[Hashable, list[Any]]
    changed_blocks: Collection[str] = ()

    @classmethod
    def of(cls, system: System, program: Program, execution: Execution) -> Snapshot:
        records = execution.paused_nodes
        values = {variable: records["value"][n] for variable, n in program.numbers_of.items()}
        states = {
            owner: [value_of(substitute(Wire({v: 1.0}), program.mixed), values) for v in variables]
            for owner, variables in _state_groups(system).items()
        }
        groups = _node_groups(program)
        return cls(
            {name: execution.run[name].item() for name in _RUN_FIELDS},
            states,
            {key: records[numbers] for key, numbers in groups.items()},
            execution.history,
            {
                key: [*map(program.python.get, n)]
                for key, n in groups.items()
                if key[1] == k.STEPPER
            },
        )

    def changed(self, labels: Collection[str]) -> Snapshot:
        """For a diagram in which those blocks have changed."""
        return replace(self, run={**self.run, "afresh": 1}, changed_blocks=labels)

    def started(self, system: System) -> System:
        """The system with its states where they are now."""
        now: dict[int, float] = {}
        for key, variables in _state_groups(system).items():
            _require_alike(key[0], self.states.get(key, variables), variables)
            now.update(zip(variables, self.states.get(key, ()), strict=False))
        states = [s._replace(initial=float(now.get(s.variable, s.initial))) for s in system.states]
        return replace(system, states=states)

    def hand_over_steppers(self, program: Program) -> None:
        """A changed block's Python starts anew, unless it can `take_over` from the old."""
        for key, numbers in _node_groups(program).items():
            for number, old in zip(numbers, self.steppers.get(key, ()), strict=False):
                if not any(label in key[0] for label in self.changed_blocks):
                    program.python[number] = old
                elif hasattr(program.python[number], "take_over"):
                    program.python[number].take_over(old)

    def restore(self, program: Program, execution: Execution) -> None:
        """Make a new execution, of a `started` system, go on from here."""
        nodes, history = execution.paused_nodes, np.zeros((len(self.history), program.line_end))
        history[:, : k.HEADER] = self.history[:, : k.HEADER]
        for key, numbers in _node_groups(program).items():
            owner, kind, *_ = key
            old = self.nodes.get(key, () if kind in (k.DELAY, k.CONVEY) else numbers)
            if kind in _REMEMBERING:
                _require_alike(owner, old, numbers)
            for number, before in zip(numbers, self.nodes.get(key, ()), strict=False):
                self._carry(before, nodes[number], history, owner, kind)
            if kind == k.CLOCK and key not in self.nodes:
                (clock,) = nodes[numbers]
                ticks = (self.run["t"] * (1 - k.TIME_RESOLUTION) - clock["q"]) / clock["p"]
                nodes["cursor"][numbers] = max(math.ceil(ticks), 0)
        execution.resume_from(self.run, history)

    def _carry(self, old: Any, node: Any, history: Array, owner: str, kind: int) -> None:
        for field in (*_CARRIED, *_ALSO_CARRIED.get(kind, ())):
            node[field] = old[field]
        if kind != _MODE:  # those come through `started`, as their basis may change
            node["value"] = old["value"]
        if kind in (k.DELAY, k.CONVEY):
            size = k.LINE_SIZE * (1 + (kind == k.CONVEY))
            history[:, node["line"] :][:, :size] = self.history[:, old["line"] :][:, :size]
            if node["p"] != old["p"]:
                self._seek(node, history, owner)

    def _seek(self, node: Any, history: Array, owner: str) -> None:
        """Move a delay's reading point to its new length."""
        head = int(self.run["head"])
        segments = np.arange(max(head + 1 - len(history), 0), head)
        segments = segments[history[segments % len(history), k.START] < math.inf]
        rows = history[segments % len(history)]
        if node["kind"] == k.DELAY:
            marks, now = rows[:, k.START], self.run["t"]
        else:
            marks = rows[:, node["line"] + k.LINE_SIZE + k.LINE_ORIGIN]
            now = marks[-1]
        found = np.searchsorted(marks[1:], now - node["p"], "right")
        if segments[0] and marks[0] > now - node["p"]:
            raise SimulationError(
                f"{owner} cannot be lengthened to {node['p']:g} at once, since only "
                f"{now - marks[0]:g} of its past is kept. Lengthen it in steps."
            )
        node["cursor"] = node["scan"] = segments[found]


def _grouped[K](pairs: Iterable[tuple[K, int]]) -> dict[K, list[int]]:
    groups = defaultdict(list)
    for key, number in pairs:
        groups[key].append(number)
    return dict(groups)


def _state_groups(system: System) -> dict[Any, list[int]]:
    """A PID's integral stands apart from its filter, so that it can gain or lose either."""
    return _grouped(
        ((owner, owner.startswith("PID") and variable in rate.terms), variable)
        for variable, rate, _, owner in system.states
    )


def _node_groups(program: Program) -> dict[Any, list[int]]:
    """In the order in which blocks wrote them, which a change of numbers leaves as it is."""
    written = [number for _, number in sorted(program.numbers_of.items())]
    numbers = dict.fromkeys([*written, *range(len(program.nodes))])
    return _grouped((_key(program, number), number) for number in numbers)


def _key(program: Program, number: int) -> tuple[Any, ...]:
    node = program.nodes[number]
    if node.kind == k.CLOCK:
        return (node.p, node.q), node.kind
    if 0 < number <= program.state_count:
        return node.owner, _MODE
    switch = (type(node.switch).__name__, len(node.switch.numbers)) if node.switch else ()
    return node.owner, node.kind, *switch


def _require_alike(owner: str, old: Collection[Any], new: Collection[Any]) -> None:
    if len(old) != len(new):
        raise SimulationError(
            f"The change gives {owner} other states or delays than it has, so it cannot go on from "
            "where it is. Start with a small number in place of a 0, or begin a new Simulation."
        )
