"""Fitted models: blocks that also carry their intervals and the record behind them."""

import math
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from deadtime import plots
from deadtime.blocks import FOPDT, CascadedTFA, TransferFunction
from deadtime.errors import AnalysisError
from deadtime.identify.report import Interval, Report, Rival
from deadtime.identify.shapes import FirstOrder, SecondOrder, second_order_lags
from deadtime.model import Block, LinearBlock, RationalBlock, TransferMatrix
from deadtime.tables import table
from deadtime.threads import one_thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Fit(LinearBlock):
    """A fitted block. It maps changes of u to changes of y: y = block(u − balance) + bias."""

    report: Report = field(kw_only=True, repr=False, compare=False)

    plain: ClassVar[type[LinearBlock]]

    @classmethod
    def of(cls, report: Report, name: str | None) -> Self:
        block = report.shape.block(**report.values).renamed(name)
        return cls(**{f.name: getattr(block, f.name) for f in fields(block)}, report=report)

    @property
    def form(self) -> str:
        """Such as "first order" or "integrating with a lag"."""
        return self.report.shape.name

    @property
    def formula(self) -> str:
        return self.report.shape.formula

    @property
    def block(self) -> LinearBlock:
        """The same model without the record."""
        return self.plain(**{f.name: getattr(self, f.name) for f in fields(self.plain)})

    def with_parameters(self, changes: dict[str, Any]) -> Any:
        """A plain block: the intervals do not hold for other values."""
        return self.block.with_parameters(changes)

    @property
    def parameters(self) -> dict[str, float]:
        return dict(self.report.values)

    @property
    def intervals(self) -> dict[str, Interval]:
        """Each parameter's 95 % confidence interval, allowing for correlated residuals."""
        return dict(self.report.intervals)

    def extremes(self) -> list[RationalBlock]:
        """The plants at the ends of the intervals: two for each parameter that was fitted.

        In each, one parameter is at an end, and the others are those that then fit best. So the
        record allows every one, as it does not a corner of the intervals' box. They come in the
        order of `parameters`, the low end first. An infinite end stops at the search's limit.
        """
        with one_thread():
            return [block.renamed(self.name) for block in self.report.extremes()]

    @property
    def rivals(self) -> tuple[Rival, ...]:
        """The forms that `fit_model` tried, this one first and then from best to worst."""
        return self.report.rivals

    @property
    def uncertainty(self) -> float | None:
        """From `fit_model`: how far off the response near crossover may be, as a share of it."""
        return self.report.uncertainty

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The parameters that the record does not pin down; `notes` says why."""
        return self.report.undetermined

    @property
    def notes(self) -> tuple[str, ...]:
        return self.report.notes

    @property
    def bias(self) -> float:
        """The steady output that the model gives for u = 0; for an integrator, its first."""
        return self.report.bias

    @property
    def balance(self) -> float:
        """The u at which an integrating model's output stays still; 0 for any other."""
        return self.report.balance

    @property
    def residuals(self) -> np.ndarray:
        """y less the simulated output, row by row; NaN on rows that were not used."""
        return self.report.y - self.report.modelled

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.nanmean(self.residuals**2)))

    @property
    def r_squared(self) -> float:
        """The share of the variance of y that the simulated output explains."""
        return float(1 - self.rmse**2 / self.report.y[np.isfinite(self.residuals)].var())

    def check_usable(self) -> None:
        """Raise AnalysisError, with the cause and remedy, if nothing may be designed from this."""
        if self.report.objection:
            raise AnalysisError(f"This fit cannot be designed from: {self.report.objection}.")

    def as_dict(self) -> dict[str, Any]:
        """The findings as JSON can hold them. An interval without an upper end has None."""
        return {
            "model": self.formula,
            "form": self.form,
            **self.parameters,
            "bias": self.bias,
            "balance": self.balance,
            "intervals": {
                name: [end if math.isfinite(end) else None for end in ends]
                for name, ends in self.intervals.items()
            },
            "rmse": self.rmse,
            "r_squared": self.r_squared,
            "between": self.report.between,
            "start": self.report.start,
            "undetermined": list(self.undetermined),
            "notes": list(self.notes),
            "uncertainty": self.uncertainty,
            "rivals": [vars(rival) | {"block": as_code(rival.block)} for rival in self.rivals],
        }

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the measured and modelled output. A new figure has the residuals and u beneath."""
        return plots.plot_fit(self, ax)

    def summary(self, pair: bool = False) -> str:
        """The values and notes. A `pair` is one entry of a matrix, and has no output of its own."""
        report = self.report
        width = max(map(len, report.values))
        rows = np.isfinite(self.residuals).sum()
        lines = [self.formula if pair else f"Fit of {self.formula} to {rows} rows"]
        for name, value in report.values.items():
            low, high = report.intervals[name]
            shown = f"{value:.5g}{' s' if name in report.times else ''}"
            interval = f"95 % interval {low:.5g} to {high:.5g}" if low < high else "held"
            lines.append(f"  {name:{width}}  {shown:13} {interval}")
        balance = f", still at u = {self.balance:.6g}" * (report.shape.kind == "integrating")
        if not pair:
            lines.append(
                f"  RMSE {self.rmse:.4g}, R² {self.r_squared:.4f}, bias {self.bias:.6g}{balance}; "
                f"u {'held' if report.between == 'hold' else 'linear'} between samples; "
                f"{'initial state fitted' if report.start == 'free' else 'starts at rest'}"
            )
        if "crossover" not in self.undetermined and self.uncertainty is not None:
            lines.append(f"  The response near crossover is good to {self.uncertainty:.1%}.")
        return "\n".join(lines + [f"  {note}" for note in self.notes])

    def __repr__(self) -> str:
        if not self.rivals:
            return self.summary()
        rows = [
            [r.form, f"{r.rmse:.4g}", f"{r.score:.0f}", f"{r.difference:.1%}"] for r in self.rivals
        ]
        rows[0][0] += " (chosen)"
        header = ["Form", "RMSE", "Score (less is better)", "Differs near crossover"]
        return f"{self.summary()}\n\n{table(header, rows)}"


def as_code(block: Block) -> str:
    """The call that makes a block.

    Parameters
    ----------
    block
        A plain block, such as a fit's `block`.

    Returns
    -------
    str
        Python text, with six significant digits.

    Examples
    --------
    >>> from deadtime.blocks import FOPDT
    >>> from deadtime.identify import as_code
    >>> as_code(FOPDT(2, 10, 3))
    'FOPDT(gain=2, lag=10, delay=3)'
    """
    if isinstance(block, TransferMatrix):
        rows = (", ".join(map(as_code, row)) for row in block.entries)
        return "TransferMatrix([\n" + "".join(f"    [{row}],\n" for row in rows) + "])"
    if isinstance(block, TransferFunction):
        num, den = ([float(f"{x:.6g}") for x in each] for each in (block.num, block.den))
        return f"TransferFunction(num={num}, den={den}, delay={block.delay:.6g})"
    return f"{type(block).__name__}({block.describe()})"


@dataclass(frozen=True, repr=False)
class FOPDTFit(Fit, FOPDT):
    """An `FOPDT` from `fit_fopdt`."""

    plain = FOPDT


@dataclass(frozen=True, repr=False)
class _RatioFit(Fit):
    """A fit whose block holds polynomials. Its physical parameters read as attributes."""

    def __getattr__(self, name: str) -> float:
        if "report" in vars(self) and name in self.report.values:
            return self.report.values[name]
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")


@dataclass(frozen=True, repr=False)
class TransferFunctionFit(_RatioFit, TransferFunction):
    """A `TransferFunction` from `fit_model`."""

    plain = TransferFunction


@dataclass(frozen=True, repr=False)
class SOPDTFit(TransferFunctionFit):
    """A `TransferFunction` from `fit_sopdt`, with `gain`, `lag`, `damping` and `delay`."""

    @property
    def lags(self) -> tuple[float, float]:
        """The two time constants in seconds, the longer first."""
        if self.damping < 1:
            raise AnalysisError(
                f"The fit has damping {self.damping:.4g}, below 1, so it has no real time "
                "constants. Use its lag and damping."
            )
        slow, fast = second_order_lags(self.lag, self.damping)
        return float(slow.real), float(fast.real)


@dataclass(frozen=True, repr=False)
class TFAFit(_RatioFit, CascadedTFA):
    """A `CascadedTFA` from `fit_tfa`, with `gain`, `mixing_lag`, `bypass_lag` and `bypass`."""

    plain = CascadedTFA


def fit_of(report: Report, name: str | None) -> Fit:
    """The block for a report on any form that `fit_model` tries."""
    kinds: dict[type, type[Fit]] = {FirstOrder: FOPDTFit, SecondOrder: SOPDTFit}
    return kinds.get(type(report.shape), TransferFunctionFit).of(report, name)
