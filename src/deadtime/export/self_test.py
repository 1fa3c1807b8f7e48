"""Vectors from `simulate`, and the C file that checks a controller against them on its target."""

import math
from string import Template
from typing import Any, NamedTuple

import numpy as np

from deadtime.arrays import Array
from deadtime.engine import Run, simulate
from deadtime.errors import DeadtimeError, DiagramError
from deadtime.export.controller import SampledController
from deadtime.export.notation import indented, literal, quoted
from deadtime.export.sources import MARK
from deadtime.model import Diagram, Series
from deadtime.model import primitives as p

_MOST_ROWS = 1000  # in the file; a longer test holds each row's inputs for several ticks
_MOST_TICKS = 1_000_000
_FEWEST_TICKS = 200
_LEVELS = 16  # of each synthetic input

_TEST = """\
$mark
 *
 * Runs $ctl.c on $ticks ticks of $origin, and compares it with deadtime's simulation.
 * On a host:  cc -std=c99 $ctl.c ${ctl}_test.c -lm && ./a.out
 * On a target with a main of its own, define ${CTL}_TEST_NO_MAIN and call ${ctl}_self_test.
 */
#include "$ctl.h"

#include <math.h>

/* Gives the number of outputs that were wrong, and each output's largest error in worst[]. */
long ${ctl}_self_test(double worst[]);

/* Each row has the inputs for $stride tick(s), and then the outputs at the last of them. */
static const $real rows[$count][${CTL}_INPUTS + ${CTL}_OUTPUTS] = {
$rows
};
static const double allowed[${CTL}_OUTPUTS] = {$allowed};

long ${ctl}_self_test(double worst[])
{
    static ${ctl}_state state;
    long wrong = 0;
    ${ctl}_init(&state);
    for (int row = 0; row < $count; row++) {
        $real outputs[${CTL}_OUTPUTS];
        for (int tick = 0; tick < $stride; tick++) {
            ${ctl}_step(&state, rows[row], outputs);
        }
        for (int k = 0; k < ${CTL}_OUTPUTS; k++) {
            const double error = fabs((double)outputs[k] - (double)rows[row][${CTL}_INPUTS + k]);
            if (row == 0 || error > worst[k]) {
                worst[k] = error;
            }
            wrong += !(error <= allowed[k]);
        }
    }
    return wrong;
}

#ifndef ${CTL}_TEST_NO_MAIN
#include <stdio.h>

#if defined(__GNUC__) && defined(__ELF__)
__attribute__((weak)) /* it gives way to the main of a program that is built from every file here */
#endif
int main(void)
{
    static const char *const names[${CTL}_OUTPUTS] = {$names};
    double worst[${CTL}_OUTPUTS];
    const long wrong = ${ctl}_self_test(worst);
    for (int k = 0; k < ${CTL}_OUTPUTS; k++) {
        printf("%s: largest error %.3g, allowed %.3g\\n", names[k], worst[k], allowed[k]);
    }
    puts(wrong ? "FAILED" : "passed");
    return wrong != 0;
}
#endif
"""


class Vectors(NamedTuple):
    """A row for each tick. The inputs change once in `stride` ticks."""

    inputs: Array
    outputs: Array
    stride: int
    synthetic: bool

    @property
    def ranges(self) -> Array:
        """Of each output, or 0 if only rounding moves it."""
        ranges = np.ptp(self.outputs, axis=0)
        return ranges * (ranges > 1e-13 * abs(self.outputs).max(0))


def vectors(controller: SampledController, run: Run | None) -> Vectors:
    """The controller alone, on a run's signals or else on synthetic steps about its start."""

    def tested(inputs: Array) -> Vectors:
        stride = math.ceil(len(inputs) / _MOST_ROWS)
        held = inputs[::stride].repeat(stride, axis=0)
        return Vectors(held, simulated(controller, held), stride, run is None)

    if run is not None:
        return tested(_recorded(controller, run))
    # Steps to both sides try the most, but may leave a function's domain or cross two limits.
    count = len(controller.equations.inputs)
    for low, columns in ((-1.0, count), (0.5, count), (0.5, 1)):
        levels = np.random.default_rng(0).uniform(low, 1.0, (_LEVELS, columns))
        try:
            return tested(_synthetic(controller, np.broadcast_to(levels, (_LEVELS, count))))
        except DeadtimeError as error:
            problem = error
    raise DiagramError(
        "The controller does not run on the self-test's synthetic steps. Give at= to centre them, "
        f"or test=, a run of simulate that holds its inputs. {problem}"
    )


def simulated(controller: SampledController, inputs: Array) -> Array:
    """The outputs at each tick, under inputs that are held between ticks."""
    count, period = inputs.shape[1], controller.equations.period
    d = Diagram("self-test", [f"u{k}" for k in range(count)])
    d["y"] = controller(*(d[name] for name in d.inputs))
    t = np.arange(len(inputs)) * period
    series: Any = {name: Series(t, u, "hold") for name, u in zip(d.inputs, inputs.T, strict=True)}
    return simulate(d, t + period / 2, series, ["y"])["y"].reshape(len(t), -1)


def _recorded(controller: SampledController, run: Run) -> Array:
    if not isinstance(run, Run):
        raise DiagramError(f"test is {run!r:.60}. Give a run of simulate, as simulate(d, t, ...).")
    _, period, names, _, _ = controller.equations
    count = min(int((run.t[-1] - run.t[0]) / period + 1e-6) + 1, _MOST_TICKS)
    t = run.t[0] + period * np.arange(count)
    return np.reshape([np.interp(t, run.t, run[name]) for name in names], (len(names), count)).T


def _synthetic(controller: SampledController, levels: Array) -> Array:
    """Long enough for a step to get through the delays and the slowest clock."""
    system, period, starts, _, _ = controller.equations
    primitives = [channel.primitive for channel in system.channels]
    waits = [each.time for each in primitives if isinstance(each, p.Delay)]
    waits += [max(vars(each).get("clock", [0.0])) for each in primitives]
    count = int(np.clip(4 * max(waits, default=0) / period, _FEWEST_TICKS, _MOST_TICKS))
    return levels[np.arange(count) * _LEVELS // count] + [*starts.values()]


def test_file(prefix: str, real: str, test: Vectors, allowed: Array, names: list[str]) -> str:
    table = np.hstack([test.inputs, test.outputs])[test.stride - 1 :: test.stride].tolist()
    rows = [f"{{{', '.join(literal(value, real) for value in row)}}}," for row in table]
    stills = ["" if moves else " (which this test never moves)" for moves in test.ranges]
    return Template(_TEST).substitute(
        mark=MARK,
        ctl=prefix,
        CTL=prefix.upper(),
        real=real,
        count=len(rows),
        stride=test.stride,
        ticks=len(test.inputs),
        origin="synthetic steps" if test.synthetic else "a simulated run",
        rows=indented(rows),
        allowed=", ".join(f"{value:.3g}" for value in allowed),
        names=", ".join(quoted(name + still) for name, still in zip(names, stills, strict=True)),
    )
