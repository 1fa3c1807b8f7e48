"""What happens to an FMU at each tick.

The `Owner` holds the instance. Each `Reader` gives it some inputs and reads the outputs that depend
on them at once. The `Advancer` then gives it all inputs, steps it to the next tick, and reads the
other outputs ahead of time. They are separate channels so that the diagram can act between them,
and a number on a wire leads them to their run's `Owner`.
"""

import itertools
import weakref
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from deadtime.arrays import Array
from deadtime.blocks.fmu_archive import Archive
from deadtime.blocks.fmu_instance import Instance, Port
from deadtime.errors import SimulationError
from deadtime.model.primitives import Clock, NoRest, Pieces

_owners: weakref.WeakValueDictionary[float, Owner] = weakref.WeakValueDictionary()
_numbers = itertools.count(1.0)


@dataclass(frozen=True)
class Plan:
    archive: Archive
    label: str
    clock: Clock
    tolerance: float | None
    parameters: tuple[tuple[str, Any], ...]
    inputs: Port
    ahead: Port
    """The outputs that have no feedthrough."""

    def instance(self, time: float) -> Instance:
        return Instance(self.archive, self.label, time, self.tolerance, dict(self.parameters))

    def first_output(self, place: int, start: float, end: float) -> Pieces:
        """A constant, since in a loop the output is needed before the inputs are known.

        A paused run asks again at later times, at which an FMU may not start. So a failure is left
        for the `Owner` to raise.
        """
        with suppress(SimulationError):
            time = self.clock.offset + self.clock.period * self.clock.first_tick(start)
            return Pieces(_first_outputs(self, time)[place], [], [])
        return Pieces(0.0, [], [])


@lru_cache(64)
def _first_outputs(plan: Plan, time: float) -> list[float]:
    instance = plan.instance(time)
    instance.finish_initializing()
    outputs = instance.get(plan.ahead)
    instance.close()
    return outputs


class _Stepper:
    def equilibrium(self, inputs: Array) -> Array:
        raise NoRest(
            "has no equilibrium that FMI can ask for. Start from rest, with the start values of "
            "its states in parameters=."
        )


class Owner(_Stepper):
    """Starts the instance at the first tick, and puts out the number by which it is found."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self._number = plan, next(_numbers)
        self._instance: Any = None
        self._origin, self._steps = 0.0, 0
        self._first: list[float] = []
        self._failure: str | None = None
        """Of the step ahead. It counts only if the run goes on to that step's end."""
        self._last: str | None = None
        """Why there can be no further step."""
        self._retuned = False
        _owners[self._number] = self

    def step(self, t: float, inputs: Array) -> float:
        if self._failure:
            raise SimulationError(self._failure)
        if self._instance is None:
            if self.plan.ahead.names:
                _first_outputs(self.plan, t)
            self._instance, self._origin = self.plan.instance(t), t
        if self._retuned and not self._last:
            self._instance.tune(dict(self.plan.parameters))
            self._retuned = False
        return self._number

    def read(self, inputs: Port, values: list[float], outputs: Port) -> list[float]:
        if not self._last:
            self._instance.set(inputs, values)
        if not self._steps and inputs == self.plan.inputs:  # as soon as all are known
            self._instance.finish_initializing()
        return list(self._instance.get(outputs))

    def advance(self, values: list[float]) -> list[float]:
        """The outputs `ahead` at the next tick, and then as they were at the first."""
        plan, instance = self.plan, self._instance
        if self._last:
            self._failure = self._last
            return self._first * 2
        instance.set(plan.inputs, values)
        if not self._steps:
            instance.finish_initializing()
            self._first = instance.get(plan.ahead)
        self._steps += 1
        end = self._origin + self._steps * plan.clock.period
        try:
            if (ended := instance.step(plan.clock.period, end)) is not None:
                self._last = (
                    f"{plan.label}: {plan.archive.path.name} ends its simulation at "
                    f"t = {ended:.12g} s. Simulate no further than that."
                )
                if end - ended > 1e-6 * plan.clock.period:
                    raise SimulationError(self._last)
            return [*instance.get(plan.ahead), *self._first]
        except SimulationError as error:
            self._failure = str(error)
            return self._first * 2

    def take_over(self, old: Any) -> None:
        """Go on with the instance of a block that a `Simulation` has changed."""
        if not isinstance(old, Owner) or old._instance is None:
            return
        plan, archive = self.plan, self.plan.archive
        before, now = (archive.starts | dict(each.parameters) for each in (old.plan, plan))
        changes = {name: value for name, value in now.items() if before[name] != value}
        fixed = [name for name in changes if not archive.variables[name].tunable]
        same = archive.token == old.plan.archive.token
        if (
            fixed
            or not same
            or replace(old.plan, archive=archive, parameters=plan.parameters) != plan
        ):
            raise SimulationError(
                f"{plan.label} is running, so only its tunable parameters and unwired inputs can "
                f"change{f', and not {fixed[0]!r}' if fixed else ''}. Begin a new Simulation."
            )
        given = dict(old.plan.parameters) | changes
        self.plan = replace(plan, parameters=tuple(given.items()))
        vars(self).update(vars(old), plan=self.plan, _number=self._number, _retuned=True)

    def end_run(self) -> None:
        if self._instance:
            self._instance.close()

    def __getstate__(self) -> dict[str, Any]:
        held = self._instance
        return vars(self) | {"_instance": held and (held.saved(), held.time, held.parameters)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Owner.__init__(self, state["plan"])
        vars(self).update(state, _number=self._number)
        if self._instance:
            saved, time, parameters = self._instance
            as_saved = replace(self.plan, parameters=tuple(parameters.items()))
            self._instance = as_saved.instance(self._origin)
            self._instance.restore(saved, time)


@dataclass
class Reader(_Stepper):
    """(owner, inputs) → outputs."""

    inputs: Port
    outputs: Port

    def step(self, t: float, arguments: Array) -> list[float]:
        owner, *values = arguments.tolist()
        return _owners[owner].read(self.inputs, values, self.outputs)


class Advancer(_Stepper):
    """(owner, inputs, a wire from each reader) → what `Owner.advance` gives, and then 1."""

    def step(self, t: float, arguments: Array) -> list[float]:
        owner, *values = arguments.tolist()
        return [*_owners[owner].advance(values), 1.0]
