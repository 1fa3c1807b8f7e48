"""System c+ff's controller as exported C: in the loop, with failing sensors, and timed.

    python benchmarks/exported_predictor.py [loop] [faults] [speed] [--seeds 1 2 3]

All data are synthetic: fresh draws of Cases 1-3, scored after the 60 s warm-up.
"""

import argparse
import ctypes
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from adaptive import FAILED, rms, sensor_faults, span

from deadtime import Series, simulate
from deadtime.diagrams import system_c_ff
from deadtime.export import generate_c
from deadtime.export.native import build
from deadtime.predictors import load_predictor
from deadtime.scenarios.cases import CASES, case
from deadtime.tables import table

SCHEMES = {"adaptive": "ridge-loop", "loop": "ridge-loop", "paper": "physics-cnn-lstm"}
READ = ["r", "y", "n", "d_i", "d_h", "n_h"]
PERIODS = 1.0, 0.1  # s: the predictor's sample time, and the inverse's lag
FLAGS = "-O2", "-O3 -march=native"
ROUNDS = 9
TIMED = """
#include "ctl.h"
double run(long ticks, const double *inputs)
{
    ctl_state state;
    double u, total = 0;
    ctl_init(&state);
    for (long k = 0; k < ticks; k++) {
        ctl_step(&state, inputs + k * CTL_INPUTS, &u);
        total += u;
    }
    return total;
}
"""


def exported(scheme, period=None):
    diagram = system_c_ff.build(scheme, recorded=True)
    return generate_c(diagram, "ctl", ["u"], inputs=READ, period=period)


def run(diagram, record, inlet=None, measured=None):
    """The readings are held about each tick, so that a failure stays in its own."""
    t, truth = record.t, on_grid(record.target)
    inputs = {"d_h": Series(t, truth)}
    inputs["d_i"] = Series(t - 0.5, record.inlet if inlet is None else inlet, "hold")
    if measured is not None:
        inputs["n_h"] = Series(t - 0.5, on_grid(measured) - truth, "hold")
    return simulate(diagram, np.arange(0, t[-1], 0.25), inputs)


def on_grid(x):
    """Such numbers add exactly, so that a frozen d_h + n_h stands quite still."""
    return np.round(x * 2**40) / 2**40


def at_ticks(result):
    return np.column_stack([result[name][::4] for name in READ])


def loop(seeds):
    records = [[case(number, seed) for seed in seeds] for number in CASES]

    def scores(diagram):
        return np.array([[rms(run(diagram, x)["y"]) for x in draws] for draws in records])

    pid, rows = scores(system_c_ff.build("none", recorded=True)), []
    for scheme in SCHEMES:
        continuous = scores(system_c_ff.build(scheme, recorded=True))
        rows.append([scheme, "continuous", *(span(x, 1) for x in pid / continuous), ""])
        for period in PERIODS:
            code = exported(scheme, period)
            in_c = scores(code.loop(code.compiled()))
            gap = abs(in_c / scores(code.loop()) - 1).max()
            rows.append(
                [scheme, f"C, {period:g} s", *(span(x, 1) for x in pid / in_c), f"{gap:.0e}"]
            )
    header = ["Scheme", "Controller", *(f"Case {n}" for n in CASES), "RMS against sampled"]
    return "The PID's outlet RMS over the scheme's\n" + table(header, rows, text_columns=2)


def faults(seeds):
    """NaN cannot be simulated, so it is replayed in place of each failed reading."""
    rows = []
    for scheme in SCHEMES:
        code, worst = exported(scheme), {}
        compiled = code.compiled()
        for record in (case(*each) for each in product(CASES, seeds[:1])):
            for (kind, _), readings in sensor_faults(record).items():
                ours = run(code.loop(compiled), record, **readings)
                y = run(code.loop(), record, **readings)["y"]
                worst.setdefault(kind, []).append(abs(ours["y"] - y).max() / np.ptp(y))
                if kind == "lost":
                    failed = at_ticks(ours)
                    nans = np.where(abs(failed) > FAILED / 2, np.nan, failed)
                    u, same = (compiled.instance().run(x) for x in (failed, nans))
                    worst.setdefault("NaN", []).append(abs(u - same).max() / np.ptp(u))
        rows.append([f"{np.max(x):.0e}" for x in worst.values()])
    found = table(["Fault", *SCHEMES], list(zip(worst, *rows, strict=True)))
    return f"The largest difference from the sampled diagram, over its range\n{found}"


def speed(seeds):
    """At 1 s, every step runs the predictor. Each contender's least CPU time counts."""
    record, rows = case(2, seeds[0]), []
    for scheme, name in SCHEMES.items():
        code, predictor = exported(scheme), load_predictor(name)
        inputs = at_ticks(run(code.loop(), record))
        readings = predictor.readings(record)[: len(inputs)].tolist()
        jobs = [lambda p=predictor, x=readings: [*map(p.stream().step, x)]]
        for flags in FLAGS:
            with tempfile.TemporaryDirectory() as folder:
                library = build(code.files | {"timed.c": TIMED}, Path(folder), *flags.split())
                timed = ctypes.CDLL(str(library)).run
            jobs.append(lambda f=timed, x=inputs: f(ctypes.c_long(len(x)), x.ctypes))
        times = np.min([[seconds(job) for job in jobs] for _ in range(ROUNDS)], axis=0)
        python, *in_c = 1e6 * times / len(inputs)
        rows.append([scheme, f"{python:.1f}", *(f"{x:.2f} ({python / x:.1f}x)" for x in in_c)])
    header = ["Scheme", "Python, the predictor alone", *(f"C, -std=c99 {x}" for x in FLAGS)]
    return "Microseconds for one step\n" + table(header, rows)


def seconds(job):
    start = time.process_time()
    job()
    return time.process_time() - start


if __name__ == "__main__":
    parts = {"loop": loop, "faults": faults, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1701, 1702, 1703])
    options = parser.parse_args()
    for name in options.parts or parts:
        print(parts[name](options.seeds), end="\n\n", flush=True)
