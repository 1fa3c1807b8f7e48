"""Saying why the kernel gave up."""

from typing import Any

from deadtime.engine import layout
from deadtime.engine.callbacks import Callbacks
from deadtime.engine.image import Image
from deadtime.engine.sliding import TAG, can_slide
from deadtime.errors import DivergenceError, SimulationError
from deadtime.model.primitives import Require

_SAME_INSTANT = 1e-6  # within a step from −1 to 1


class Chatter(SimulationError):
    """A switch goes back and forth without end, at a threshold along which it may yet slide."""

    variable: int
    """The switch's output."""


class Exhausted(SimulationError):
    """A trial has used up the steps that it was given."""


def failure(status: int, run: Any, image: Image, callbacks: Callbacks | None) -> BaseException:
    program, culprit = image.program, int(run["culprit"])
    node = program.nodes[culprit]
    owner, when = node.owner.replace(TAG, ""), f"t = {program.origin + run['t']:.12g} s"
    if status == layout.PYTHON_FAILED and callbacks is not None:
        return callbacks.error or KeyboardInterrupt()
    if status == layout.REQUIREMENT_BROKEN and isinstance(node.switch, Require):
        return SimulationError(f"{owner}: at {when} {node.switch.message}")
    if status == layout.OVERFLOWED:
        return DivergenceError(
            f"The run overflows: {owner} passes {layout.OVERFLOW:g} at {when}. The diagram is "
            "unstable; check the feedback's sign and gains with margins() or poles()."
        )
    if status == layout.NOT_A_NUMBER:
        cause = callbacks.outside_domain if callbacks else None
        error = SimulationError(
            f"{owner} overflows or is not a number at {when}{f' ({cause})' if cause else ''}. "
            "Check for a division by zero, or for an input outside a function's domain."
        )
        error.__cause__ = cause
        return error
    loop = _loop_with(culprit, image)
    lost = (
        f"{loop} has no solution at {when}, or none that goes on from the one before. Check its "
        "signs and gains, or put a lag or a delay in it."
    )
    if status == layout.CHATTERING or (node.switch and not isinstance(node.switch, Require)):
        chatters = (
            f"{owner} chatters at {when}: it switches back and forth without end, and cannot slide "
            "along its threshold. Give it hysteresis, or put a delay or a sampler in its loop."
        )
        return _chatter(lost if loop else chatters, run, image)
    if loop:
        return SimulationError(lost)
    return SimulationError(
        f"At {when}, {owner} needs steps of about {run['h']:.2g} s, and the run would take more "
        f"than {layout.MAX_STEPS:.0e} of them. Look there for a signal that escapes to infinity, a "
        "function that jumps inside a loop or is random, or a very fast oscillation."
    )


def _loop_with(number: int, image: Image) -> str | None:
    """The algebraic loop that the node is on, as messages name it."""
    for first in map(image.program.nodes.__getitem__, image.program.implicit):
        if number in image.lists["instant"][first.cursor : first.cursor + first.b]:
            return first.owner
    return None


def _chatter(message: str, run: Any, image: Image) -> SimulationError:
    records = image.nodes
    variables = {number: variable for variable, number in image.program.numbers_of.items()}
    soonest = min(records["event"][run["culprit"]] + _SAME_INSTANT, 1)
    for number in image.lists["guarded"]:
        node = image.program.nodes[number]
        if records["event"][number] <= soonest and can_slide(node.switch, node.owner):
            error = Chatter(message)
            error.variable = variables[number]
            return error
    return SimulationError(message)
