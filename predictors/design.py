"""From a log to adaptive feedforward, with each setting chosen in the closed loop."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from deadtime.analysis import margins, transfer
from deadtime.blocks import PID, AdaptiveFeedforward, Delay, FilteredInverse
from deadtime.engine import simulate
from deadtime.errors import DeadtimeError
from deadtime.model import Diagram, LinearBlock
from deadtime.predictors.physics_fit import fitted_forms, physics_for
from deadtime.predictors.runtime.physics import Physics
from deadtime.predictors.runtime.predictor import SAMPLE_TIME_TOLERANCE
from deadtime.predictors.runtime.record import SPLIT, Record, sensor_series, true_series
from deadtime.predictors.training import FEWEST_EXAMPLES, train

_WINDOWS = (15, 30, 60, 8)  # samples
_LAGS = (0.1, 0.3, 1.0)  # of the inverse, in samples; a shorter one only kicks the command harder
_BETTER = 0.99  # a setting gives way to one that cuts the outlet's RMS to this share
_RUN_IN = 1000  # samples that are simulated before those that are scored
_POINTS_PER_SAMPLE = 4
_WORTHWHILE = 1.2


class _Settings(NamedTuple):
    physics: Physics | None
    window: int
    lag: float
    through_loop: bool


@dataclass(frozen=True)
class FeedforwardDesign(AdaptiveFeedforward):
    """The `AdaptiveFeedforward` that `design_feedforward` chose, with how it did.

    `pid_rms` and `rms` are the outlet's, without and with it, over the `held_out_samples`.
    """

    through_loop: bool = field(kw_only=True)
    pid_rms: float = field(kw_only=True)
    rms: float = field(kw_only=True)
    held_out_samples: int = field(kw_only=True)

    @property
    def gain_over_pid(self) -> float:
        """How many times it cut the outlet's RMS, on data that took no part in any choice."""
        return self.pid_rms / self.rms if self.rms else 1.0

    @property
    def notes(self) -> tuple[str, ...]:
        poor = "Feedforward gains next to nothing here. Look for a sensor further upstream."
        return (*self.predictor.notes, *[poor] * (self.gain_over_pid < _WORTHWHILE))

    def as_dict(self) -> dict[str, Any]:
        own = "preview", "lag", "held", "through_loop", "gain_over_pid", "pid_rms", "rms"
        return (
            {x: getattr(self.predictor, x) for x in ("sample_time", "horizon", "window")}
            | {x: getattr(self, x) for x in (*own, "held_out_samples")}
            | {"channels": list(self.predictor.channels), "notes": list(self.notes)}
        )

    def __str__(self) -> str:
        predictor = self.predictor
        lines = (
            f"{self.gain_over_pid:.3g} times under the PID alone: an RMS of {self.rms:.3g} against "
            f"{self.pid_rms:.3g}, simulated on {self.held_out_samples} held-out samples",
            f"Ridge regression on {predictor.window} samples of {', '.join(predictor.channels)}, "
            f"{predictor.horizon:.4g} s ahead{', trained through the loop' * self.through_loop}",
            f"Preview {self.preview:.4g} s, inverse's lag {self.lag:.3g} s, output "
            f"{'held' if self.held else 'ramped'}",
        )
        return "\n".join([*lines, *self.notes])


def design_feedforward(
    record: Record,
    plant: LinearBlock,
    pid: PID,
    *,
    physics: Any = "fit",
    between: str = "linear",
    split: tuple[float, float] = SPLIT,
) -> FeedforwardDesign:
    """Design adaptive feedforward from a record of a disturbance that adds to the plant's outlet.

    The horizon and preview follow from the plant. The physics, window, filter and loop weighting
    are chosen in turn, for the least outlet RMS when the loop is simulated on the validation part.

    Parameters
    ----------
    record
        The disturbance as its target, with any inlet and extras.
    plant
        The actuator, from command to outlet: a linear block with a stable inverse, or a fit.
    pid
        The feedback controller, which needs integral action. Its limits go to the block, and are
        left out of the simulations, since the record does not say where the command rests.
    physics, between, split
        As in `train`. Forecasting from the target alone is tried too.

    Returns
    -------
    FeedforwardDesign
        A block. Call it on its `predictor.channels`, with `outlet=` and `command=`, and add its
        output to the command. Print it for its settings and its `gain_over_pid`.

    Examples
    --------
    >>> import numpy as np
    >>> from deadtime import design_feedforward
    >>> from deadtime.blocks import FOPDT, PID
    >>> from deadtime.predictors import Record
    >>> t = np.arange(1000)
    >>> record = Record(t, np.sin(t / 20) + np.sin(t / 31))
    >>> design = design_feedforward(record, FOPDT(2, 4, 3), PID(0.3, 0.08))
    >>> design.gain_over_pid > 100
    True
    """
    rig = _Rig(record, plant, pid, split)
    first, second = record.split_points(split)
    held_out = rig.scored(second, len(record.t))
    forms: list[Physics | None] = [None]
    if record.inlet is not None and isinstance(physics, str) and physics == "fit":
        forms += [each.physics for each in fitted_forms(record, between, split)]
    elif record.inlet is not None:
        forms += [physics_for(record, physics, between, split)]
    lags = [share * record.sample_time for share in _LAGS]
    choices: dict[str, Any] = {
        "physics": forms,
        "window": _WINDOWS,
        "lag": lags,
        "through_loop": [False],
    }

    @cache
    def cost(settings: _Settings) -> float:
        return rig.rms(rig.block(settings), first, second)

    best = _Settings(None, _WINDOWS[0], lags[0], True)
    cost(best)  # if the record is too short even for this, the user must hear of it
    for name, values in choices.items():
        for value in values:
            with suppress(DeadtimeError):  # as for a window that the gaps leave no room for
                if cost(other := best._replace(**{name: value})) < _BETTER * cost(best):
                    best = other

    block = rig.block(best)
    return FeedforwardDesign(
        block.predictor,
        block.plant,
        block.lag,
        limits=pid.limits,
        held=block.held,
        through_loop=best.through_loop,
        pid_rms=rig.rms(None, second, len(record.t)),
        rms=rig.rms(block, second, len(record.t)),
        held_out_samples=len(held_out),
    )


class _Rig:
    """The user's loop, with the record's target as the disturbance."""

    def __init__(
        self, record: Record, plant: LinearBlock, pid: PID, split: tuple[float, float]
    ) -> None:
        if not isinstance(record, Record):
            raise DeadtimeError(f"record is {record!r:.60}. Give Record(t, target, inlet).")
        if not (isinstance(pid, PID) and pid.ki):
            raise DeadtimeError(f"pid is {pid!r:.60}. Give a PID block whose ki is not 0.")
        FilteredInverse(plant)  # refuses a plant with no stable inverse
        if check := getattr(plant, "check_usable", None):
            check()
        ratio = (pid.period or 0) / record.sample_time
        if ratio > 1 + SAMPLE_TIME_TOLERANCE:
            raise DeadtimeError(
                f"The PID's period ({pid.period:g} s) is longer than the record's sample time "
                f"({record.sample_time:g} s). Give the record sample_time={pid.period:g}."
            )
        self._record, self._split = record, split
        self._plant, self._held = plant.renamed(None), ratio > 1 - SAMPLE_TIME_TOLERANCE
        period = record.sample_time if self._held else pid.period
        self._pid = replace(pid, limits=None, period=period, offset=0.0, name=None)

        # To the weighting, a hold is half a period of delay.
        d = Diagram(inputs=["load"])
        d["u"] = replace(self._pid, period=None)(0, d["y"])
        d["y"] = self._plant(Delay((period or 0) / 2)(d["u"])) + d["load"]
        if not margins(d, "u").stable:
            raise DeadtimeError(
                "The loop of this PID and plant is unstable, and feedforward cannot mend that. "
                "Check the gains' sign, or find gains with tune_pid."
            )
        self._sensitivity = transfer(d, "load", "y")

    def block(self, settings: _Settings) -> AdaptiveFeedforward:
        record = self._record
        if settings.physics is None:
            record = Record(record.t, record.target, None, record.extras, record.sample_time)
        predictor = train(
            record,
            horizon=FilteredInverse(self._plant, settings.lag).latency + record.sample_time,
            window=settings.window,
            physics=settings.physics,
            loop=self._sensitivity if settings.through_loop else None,
            split=self._split,
        )
        return AdaptiveFeedforward(predictor, self._plant, settings.lag, held=self._held)

    def scored(self, start: int, stop: int) -> np.ndarray:
        """The ticks from `start` up to `stop` at which the disturbance is known."""
        ticks = start + np.flatnonzero(np.isfinite(self._record.target[start:stop]))
        if len(ticks) < FEWEST_EXAMPLES:
            raise DeadtimeError(
                f"Samples {start} to {stop} of the record hold {len(ticks)} readings to score the "
                f"loop on; {FEWEST_EXAMPLES} are needed. Use a longer record, or another split."
            )
        return ticks

    def rms(self, block: AdaptiveFeedforward | None, start: int, stop: int) -> float:
        """Of the outlet, from tick `start` up to `stop`. No later reading is used."""
        record, begin = self._record, max(start - _RUN_IN, 0)
        t = np.arange((stop - begin - 1) * _POINTS_PER_SAMPLE + 1) / _POINTS_PER_SAMPLE
        scored = np.isin(begin + t.astype(int), self.scored(start, stop))
        t *= record.sample_time
        ticks, target = t[::_POINTS_PER_SAMPLE], record.target[begin:stop]
        columns = [] if block is None else block.predictor.readings(record)[begin:stop].T
        sensors = {f"sensor {k}": sensor_series(ticks, x) for k, x in enumerate(columns)}
        d = Diagram(inputs=["load", *sensors])
        push = (
            0
            if block is None
            else block(*map(d.__getitem__, sensors), outlet=d["y"], command=d["u"])
        )
        d["u"] = self._pid(0, d["y"], feedforward=push)
        d["y"] = self._plant(d["u"]) + d["load"]
        inputs = {"load": true_series(ticks, target - np.nanmean(target)), **sensors}
        outlet = simulate(d, t, inputs, ["y"], start="steady")["y"]
        return math.sqrt(np.mean(outlet[scored] ** 2))
