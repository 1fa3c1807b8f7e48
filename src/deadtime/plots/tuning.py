"""A tuned loop's response, and the region of stabilising gains."""

from collections.abc import Sequence
from typing import Any, Protocol

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from deadtime.arrays import Array
from deadtime.plots.axes import labelled
from deadtime.plots.metrics import Metrics, draw_response, span_shown

_GRID = 90
_MS_LINES = (1.2, 1.4, 1.6, 2.0, 3.0)
_FILL = "#cfe5f5"


class Gains(Protocol):
    @property
    def kp(self) -> float: ...
    @property
    def ki(self) -> float: ...
    @property
    def kd(self) -> float: ...


class Tuning(Protocol):
    @property
    def pid(self) -> Gains: ...
    @property
    def all_metrics(self) -> Sequence[Metrics]: ...


class Region(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def pid(self) -> Gains: ...
    @property
    def bounded(self) -> bool: ...
    @property
    def kp_range(self) -> Sequence[float]: ...
    @property
    def ki_range(self) -> Sequence[float]: ...
    def grid(self, window: Array, count: int) -> tuple[Array, Array]: ...
    def peaks(self, kp: Array, ki: Array) -> tuple[Array, Any]: ...
    def contains(self, kp: float, ki: float) -> Any: ...


def plot_tuning(tuning: Tuning, ax: Axes | None = None) -> Axes:
    pid = tuning.pid
    gains = f"kp {pid.kp:.4g}, ki {pid.ki:.4g}" + f", kd {pid.kd:.4g}" * bool(pid.kd)
    return _plot_cases(tuning.all_metrics, gains, ax)


def plot_responses(steps: Sequence[Sequence[Metrics]], axes: Any = None) -> Any:
    """A panel for each step test."""
    if axes is None:
        size = 8, 1 + 2.6 * len(steps)
        _, axes = plt.subplots(len(steps), figsize=size, layout="constrained")
    for cases, ax in zip(steps, np.ravel(axes), strict=False):
        _plot_cases(cases, "first case" if len(cases) > 1 else "optimised", ax)
    return axes


def _plot_cases(cases: Sequence[Metrics], label: str, ax: Axes | None) -> Axes:
    nominal, *varied = cases
    ax = labelled(ax, nominal.title, "Time from the step (s)", "Response")
    span = max(map(span_shown, cases))
    thin = [draw_response(ax, each, span, color="0.65", linewidth=0.8) for each in varied]
    ax.legend(
        [draw_response(ax, nominal, span), *thin[:1]], [label, "variations"][: 1 + bool(thin)]
    )
    return ax


def plot_region(region: Region, ax: Axes | None = None) -> Axes:
    pid = region.pid
    title = f"Stabilising gains of {region.name}" + f", with kd {pid.kd:.4g}" * bool(pid.kd)
    ax = labelled(ax, title, "kp", "ki (1/s)")
    window = np.array([region.kp_range, region.ki_range])
    window += region.bounded * 0.05 * np.ptp(window, axis=1)[:, None] * [-1, 1] * (window != 0)
    kp, ki = region.grid(window, _GRID)
    # 1/Ms falls to 0 at the edge, so with a change of sign there the edge is a smooth contour.
    peaks, stable = region.peaks(kp, ki)
    nearness = np.where(stable, 1, -1) / peaks
    ax.contourf(kp, ki, nearness, [0, max(nearness.max(), 1e-9) * 2], colors=[_FILL])
    ax.contour(kp, ki, nearness, [0], colors="C0", linewidths=1.5)
    levels = 1 / np.array(_MS_LINES[::-1])
    lines = ax.contour(kp, ki, nearness, levels, colors="0.35", linewidths=0.7)
    ax.clabel(lines, fmt=lambda level: f"{1 / level:.3g}", fontsize="small")
    handles = [
        Patch(
            facecolor=_FILL, edgecolor="C0", label="stable" + ", and beyond" * (not region.bounded)
        ),
        Line2D([], [], color="0.35", linewidth=0.7, label="equal Ms"),
    ]
    if pid.kp or pid.ki:
        handles += ax.plot(
            pid.kp, pid.ki, "o", color="C3", label=f"now: {pid.kp:.4g}, {pid.ki:.4g}"
        )
        ax.use_sticky_edges = bool(region.contains(pid.kp, pid.ki))
    ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
