"""Our blocks and diagrams in bdsim."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from deadtime.bridges.optional import bdsim_name, new_bdsim_diagram, quietly
from deadtime.bridges.parts import Part, split
from deadtime.checks import as_number, require
from deadtime.engine import (
    TOLERANCES,
    Results,
    Run,
    check_size,
    checked_start,
    checked_times,
    output_names,
    steady_values,
)
from deadtime.errors import DiagramError, SimulationError
from deadtime.model import Block, Constant, Diagram, Gain, Sum, compile_diagram

_MOST_INPUTS_TRIED = 64
_MARGIN = 1e-9  # the run goes on by this share, so that a jump at its last time is seen
_ROUNDING = 1e-14  # of the largest steady value
_NEGLIGIBLE = 1e-20  # keeps the absolute tolerance above 0 in a run from rest
_FEWEST_STEPS = 100  # so that a quiet start does not stride over what follows
_SAFETY = 0.02  # of the tolerance: errors add up over steps, and grow where signals cancel


def bdsim_block(
    bd: Any,
    block: Block,
    inputs: int | Sequence[int] | None = None,
    keywords: Sequence[str] = (),
    name: str | None = None,
) -> Any:
    """Add one of our blocks to the bdsim diagram `bd`, and return it for wiring.

    Parameters
    ----------
    bd
        A `bdsim.BlockDiagram`.
    block
        Any block. For a whole diagram, give a `Subsystem`.
    inputs
        The number of positional inputs, or each one's width. By default the fewest that the block
        takes, so `inputs=2` makes a PID take setpoint and measurement.
    keywords
        The named inputs to add as the last ports, such as ["feedforward"].
    name
        Its name in `bd`. By default the block's own name, or its type.

    Returns
    -------
    bdsim.Block
        It evaluates the block's own equations, delays and clocks included.

    Examples
    --------
    >>> import bdsim
    >>> from deadtime.blocks import PID
    >>> from deadtime.bridges import bdsim_block
    >>> sim = bdsim.BDSim(sysargs=False, quiet=True, toolboxes=False, graphics=False)
    >>> pid = bdsim_block(sim.blockdiagram(), PID(kp=20, ki=6), inputs=2)
    >>> pid.name, pid.nin
    ('pid', 2)
    """
    if not isinstance(bd, require("bdsim").BlockDiagram) or not isinstance(block, Block):
        raise DiagramError(
            f"bdsim_block got a {type(bd).__name__} and a {type(block).__name__}. Give a bdsim "
            "diagram and then a block; for a Diagram, give Subsystem(diagram, outputs)."
        )
    from deadtime.bridges.wrapper import Deadtime

    named = (keywords,) if isinstance(keywords, str) else tuple(keywords)
    if inputs is None:
        part = _with_fewest_inputs(block, named)
    elif isinstance(inputs, Integral | list | tuple):
        part = _alone(block, [1] * inputs if isinstance(inputs, Integral) else inputs, named)
    else:
        raise block.refuse(f"inputs is {inputs!r:.40}. Give a count, or a list of widths.")
    name = name or _unused(bd, block.name or type(block).__name__.lower())
    return Deadtime(part.system, part.ports, part.source, name=name, bd=bd)


def _alone(block: Block, widths: Any, keywords: tuple[str, ...]) -> Part:
    names = [*(f"u{k}" for k in range(len(widths))), *keywords]
    ports = list(zip(names, [*widths, *[1] * len(keywords)], strict=True))
    source = partial(Part.call, block, keywords) if keywords else block
    diagram = Diagram(inputs=dict(ports))
    diagram["y"] = source(*(diagram[name] for name in names))
    system = compile_diagram(diagram)
    y = system.signals["y"]
    buses = [y[k : k + 1] for k in range(len(y))] if len(block.output_names) > 1 else [y]
    signals = {f"y{k}": bus for k, bus in enumerate(buses)}
    return Part(block.label, replace(system, signals=signals), ports, source, block)


def _with_fewest_inputs(block: Block, keywords: tuple[str, ...]) -> Part:
    fewest, most = block.arity
    if inner := getattr(block, "diagram", None):
        return _alone(block, list(inner.inputs.values()), keywords)
    if fewest == 0 < most:
        raise block.refuse("it takes any number of inputs. Say how many: inputs=1.")
    refusals = []
    for count in range(fewest, int(min(most, _MOST_INPUTS_TRIED)) + 1):
        try:
            return _alone(block, [1] * count, keywords)
        except DiagramError as error:
            refusals.append(error)
    raise refusals[0]


def _unused(bd: Any, stem: str) -> str:
    name = stem = bdsim_name(stem)
    count = 0
    while name in bd.blocknames:
        name = f"{stem}.{(count := count + 1)}"
    return name


def to_bdsim(
    diagram: Diagram,
    inputs: Mapping[str, Any] | None = None,
    outputs: Iterable[str] | None = None,
    *,
    start: str = "rest",
    start_time: float = 0.0,
) -> Any:
    """The diagram and its inputs as a compiled bdsim diagram, block for block.

    Parameters
    ----------
    diagram, inputs, outputs, start, start_time
        As for `simulate`.

    Returns
    -------
    bdsim.BlockDiagram
        Run it with `bd.runtime.run(bd, T)`: the columns of its `y` are the `outputs`, in order,
        and its times count from `start_time`.

    Examples
    --------
    >>> from deadtime.bridges import to_bdsim
    >>> from deadtime.diagrams import system_a
    >>> bd = to_bdsim(system_a.build(), {"r": 1}, ["y", "u"])
    >>> bd.runtime.run(bd, T=2).ynames
    ['y', 'u']
    """
    origin = as_number(start_time)
    if not math.isfinite(origin):
        raise SimulationError(f"start_time is {start_time!r}. Give a time in seconds.")
    checked_start(np.array([origin]), origin, start, TOLERANCES[0], math.inf)
    return _export(diagram, inputs, outputs, start, origin)[0]


def _export(
    diagram: Diagram, inputs: Any, outputs: Iterable[str] | None, start: str, origin: float
) -> tuple[Any, dict[str, int], float]:
    """The bdsim diagram, each output's width, and the size of the largest steady value."""
    bd = new_bdsim_diagram()
    from deadtime.bridges.wrapper import Deadtime, Recorder

    system, parts, homes = split(diagram, {} if inputs is None else inputs)
    bd.name = diagram.name
    watched = replace(system, signals={name: system.signals[name] for name in diagram.signals})
    widths = {name: len(watched.signal(name)) for name in output_names(outputs, diagram.signals)}
    steady = steady_values(system, origin) if start == "steady" else None
    made = []
    plugs: dict[str, Any] = {}
    for part in parts:
        name = _unused(bd, part.name)
        if native := _native(bd, part.block):
            made.append(native(name=name))
        elif steady is None:
            source = None if origin else part.source
            made.append(Deadtime(part.system, part.ports, source, origin, name=name, bd=bd))
        else:
            resting = part.system.started(steady)
            made.append(Deadtime(resting, part.ports, None, origin, name=name, bd=bd))
        plugs |= {signal: made[-1][k] for k, signal in enumerate(part.system.signals)}
    for part, block in zip(parts, made, strict=True):
        for k, (signal, _) in enumerate(part.ports):
            bd.connect(plugs[signal], block[k])
    if widths:
        recorder = Recorder(list(widths), name=_unused(bd, "outputs"), bd=bd)
        for k, signal in enumerate(widths):
            bd.connect(plugs[homes[signal]], recorder[k])
    bd.check = False  # a ratio may be 0/0 until the run has set its first values
    with quietly(), np.errstate(all="ignore"):
        bd.compile()
    return bd, widths, 0.0 if steady is None else float(np.abs(steady[1:]).max(initial=0))


def _native(bd: Any, block: Block | None) -> Callable[..., Any] | None:
    match block:
        case Sum():
            return partial(bd.SUM, block.signs)
        case Gain():
            return partial(bd.GAIN, block.gain)
        case Constant():
            return partial(bd.CONSTANT, block.value)
    return None


def simulate_in_bdsim(
    diagram: Diagram,
    t: ArrayLike,
    inputs: Mapping[str, Any] | None = None,
    outputs: Iterable[str] | None = None,
    *,
    start: str = "rest",
    start_time: float | None = None,
    tolerance: float = 1e-6,
    max_step: float = math.inf,
) -> Run:
    """`simulate`, done by bdsim and its Runge-Kutta solver: a second opinion, and far slower.

    A terminal shows a long run's progress.

    Parameters
    ----------
    diagram, t, inputs, outputs, start, start_time, max_step
        As for `simulate`.
    tolerance
        A share of each state's variation so far.

    Returns
    -------
    Run
        The signals at the times `t`.

    Examples
    --------
    >>> from deadtime import Diagram
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.bridges import simulate_in_bdsim
    >>> d = Diagram(inputs=["u"])
    >>> d["y"] = FOPDT(gain=1, lag=2, delay=3)(d["u"])
    >>> simulate_in_bdsim(d, [3, 5], {"u": 1})["y"].round(4).tolist()
    [0.0, 0.6321]
    """
    times = checked_times(t)
    begin = checked_start(times, start_time, start, tolerance, max_step)
    bd, widths, level = _export(diagram, inputs, outputs, start, begin)
    check_size(len(times) * sum(widths.values()), "Ask for fewer times or outputs=.")
    elapsed = times - begin
    end = elapsed[-1] + _MARGIN * (elapsed[-1] + abs(begin) or 1.0)
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    bar = tqdm(total=end, desc="bdsim", bar_format=layout, delay=2, leave=False, disable=None)
    settings = {
        "t_eval": np.unique(elapsed),
        "rtol": max(tolerance * _SAFETY, 10 * _ROUNDING),
        "atol": _ROUNDING * level + _NEGLIGIBLE,
        "scaled": True,
        "report": lambda now: bar.update(now - bar.n),
    }
    try:
        with bar, quietly(), np.errstate(all="ignore"):
            longest = min(max_step, end / _FEWEST_STEPS)
            out = bd.runtime.run(bd, end, max_step=longest, solver_args=settings, check=False)
    except require("bdsim").exceptions.IntegrationFailureError as error:
        raise SimulationError(
            f"bdsim cannot go on: {error.message} Look there for a signal that escapes to infinity "
            "or an input outside a function's domain."
        ) from None
    rows = np.searchsorted(out.t, elapsed).clip(max=len(out.t) - 1)
    values = np.array(out.y[rows].T, dtype=float) if widths else np.empty((0, len(times)))
    if not np.isfinite(values).all():
        when = times[np.isfinite(values).all(axis=0).argmin()]
        raise SimulationError(
            f"A signal overflows or is not a number at t = {when:g} s. Check for a division by "
            "zero, or for an input outside a function's domain."
        )
    steps = next((b.handler.steps for b in bd.blocklist if hasattr(b, "handler")), 0)
    results = Results(values, None, steps)
    return Run(diagram.name, times, widths, results, (begin, float(times[-1])))
