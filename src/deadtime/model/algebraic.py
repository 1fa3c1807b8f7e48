"""Putting channels in order, and opening the loops in which they reach each other at once."""

from collections.abc import Callable, Sequence

import numpy as np

from deadtime.checks import listing
from deadtime.errors import DiagramError
from deadtime.graph import components, dependencies_first, is_loop
from deadtime.model.primitives import Implicit, PythonStepper, Sample, Tap
from deadtime.model.system import Channel
from deadtime.model.wire import Bus, Wire, combine, substitute

_SINGULAR = 1e-12
_MOST_UNKNOWNS = 30  # the engine's limit for Newton's method


def solve_linear_loop(
    variables: Sequence[int], wires: Sequence[Wire], signals: dict[str, Bus]
) -> list[Wire]:
    """Each variable equals its wire. Gives wires for them that name none of them."""
    gain = np.array([[wire.terms.get(v, 0.0) for v in variables] for wire in wires])
    if np.abs(np.linalg.eigvals(gain) - 1).min() < _SINGULAR:
        raise DiagramError(
            f"The algebraic loop through {_signals_on(variables, signals)} has a gain of 1, so it "
            "has no single solution. Check its signs, or put a lag or a delay in it."
        )
    opened = dict.fromkeys(variables, Wire({}))
    outside = [substitute(wire, opened) for wire in wires]
    inverse = np.linalg.inv(np.eye(len(variables)) - gain).tolist()
    return [combine(zip(row, outside, strict=True)) for row in inverse]


def in_order(
    channels: list[Channel], signals: dict[str, Bus], new_variable: Callable[[], int]
) -> list[Channel]:
    """Each channel after those that reach it at once. A nonlinear loop gets `Implicit` ones."""
    producer = {variable: k for k, channel in enumerate(channels) for variable in channel.outputs}
    graph = {
        k: [
            producer[variable]
            for wire in channel.arguments[channel.primitive.instant]
            for variable in wire.terms
            if variable in producer
        ]
        for k, channel in enumerate(channels)
    }
    if all(need < k for k, needs in graph.items() for need in needs):
        return channels
    ordered = []
    for loop in components(graph):
        members = [channels[k] for k in loop]
        kinds = {type(channel.primitive) for channel in members}
        if not is_loop(loop, graph) or kinds == {Tap}:
            ordered += members
        elif kinds == {Sample} and len({vars(c.primitive)["clock"] for c in members}) == 1:
            # All read their inputs at the same instant, where the loop is linear.
            variables, wires = [c.outputs[0] for c in members], [c.arguments[0] for c in members]
            solved = zip(members, solve_linear_loop(variables, wires, signals), strict=True)
            ordered += [channel._replace(arguments=(wire,)) for channel, wire in solved]
        else:
            members = [channels[k] for k in dependencies_first({k: graph[k] for k in loop})]
            ordered += _opened(members, signals, new_variable)
    return ordered


def _opened(
    members: list[Channel], signals: dict[str, Bus], new_variable: Callable[[], int]
) -> list[Channel]:
    """An output that is read before it is computed becomes an unknown."""
    later = {variable for channel in members for variable in channel.outputs}
    owner = f"The algebraic loop through {_signals_on([*later], signals)}"
    unknowns: dict[int, Wire] = {}
    opened = []
    for channel in members:
        if isinstance(channel.primitive, PythonStepper):
            raise DiagramError(
                f"{owner} passes {channel.owner}, whose Python runs once at each tick and so "
                "cannot be solved for. Put a UnitDelay in the loop, or say that it has no "
                "feedthrough: give a Sampled output=, or an FMU feedthrough=False."
            )
        read = {variable for wire in channel.arguments for variable in wire.terms}
        for variable in sorted(read & later - unknowns.keys()):
            unknowns[variable] = Wire({new_variable(): 1.0})
        early = {variable: unknowns[variable] for variable in read & later}
        arguments = tuple([substitute(wire, early) for wire in channel.arguments])
        opened.append(channel._replace(arguments=arguments))
        later -= {*channel.outputs}
    if len(unknowns) > _MOST_UNKNOWNS:
        raise DiagramError(
            f"{owner} has {len(unknowns)} unknowns, and the limit is {_MOST_UNKNOWNS}. Put a lag "
            "or a delay in some of its paths."
        )
    pairs = unknowns.items()
    return [Channel(Implicit(), (Wire({v: 1.0}),), (*z.terms,), owner) for v, z in pairs] + opened


def _signals_on(variables: Sequence[int], signals: dict[str, Bus]) -> str:
    among = set(variables)
    names = [
        name
        for name, bus in signals.items()
        if any(not among.isdisjoint(wire.terms) for wire in bus)
    ]
    return f"the signals {listing(names)}" if names else "the inside of a block"
