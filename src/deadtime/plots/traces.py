"""A fitted diagram against its logs: a column for each log, and two rows for each signal."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from deadtime.arrays import Array
from deadtime.plots.axes import labelled
from deadtime.plots.fit import draw_residuals, mark_wild, place_legend

Trace = tuple[str, str, Array, Array, Array, Array]
"""The log's and the signal's names; the times; the measured, modelled and residual values."""


def plot_traces(traces: Sequence[Trace], title: str, ax: Axes | None = None) -> Axes:
    logs = list(dict.fromkeys(trace[0] for trace in traces))
    signals = list(dict.fromkeys(trace[1] for trace in traces))
    if ax is not None:
        for k, trace in enumerate(traces):
            name = f"{trace[1]} in {trace[0]}" if len(logs) > 1 else trace[1]
            _draw(ax, trace, name, f"C{k}", first=not k)
        return labelled(ax, title, "Time (s)")
    figure, grid = plt.subplots(
        2 * len(signals),
        len(logs),
        sharex="col",
        squeeze=False,
        height_ratios=(3, 1) * len(signals),
        figsize=(4 + 4 * len(logs), 1.2 + 3.2 * len(signals)),
        layout="constrained",
    )
    figure.suptitle(title, parse_math=False)
    for trace in traces:
        log, signal, t, _, _, residuals = trace
        top, bottom = grid[2 * signals.index(signal) :, logs.index(log)][:2]
        _draw(top, trace, "model", "C3", first=True)
        used = np.isfinite(residuals)
        draw_residuals(bottom, t[used], residuals[used])
        labelled(top, log if len(logs) > 1 else "", "", signal)
    for column in grid.T:
        lowest = [each for each in column if each.lines][-1]
        lowest.set_xlabel("Time (s)")
        lowest.tick_params(labelbottom=True)
        for each in column:
            each.set_visible(bool(each.lines))
    return grid[0, 0]


def _draw(ax: Axes, trace: Trace, name: str, colour: str, first: bool) -> None:
    _, _, t, measured, modelled, residuals = trace
    used = np.isfinite(residuals)
    dots: dict[str, Any] = {"color": "0.55", "markersize": 3}
    ax.plot(t[used], measured[used], ".", label="measured" if first else None, **dots)
    rmse = np.sqrt(np.mean(residuals[used] ** 2))
    ax.plot(t, modelled, colour, linewidth=1.2, label=f"{name}, RMSE {rmse:.3g}")
    mark_wild(ax, t[np.isfinite(measured) & ~used])
    place_legend(ax, len(t))
