"""A `Sampled` block's update as primitives, traced as a `Function` is."""

from collections import deque
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

import numpy as np

from deadtime.blocks import Sampled
from deadtime.export.rewriting import refusal
from deadtime.model import Bus, ConditionalStepper, Netlist, Varied, lower_function
from deadtime.model.primitives import Previous, PythonFunction, PythonStepper, Sample

_TRIAL = 0.61  # an unremarkable input


def is_update(stepper: Any) -> bool:
    while isinstance(stepper, ConditionalStepper):
        stepper = stepper.stepper
    return isinstance(getattr(stepper, "block", None), Sampled)


def traced_update(net: Netlist, primitive: PythonStepper, inputs: Bus) -> Bus:
    """Each number of the state becomes a `Previous`, and each output a `Sample`."""
    first: Any = primitive.make()
    try:
        initial = [float(number) for number in _numbers(first.state)]
    except TypeError as error:
        raise refusal(
            net.owner,
            f"its state holds {error}. Give numbers, in tuples, lists, dicts or float arrays.",
        ) from None
    count, clock = len(initial), primitive.clock

    def update(*values: Any, **varied: Any) -> list[Any]:
        stepper: Any = primitive.make()
        stepper.state = _filled(first.state, iter(values))
        if varied:
            stepper.parameters |= varied
        outputs = stepper.step(0.0, np.array(values[count:], dtype=object))
        return [*_numbers(stepper.state), *_numbers(outputs)]

    if not _repeats(update, [*initial, *[_TRIAL] * len(inputs)]):
        raise refusal(
            net.owner, "two equal calls of its update differ. Keep all that it remembers in state=."
        )
    state = tuple(net.placeholder() for _ in initial)
    varied = {k: v for k, v in getattr(first, "parameters", {}).items() if type(v) is Varied}
    wires = lower_function(net, update, state + inputs, count + len(primitive.initial), varied)
    source = net.source_of(next(iter(wires[0].terms), 0))
    if isinstance(getattr(source, "primitive", None), PythonFunction):
        raise refusal(
            net.owner,
            "its update is no formula. Write it with arithmetic, comparisons and NumPy's math "
            "functions alone, on a state that keeps its shape.",
        )
    for placeholder, value, following in zip(state, initial, wires, strict=False):
        net.bind(placeholder, net.channel(Previous(clock, value), following))
    outputs = zip(primitive.initial, wires[count:], strict=True)
    return tuple(net.channel(Sample(clock, value), wire) for value, wire in outputs)


def _repeats(update: Callable[..., Any], values: list[float]) -> bool:
    """Asked with real numbers, before a stand-in could get into a variable outside the state."""
    try:
        with np.errstate(all="ignore"):
            first, second = (np.array(update(*values), dtype=float) for _ in range(2))
    except Exception:  # outside its domain, or a fault that tracing reports
        return True
    return np.array_equal(first, second, equal_nan=True)


def _numbers(state: Any) -> Iterator[Any]:
    match state:
        case None:
            pass
        case Real() | np.bool():
            yield state
        case dict():
            yield from _numbers([state[key] for key in sorted(state, key=repr)])
        case np.ndarray() if state.dtype in (float, object):
            yield from state.flat
        case list() | tuple() | deque():
            for part in state:
                yield from _numbers(part)
        case _:
            raise TypeError(f"{state!r:.60}")


def _filled(shape: Any, numbers: Iterator[Any]) -> Any:
    """A state like `shape`, made of the next numbers."""
    match shape:
        case None:
            return None
        case dict():
            return shape | {key: _filled(shape[key], numbers) for key in sorted(shape, key=repr)}
        case np.ndarray():
            return np.array([next(numbers) for _ in shape.flat]).reshape(shape.shape)
        case deque():
            return deque(_filled(list(shape), numbers), shape.maxlen)
        case list() | tuple():
            parts = [_filled(part, numbers) for part in shape]
            return getattr(shape, "_make", type(shape))(parts)
    return next(numbers)
