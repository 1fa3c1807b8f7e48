"""A fitted model against the record that it came from."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from deadtime.arrays import Array
from deadtime.plots.axes import as_text, labelled


class Record(Protocol):
    @property
    def t(self) -> Array: ...
    @property
    def u(self) -> Array: ...
    @property
    def y(self) -> Array: ...
    @property
    def modelled(self) -> Array: ...
    @property
    def wild(self) -> Any: ...
    @property
    def between(self) -> str: ...
    @property
    def times(self) -> frozenset[str]: ...


class Fit(Protocol):
    @property
    def name(self) -> str | None: ...
    @property
    def report(self) -> Record: ...
    @property
    def residuals(self) -> Array: ...
    @property
    def rmse(self) -> float: ...
    @property
    def parameters(self) -> Mapping[str, float]: ...
    @property
    def undetermined(self) -> Sequence[str]: ...
    @property
    def formula(self) -> str: ...
    @property
    def rivals(self) -> Sequence[Any]: ...


class MatrixFit(Protocol):
    @property
    def t(self) -> Array: ...
    @property
    def inputs(self) -> Mapping[str, Array]: ...
    @property
    def outputs(self) -> Mapping[str, Array]: ...
    @property
    def modelled(self) -> Array: ...
    @property
    def rmse(self) -> Array: ...


def _compare(ax: Axes, t: Array, y: Array, modelled: Array, rmse: float) -> None:
    ax.plot(t, y, ".", color="0.55", markersize=3, label="measured")
    ax.plot(t, modelled, "C3", linewidth=1.2, label=f"model, RMSE {rmse:.3g}")


def draw_residuals(ax: Axes, t: Array, residuals: Array) -> None:
    ax.plot(t, residuals, color="0.4", linewidth=0.8)
    ax.axhline(0, color="C3", linewidth=0.8)
    labelled(ax, "", "", "Residual")


def mark_wild(ax: Axes, t: Array) -> None:
    """On the frame, since their values may be far off the scale."""
    if len(t):
        frame = ax.get_xaxis_transform()
        ax.plot(t, 0 * t, "C1x", transform=frame, clip_on=False, label="wild, left out")


def place_legend(ax: Axes, rows: int) -> None:
    # Finding the best place is slow among many points.
    as_text(ax.legend(loc="best" if rows < 20_000 else "upper right"))


def plot_matrix_fit(fit: MatrixFit) -> list[Axes]:
    heights = [*[2.5, 1] * len(fit.outputs), 1.5]
    size = 8, 1 + 0.9 * sum(heights)
    _, axes = plt.subplots(
        len(heights), sharex=True, height_ratios=heights, figsize=size, layout="constrained"
    )
    for k, (name, y) in enumerate(fit.outputs.items()):
        _compare(axes[2 * k], fit.t, y, fit.modelled[:, k], fit.rmse[k])
        draw_residuals(axes[2 * k + 1], fit.t, y - fit.modelled[:, k])
        labelled(axes[2 * k], "", "", name)
        place_legend(axes[2 * k], len(fit.t))
    for name, u in fit.inputs.items():
        axes[-1].plot(fit.t, u, drawstyle="steps-post", linewidth=1, label=name)
    labelled(axes[-1], "", "Time (s)", "Inputs")
    place_legend(axes[-1], len(fit.t))
    return list(axes)


def plot_fit(fit: Fit, ax: Axes | None = None) -> Axes:
    record = fit.report
    if ax is None:
        _, (ax, middle, bottom) = plt.subplots(
            3, sharex=True, height_ratios=(3, 1, 1), figsize=(8, 6), layout="constrained"
        )
        draw_residuals(middle, record.t, fit.residuals)
        style = "steps-post" if record.between == "hold" else "default"
        bottom.plot(record.t, record.u, drawstyle=style, color="C0", linewidth=1)
        labelled(bottom, "", "Time (s)", "Input u")
        labelled(ax, "", "", "Output y")
    else:
        labelled(ax, "", "Time (s)", "Output y")
    _compare(ax, record.t, record.y, record.modelled, fit.rmse)
    mark_wild(ax, record.t[record.wild])
    place_legend(ax, len(record.t))
    values = ", ".join(
        f"{name} undetermined"
        if name in fit.undetermined
        else f"{name} {value:.4g}{' s' if name in record.times else ''}"
        for name, value in fit.parameters.items()
    )
    title = f"{fit.name}: {values}" if fit.name else values
    if fit.rivals:
        title = f"{fit.formula}\n{title}"
    ax.set_title(title, fontsize=10, parse_math=False)
    return ax
