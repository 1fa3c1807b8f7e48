"""The ultimate gain and period, and a model, from the record of a relay test."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from deadtime.analysis import transfer
from deadtime.arrays import Array, column, rising_times
from deadtime.errors import AnalysisError
from deadtime.identify import Fit, fit_model
from deadtime.model import LinearBlock
from deadtime.tuning.plants import ultimate_point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_CYCLES = 2
_AT_LEVEL = 0.25  # of the relay's swing
_FAR = 2.0  # the ratio of two periods beyond which the record says little of the second


@dataclass(frozen=True, repr=False, eq=False)
class RelayTest:
    """What a relay test shows. It goes to a tuning rule or to `tune_pid` as its `model` does."""

    ultimate_gain: float
    """The proportional gain at which the loop would just oscillate. It has the plant's sign."""
    ultimate_period: float
    period: float
    """Of the relay's own cycle, in seconds."""
    cycles: int
    model: Fit
    notes: tuple[str, ...]

    @property
    def block(self) -> LinearBlock:
        return self.model

    def check_usable(self) -> None:
        """Raise AnalysisError if nothing may be designed from the model."""
        self.model.check_usable()

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"model": self.model.as_dict(), "notes": list(self.notes)}

    def plot(self, ax: Axes | None = None) -> Axes:
        """The record, and the model's output."""
        return self.model.plot(ax)

    def __repr__(self) -> str:
        head = (
            f"Relay test of {self.cycles} cycles of {self.period:.4g} s: ultimate gain "
            f"{self.ultimate_gain:.4g}, ultimate period {self.ultimate_period:.4g} s"
        )
        return "\n  ".join([head, *self.notes]) + f"\n{self.model}"


def relay_test(t: ArrayLike, u: ArrayLike, y: ArrayLike, **options: Any) -> RelayTest:
    """The ultimate gain and period, and a model, from a log of a plant under relay feedback.

    They come from a fit to the whole record, and not from the amplitude of y. So hysteresis,
    unequal levels and a wave that is no sine do not bias them.

    Parameters
    ----------
    t, u, y
        Times in seconds, the relay's output, and the plant's. It needs two whole cycles.
    options
        As for `fit_model`.

    Returns
    -------
    RelayTest
        The `ultimate_gain`, the `ultimate_period` and the `model`.

    Examples
    --------
    >>> import numpy as np
    >>> from deadtime import Diagram, relay_test, simulate
    >>> from deadtime.blocks import FOPDT, Relay, ZeroOrderHold
    >>> d = Diagram()
    >>> d["u"] = Relay(0.1, -0.1, on=1, off=-1)(ZeroOrderHold(0.25)(-d["y"]))
    >>> d["y"] = FOPDT(gain=2, lag=10, delay=3)(d["u"])
    >>> run = simulate(d, np.arange(0, 80, 0.25))
    >>> found = relay_test(run.t, run["u"], run["y"])
    >>> round(found.ultimate_gain, 2), round(found.ultimate_period, 1)
    (2.95, 10.8)
    """
    times = rising_times(t)
    periods = _periods(times, column("u", u, len(times)))
    # Noise makes a relay chatter as it switches, so the cycle is the one that most time is in.
    ordered = np.sort(periods)
    period = float(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])
    # A delay longer by whole or half cycles would fit a steady cycle as well.
    options.setdefault("delay", (0, period / 2))
    model = fit_model(t, u, y, **options)
    model.check_usable()
    response = complex(transfer(model)(1j * math.tau / period))
    # A relay's cycle is where the loop lags by 90° to 180°, which gives the plant's sign.
    near = math.copysign(1 / abs(response), -response.real - response.imag)
    gain, ultimate_period = ultimate_point(model, near)
    notes = []
    if not 1 / _FAR < period / ultimate_period < _FAR:
        notes.append(
            "The relay's cycle is far from the ultimate one, which is therefore extrapolated. Use "
            "less hysteresis, or a larger swing of u."
        )
    return RelayTest(gain, ultimate_period, period, round(periods.sum() / period), model, (*notes,))


def _periods(t: Array, u: Array) -> Array:
    """The times between the relay's switches up."""
    t, u = t[np.isfinite(u)], u[np.isfinite(u)]
    low, high = np.quantile(u, [0.02, 0.98]) if len(u) else (0.0, 0.0)
    blur = _AT_LEVEL * (high - low)
    side = (u > high - blur).astype(int) - (u < low + blur)
    periods = np.diff(t[side != 0][1:][np.diff(side[side != 0]) > 0])
    if len(periods) < _FEWEST_CYCLES:
        raise AnalysisError(
            f"u goes through {len(periods)} whole cycle(s) between {low:g} and {high:g}, and a "
            f"relay test needs {_FEWEST_CYCLES}. Log it for longer, or use fit_model."
        )
    return periods
