"""Running a sampled Python block on its whole record at once, where no loop prevents that."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.engine.layout import TIME_RESOLUTION
from deadtime.errors import SimulationError
from deadtime.model import Channel, System
from deadtime.model.primitives import Pieces, PythonStepper, Waveform

_MOST_TICKS = 50_000_000


def run_batches(
    system: System,
    span: tuple[float, float],
    solve: Callable[[System, Array], Array],
) -> System:
    """The system with each such block replaced by a table of its outputs.

    `solve(part, times)` runs what is upstream of the block, and gives a row for each of its wires.
    """
    pending = [c for c in system.channels if type(c.primitive) is PythonStepper]
    declined: set[int] = set()
    while True:
        stepped = {variable for channel in pending for variable in channel.outputs}
        ready = [
            channel
            for channel in pending
            if channel.outputs[0] not in declined
            and stepped.isdisjoint(system.upstream(channel.arguments))
        ]
        if not ready:
            return system
        for channel in ready:
            tables = _tables(system, channel, span, solve)
            if tables is None:
                declined.add(channel.outputs[0])
                continue
            pending = [other for other in pending if other is not channel]
            others = [other for other in system.channels if other is not channel]
            system = replace(system, channels=tables + others)


def _tables(
    system: System,
    channel: Channel,
    span: tuple[float, float],
    solve: Callable[[System, Array], Array],
) -> list[Channel] | None:
    assert isinstance(channel.primitive, PythonStepper)
    (start, end), clock = span, channel.primitive.clock
    rounding = TIME_RESOLUTION * (end - start) + 2 * math.ulp(end)
    count = (end - clock.offset + rounding) // clock.period + 1
    first = clock.first_tick(start)
    if not 0 < count - first <= _MOST_TICKS or not hasattr(channel.primitive.make(), "batch"):
        return None
    ticks = (clock.offset + clock.period * np.arange(first, int(count))).clip(start)
    inputs = solve(system.only({"inputs": channel.arguments}), ticks).T
    stepper: Any = channel.primitive.make()
    outputs = np.asarray(stepper.batch(ticks, inputs), dtype=float).reshape(len(ticks), -1)
    wrong = np.flatnonzero(~np.isfinite(outputs).all(axis=1))
    if wrong.size or outputs.shape[1] != len(channel.outputs):
        k = wrong[0] if wrong.size else 0
        raise SimulationError(
            f"{channel.owner} gives {outputs[k]} at t = {ticks[k]:g} s. It must give "
            f"{len(channel.outputs)} finite number(s)."
        )
    return [
        Channel(Waveform(partial(_held, before, ticks, column)), (), (variable,), channel.owner)
        for variable, before, column in zip(
            channel.outputs, channel.primitive.initial, outputs.T, strict=True
        )
    ]


def _held(before: float, ticks: Array, values: Array, start: float, end: float) -> Pieces:
    return Pieces(before, ticks, values)
