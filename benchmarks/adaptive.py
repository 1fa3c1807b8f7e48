"""Adaptive feedforward against the PID alone, with a wrong heater and with failing sensors.

    python benchmarks/adaptive.py [heaters] [faults] [week] [--seeds 1 2 3]

All data are synthetic: fresh draws of Cases 1-3, scored after the 60 s warm-up.
"""

import argparse
from itertools import product

import numpy as np

from deadtime import Diagram, Series, simulate, transfer
from deadtime.blocks import (
    FOPDT,
    PID,
    AdaptiveFeedforward,
    CascadedTFA,
    FilteredInverse,
    Heater,
    NeuralPredictor,
    VariableDelay,
)
from deadtime.diagrams import system_c_ff
from deadtime.predictors import Record, train
from deadtime.scenarios.cases import CASES, WARM_UP, case
from deadtime.tables import table

FAILED = 9.9e37
DRIFT_PERIOD = 3600  # s
START, LENGTH, EVERY = 600, 180, 700  # s, of each fault
FORECASTERS = {"fixed": NeuralPredictor("ridge-loop", smooth=True)} | {
    name: system_c_ff.forecaster(name, FilteredInverse(Heater())) for name in system_c_ff.SCHEMES
}
TRIED = (*FORECASTERS, "adaptive")  # with faults; "fixed" is "loop" without bumpless=True


def loop(scheme, limits=None, drifts=False):
    """The paper's loop, with the true heater inlet apart from its reading."""
    d = Diagram(inputs=["r", "inlet", "measured", "truth", "gain", "delay"])
    push = 0
    if scheme == "adaptive":
        block = AdaptiveFeedforward("ridge-loop", Heater(), limits=limits)
        push = block(d["inlet"], d["measured"], outlet=d["y"], command=d["u"])
    elif scheme != "pid":
        ahead = FORECASTERS[scheme](d["inlet"], d["measured"])
        push = -FilteredInverse(Heater())(ahead)
    d["u"] = PID(kp=20, ki=6, limits=limits)(d["r"] - d["y"], feedforward=push)
    if drifts:
        heat = (
            VariableDelay(longest=6)(FOPDT(Heater.gain, Heater.lag, 0)(d["u"]), d["delay"])
            * d["gain"]
        )
    else:
        heat = Heater(name="heater")(d["u"])
    d["y"] = heat + d["truth"]
    return d


def outlet(diagram, record, **changed):
    columns = {"inlet": record.inlet, "measured": record.target, "truth": record.target} | changed
    inputs = {name: Series(record.t, values) for name, values in columns.items()}
    for name in "inlet", "measured":  # held about each tick, so that a failure stays in its own
        inputs[name] = Series(record.t - 0.5, columns[name], "hold")
    t = np.arange(0, record.t[-1], 0.25)
    return simulate(diagram, t, inputs, ["y"], start="steady")["y"]


def rms(y):
    return np.sqrt(np.mean(y[4 * WARM_UP :] ** 2))


def gains(record):
    """For each heater, the PID's RMS over that of the fixed and of the adaptive scheme."""
    found, schemes = {}, ("pid", "fixed", "adaptive")
    for gain, delay in [(0, 0), *product((10, -10), (0.5, -0.5))]:
        wrong = {"heater.gain": Heater.gain * (1 + gain / 100), "heater.delay": 5 + delay}
        name = f"gain {gain:+} %, delay {delay:+} s" if gain else "as modelled"
        found[name] = [rms(outlet(loop(x).with_parameters(wrong), record)) for x in schemes]
    phase = 2 * np.pi * record.t / DRIFT_PERIOD
    drift = {"gain": 1 + 0.1 * np.sin(phase), "delay": 5 + 0.5 * np.cos(phase)}
    found["both drift"] = [rms(outlet(loop(x, drifts=True), record, **drift)) for x in schemes]
    return {name: (pid / fixed, pid / adaptive) for name, (pid, fixed, adaptive) in found.items()}


def known_heater(seeds):
    """The forecast's own limit: the hardest heater, its exact inverse, a predictor made for it."""
    heater = Heater(gain=1.1 * Heater.gain, delay=5.5)
    d = Diagram(inputs=["inlet", "measured", "truth"])
    sensitivity = transfer(loop("pid").with_blocks({"heater": heater}), "truth", "y")
    predictor = train(case(1), horizon=6.6, physics=CascadedTFA(), loop=sensitivity)
    ahead = NeuralPredictor(predictor, smooth=True)(d["inlet"], d["measured"])
    d["y"] = heater(PID(20, 6)(-d["y"], feedforward=-FilteredInverse(heater)(ahead))) + d["truth"]
    alone, records = loop("pid").with_blocks({"heater": heater}), [case(1, x) for x in seeds]
    return span([rms(outlet(alone, x)) / rms(outlet(d, x)) for x in records], 1)


def heaters(seeds):
    found = [[gains(case(number, seed)) for seed in seeds] for number in CASES]
    rows = [
        [name, *(span([x[name][k] for x in draws], 1) for k in (0, 1) for draws in found)]
        for name in found[0][0]
    ]
    ratios = [x["as modelled"][1] / x["as modelled"][0] for draws in found for x in draws]
    header = ["Heater", *(f"{x} {n}" for x in ("Fixed", "Adaptive") for n in CASES)]
    return (
        f"{table(header, rows)}\n\nAdaptive over fixed, as modelled: {span(ratios, 2)}\n"
        f"Case 1, designed for gain +10 % and delay +0.5 s: {known_heater(seeds)}"
    )


def sensor_faults(record):
    """Each fault's readings."""
    since = (record.t - START) % EVERY
    during = (record.t >= START) & (since < LENGTH)
    began = np.where(during, record.t - since, record.t).astype(int)
    sound = {"inlet": record.inlet, "measured": record.target}
    kinds = {
        "lost": lambda x: np.where(during, FAILED, x),
        "frozen": lambda x: x[began],
        "stuck 22 K off": lambda x: np.where(during, -22.2, x),
        "1 K off": lambda x: x + during,
        "2 mK off": lambda x: x + 2e-3 * during,
        "spikes of 1 K": lambda x: x + during * (since % 30 == 0),
        "spikes of 0.5 mK": lambda x: x + 5e-4 * during * (since % 30 == 0),
    }
    sensors = {"inlet": ["inlet"], "heater inlet": ["measured"], "both": list(sound)}
    return {
        (kind, label): {name: fault(sound[name]) for name in names}
        for kind, fault in kinds.items()
        for label, names in sensors.items()
    }


def peaks(record):
    """For each fault, the outlet's peak over the PID's, in each scheme that is tried."""
    diagrams = [loop(x) for x in TRIED]
    alone = abs(outlet(loop("pid"), record)).max()
    found = {
        name: [abs(outlet(d, record, **readings)).max() / alone for d in diagrams]
        for name, readings in sensor_faults(record).items()
    }
    for spreads in 1, 2:
        limit = spreads * record.target.std() / Heater.gain
        pid, *others = (
            abs(outlet(loop(x, (-limit, limit)), record)).max() for x in ("pid", *TRIED)
        )
        found["saturation", f"at {spreads} standard deviations"] = [x / pid for x in others]
    return found


def faults(seeds):
    found = [peaks(case(number, seed)) for number in CASES for seed in seeds]
    rows = [[*x, *(f"{y:.2f}" for y in np.max([f[x] for f in found], axis=0))] for x in found[0]]
    return table(["Fault", "Where", *map(str.title, TRIED)], rows, text_columns=2)


def week(seeds):
    """Draws of all cases end to end, with a daily drift and one sensor fault every two hours."""
    parts = [case(CASES[k % 3], 1000 * seeds[0] + k) for k in range(112)]
    fade = [np.minimum(1, (x.t[-1] - x.t) / 200) for x in parts]
    inlet, target = (
        np.concatenate([getattr(x, name) * f for x, f in zip(parts, fade, strict=True)])
        for name in ("inlet", "target")
    )
    t = np.arange(len(target), dtype=float)
    record = Record(t, target, inlet)
    readings = {"inlet": inlet.copy(), "measured": target.copy()}
    kinds = list(sensor_faults(record).values())
    for k, start in enumerate(range(START, len(t), 10 * EVERY)):
        for name, values in kinds[k % len(kinds)].items():
            readings[name][start : start + LENGTH] = values[start : start + LENGTH]
    phase = 2 * np.pi * t / 86400
    drift = {"gain": 1 + 0.1 * np.sin(phase), "delay": 5 + 0.5 * np.cos(phase)}
    pid, ours = (
        outlet(loop(x, drifts=True), record, **drift, **readings) for x in ("pid", "adaptive")
    )
    return (
        f"{len(t) / 86400:.1f} days: the peak is {abs(ours).max() / abs(pid).max():.2f} times the "
        f"PID's, and the RMS {rms(pid) / rms(ours):.1f} times under it."
    )


def span(values, digits):
    return f"{min(values):.{digits}f} to {max(values):.{digits}f}"


if __name__ == "__main__":
    parts = {"heaters": heaters, "faults": faults, "week": week}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--seeds", type=int, nargs="+", default=[901, 902, 903])
    options = parser.parse_args()
    for name in options.parts or parts:
        print(parts[name](options.seeds), end="\n\n", flush=True)
