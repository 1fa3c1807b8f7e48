"""The adaptive law of feedforward, in scalar arithmetic.

At each tick the goal, which the actuator is to cancel, moves by

    share × (gain × Δf + lead × Δ²f)

for the forecast f. It only ever moves by such steps, so no change of weight or source bumps it.

The outlet, less the model's response to the whole command, is the load: what the model would have
had to cancel. It does not depend on the setpoint or the feedback controller, but for the model's
error. A Kalman filter fits the gain and lead to it, from the Δf and Δ²f that were due at that
time. All three pass a high-pass filter first, since feedback removes what is slow.

The model's error feeds the command back into the load. Where the two differ in phase by over 90°,
a fit would run away, as filtered-x LMS does; a delay that is one tick off does that to the noise in
Δ²f. So the load is smoothed for the fit, and the forecast is not: its noise still counts as error.
"""

import math
from dataclasses import dataclass, field

from deadtime.predictors.runtime.sensors import SensorWatch
from deadtime.sampling import split_samples

OUT, FALLBACK, LEARNED = 0.0, 1.0, 2.0  # where a forecast came from

_JUMP = 8.0  # times the RMS of Δ²f; a forecast that jumps further is not followed
_FREE_JUMP = 2.0  # times the usual change; a smaller jump is always followed
_JUMP_MEMORY = 100  # ticks
_QUIET = 0.1  # of the disturbance in training; below it there is too little to learn from
_HARMFUL, _HELPFUL = 1.2, 0.7  # the power left by feedforward, over that of the load
_GAIN_DOUBT, _LEAD_DOUBT = 0.2, 1.0  # standard deviations at the start, and the largest
_DRIFT = 0.025  # of those, in one tick


@dataclass(slots=True)
class AdaptiveLaw:
    """`gain`, `lead` (in ticks) and `share` (0 to 1) may be read at any time."""

    delay: float  # ticks from a step of the goal to its whole effect on the outlet
    usual_change: float  # the RMS of the disturbance's change in one tick, in training
    gains: tuple[float, float]
    leads: tuple[float, float]
    limits: tuple[float, float]  # of the command
    gain: float = 1.0
    lead: float = 0.0
    share: float = 1.0
    goal: float = 0.0

    _span: float = field(init=False)  # ticks; the time constant of every filter
    _line: list[float] = field(init=False)  # a ring of the last values of Δf
    _fraction: float = field(init=False)
    _newest: int = 0
    _forecast: float = math.nan
    _source: float = OUT
    _slope: float = 0.0
    _bend_power: float = 0.0
    _outlet: SensorWatch = field(default_factory=SensorWatch)
    _last_load: float = math.nan
    _load: float = 0.0  # this and the next two are high-passed
    _due: float = 0.0
    _due_bend: float = 0.0
    _middle_load: float = 0.0  # these three, one tick ago
    _middle_due: float = 0.0
    _middle_bend: float = 0.0
    _early_load: float = 0.0  # two ticks ago
    _due_power: float = 0.0
    _load_power: float = 0.0
    _error_power: float = 0.0
    _helps: bool = True
    _resting: int = 0  # ticks until a forecast is followed again
    _holding: int = 0  # ticks until the weights move again
    _gain_variance: float = _GAIN_DOUBT**2
    _lead_variance: float = _LEAD_DOUBT**2
    _covariance: float = 0.0

    def __post_init__(self) -> None:
        whole, self._fraction = split_samples(self.delay, 1.0)
        self._line = [0.0] * (whole + 3)
        self._span = max(1.5 * self.delay, 5.0)

    def step(
        self,
        forecast: float,
        source: float,
        outlet: float,
        modelled: float = 0.0,
        command: float = math.nan,
    ) -> float:
        """The goal for the next tick. `modelled` is the model's response to the command.

        While the command is not known, the weights hold.
        """
        before = self._line[self._newest]
        change = self._change(forecast, source)
        self._newest = (self._newest + 1) % len(self._line)
        self._line[self._newest] = change

        load = self._outlet.step(outlet) - modelled
        load_change, self._last_load = load - self._last_load, load
        if self._resting or math.isnan(load) or not self.limits[0] < command < self.limits[1]:
            self._holding = len(self._line)
        self._compare(load_change)
        quiet = self._due_power < (_QUIET * self.usual_change * self._span) ** 2
        if self._holding:
            self._holding -= 1
        elif not quiet and self._error_power < self._due_power:  # else it is an upset
            self._learn()

        self._judge()
        self.goal += self.share * (self.gain * change + self.lead * (change - before))
        return self.goal

    def _change(self, forecast: float, source: float) -> float:
        """Δf; but 0, and a rest, if a sensor is out or the forecast jumps."""
        # The model and the fallback differ by an offset, which is no change in the disturbance.
        change = forecast - self._forecast if source == self._source != OUT else self._slope
        power = (change - self._slope) ** 2
        self._forecast, self._source, self._slope = forecast, source, change
        if source != OUT:
            most = max(_JUMP**2 * self._bend_power, (_FREE_JUMP * self.usual_change) ** 2)
            self._bend_power += (min(power, most) - self._bend_power) / _JUMP_MEMORY
            if power <= most:
                return change
        self._resting = len(self._line)
        return 0.0

    def _compare(self, load_change: float) -> None:
        """Find what feedforward at its full share would have left of the load."""
        self._early_load, self._middle_load = self._middle_load, self._load
        self._middle_due, self._middle_bend = self._due, self._due_bend
        line, newest = self._line, self._newest
        early, middle = line[(newest + 1) % len(line)], line[(newest + 2) % len(line)]
        late = line[(newest + 3) % len(line)]
        due = late + self._fraction * (middle - late)
        bend = due - middle - self._fraction * (early - middle)
        if math.isnan(load_change):
            load_change = self.gain * due + self.lead * bend
        rate = 1 / self._span
        self._load += load_change - rate * self._load
        self._due += due - rate * self._due
        self._due_bend += bend - rate * self._due_bend
        error = self._load - self.gain * self._due - self.lead * self._due_bend
        self._due_power += rate * (self._due**2 - self._due_power)
        self._load_power += rate * (self._load**2 - self._load_power)
        self._error_power += rate * (error**2 - self._error_power)

    def _learn(self) -> None:
        """One step of the Kalman filter. Its noise is the recent error, so an upset slows it."""
        due, bend = self._middle_due, self._middle_bend
        smoothed = (self._early_load + 2 * self._middle_load + self._load) / 4
        error = smoothed - self.gain * due - self.lead * bend
        if self._gain_variance < _GAIN_DOUBT**2:
            self._gain_variance += (_DRIFT * _GAIN_DOUBT) ** 2
        if self._lead_variance < _LEAD_DOUBT**2:
            self._lead_variance += (_DRIFT * _LEAD_DOUBT) ** 2
        by_gain = self._gain_variance * due + self._covariance * bend
        by_lead = self._covariance * due + self._lead_variance * bend
        # Errors within two spans of each other are alike, and count as one.
        noise = 2 * self._span * max(self._error_power, error**2)
        variance = by_gain * due + by_lead * bend + noise
        if variance > 0:
            self.gain = _clip(self.gain + by_gain * error / variance, self.gains)
            self.lead = _clip(self.lead + by_lead * error / variance, self.leads)
            self._gain_variance -= by_gain * by_gain / variance
            self._lead_variance -= by_lead * by_lead / variance
            self._covariance -= by_gain * by_lead / variance

    def _judge(self) -> None:
        """Feedforward stops when it harms. After that or a rest, it must be seen to help."""
        if self._resting:
            self._resting -= 1
            self._helps, self._error_power = False, max(self._error_power, self._load_power)
        elif self._error_power > _HARMFUL * self._load_power + self.usual_change**2:
            self._helps = False
        elif self._error_power < _HELPFUL * self._load_power:
            self._helps = True
        self.share = min(self.share + 1 / self._span, 1.0) if self._helps else 0.0


def _clip(value: float, bounds: tuple[float, float]) -> float:
    return min(max(value, bounds[0]), bounds[1])
