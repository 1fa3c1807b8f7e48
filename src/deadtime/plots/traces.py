"""A fitted diagram against its logs: a column for each log, and two rows for each signal."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from deadtime.arrays import Array
from deadtime.plots.axes import as_text, labelled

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
        bottom.plot(t[used], residuals[used], color="0.4", linewidth=0.8)
        bottom.axhline(0, color="C3", linewidth=0.8)
        labelled(top, log if len(logs) > 1 else "", "", signal)
        labelled(bottom, "", "", "Residual")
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
    if len(wild := t[np.isfinite(measured) & ~used]):  # on the frame: they may be far off the scale
        frame = ax.get_xaxis_transform()
        ax.plot(wild, 0 * wild, "C1x", transform=frame, clip_on=False, label="wild, left out")
    # Finding the best place is slow among many points.
    as_text(ax.legend(loc="best" if len(t) < 20_000 else "upper right"))
