"""Relay tests and tuning from noisy fits, on synthetic plants that no fitted form matches.

`python benchmarks/rig_tuning.py [--count N] [--first-seed S]`
"""

import argparse

import numpy as np
from scipy.optimize import brentq
from scipy.signal import lfilter

from deadtime import (
    DeadtimeError,
    Diagram,
    Series,
    fit_model,
    margins,
    relay_test,
    s,
    simulate,
    tune_pid,
)
from deadtime.blocks import Relay, ZeroOrderHold
from deadtime.tuning import feedback_loop


def seeded_plant(rng):
    """Three lags and a delay, with its ultimate gain and period from the phase's closed form."""
    gain = rng.choice([-1, 1]) * 10 ** rng.uniform(-1, 1)
    lags = 10 ** rng.uniform(0.5, 2) * np.cumprod([1, *rng.uniform(0.05, 0.7, 2)])
    delay = lags[0] * 10 ** rng.uniform(-1.3, 0.3)
    w = brentq(lambda w: np.arctan(w * lags).sum() + w * delay - np.pi, 1e-9, np.pi / delay)
    plant = gain * np.exp(-delay * s) / ((lags[0] * s + 1) * (lags[1] * s + 1) * (lags[2] * s + 1))
    return plant, np.hypot(1, w * lags).prod() / gain, 2 * np.pi / w


def noise(rng, count):
    return lfilter([np.sqrt(1 - 0.6**2)], [1, -0.6], rng.standard_normal(count))


def relay_errors(seed):
    """Of the ultimate gain and period: ours, and then those of 4d/(πa) and the cycle's period."""
    rng = np.random.default_rng(seed)
    plant, ultimate, period = seeded_plant(rng)
    t = np.arange(400) * period / 50
    sigma = rng.uniform(0.01, 0.1) * 4 / np.pi / abs(ultimate)
    d = Diagram(inputs=["n"])
    d["y"] = plant(d["u"]) + d["n"]
    relay = Relay(2.5 * sigma, -2.5 * sigma, on=1, off=-rng.uniform(0.7, 1))
    d["u"] = relay(ZeroOrderHold(t[1])(-np.sign(ultimate) * d["y"]))
    run = simulate(d, t, {"n": Series(t, sigma * noise(rng, len(t)))})
    first = np.r_[0, run["u"]], np.r_[0, run["y"]]  # one row from before the relay took over
    found = relay_test(np.r_[-t[1], t], *first)
    swing = np.ptp((run["y"] - run["n"])[200:])
    classical = 4 * np.ptp(run["u"]) / np.pi / swing
    shares = found.ultimate_gain / ultimate, found.ultimate_period / period
    return np.abs(np.r_[shares, classical / abs(ultimate), found.period / period] - 1)


def true_ms(seed):
    """On the real plant, after tuning for Ms 1.6 without the intervals and with them."""
    rng = np.random.default_rng(seed)
    plant, _, period = seeded_plant(rng)
    t = np.arange(300) * period / 25
    u = 1.0 * (t >= t[20])
    y = simulate(plant, t - t[20], {"u": Series([0, 0], [0, 1])})["y"]
    fit = fit_model(t, u, y + 0.04 * abs(y).max() * noise(rng, len(t)))
    pids = [tune_pid(fit, variations=each).pid for each in ((), "intervals")]
    return [margins(feedback_loop(plant, pid), "u").ms for pid in pids]


def each_seed(trial, seeds):
    results = []
    for seed in seeds:
        try:
            results.append(trial(seed))
        except DeadtimeError as error:
            print(f"seed {seed} is refused: {error}")
    return np.array(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=1000)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.count)
    errors = 100 * each_seed(relay_errors, seeds)
    names = "ultimate gain", "ultimate period", "4d/(πa), free of noise", "the cycle's period"
    for name, column in zip(names, errors.T, strict=True):
        print(f"{name}: median error {np.median(column):.1f} %, worst {column.max():.1f} %")
    for name, column in zip(
        ("as fitted", "with intervals"), each_seed(true_ms, seeds).T, strict=True
    ):
        print(f"{name}: true Ms over 1.6 in {(column > 1.6).sum()}, worst {column.max():.3g}")


if __name__ == "__main__":
    main()
