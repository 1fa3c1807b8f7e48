"""Feedforward that learns its actuator's gain and timing in service."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Final

from deadtime.arrays import Array
from deadtime.blocks.feedforward import FilteredInverse
from deadtime.blocks.predictor import NeuralPredictor, ramp_push, ramp_towards
from deadtime.model import Block, Clock, LinearBlock, Netlist, Wire
from deadtime.model.primitives import Previous

if TYPE_CHECKING:
    from deadtime.predictors.runtime import AdaptiveLaw, FeedforwardStream

_AT_LIMIT = 1e-9  # of a limit: a clipped command is on it only to rounding


@dataclass(frozen=True)
class AdaptiveFeedforward(Block):
    """u = −G⁻¹ ∫ share × (gain × f' + lead × f'') dt, for a forecast f of the disturbance.

    Call it on the predictor's channels, with `outlet=` the measured outlet and `command=` the
    whole command as the actuator gets it. Add its output to the command, whose controller must
    have integral action. It learns the gain and the lead from the outlet. The share falls to 0,
    and the output holds, while a sensor is out or feedforward is making the outlet worse.

    With neither of those two inputs it learns nothing, and judges itself by the target's sensor.

    Parameters
    ----------
    predictor
        A `Predictor`, the path of a saved one, or the name of a shipped one. Its horizon is best
        the plant's delay + `lag` + one sample.
    plant
        The model G of the actuator, from command to outlet.
    lag
        Of the `FilteredInverse`, in seconds.
    gains
        The least and the most that the gain may become. It starts at 1.
    max_lead
        How far the lead may move either way, in seconds. By default half the horizon.
    limits
        Those of the command. The weights hold while it is at one.
    held
        If true, the output is held for each sample and is that of `stream`. Use it with a PID
        whose period is the predictor's sample time. Otherwise the output has no jumps.
    monitor
        If true, the output is the vector (u, gain, lead in seconds, share).

    Examples
    --------
    >>> from deadtime.blocks import AdaptiveFeedforward, Heater
    >>> AdaptiveFeedforward("ridge-loop", Heater()).describe()
    'Ridge, 5.1 s ahead, through the inverse of Heater'
    """

    predictor: Any
    plant: LinearBlock
    lag: float = 0.1
    _: KW_ONLY
    gains: tuple[float, float] = (0.5, 2.0)
    max_lead: float | None = None
    limits: tuple[float, float] | None = None
    held: bool = False
    monitor: bool = False

    arity: ClassVar[tuple[int, float]] = (1, math.inf)
    ports: ClassVar[tuple[str, ...]] = ("outlet", "command")
    elementwise: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.check_numbers("lag", above=0)
        self.store("predictor", self._forecaster.predictor)
        try:
            low, high = map(float, self.gains)
        except TypeError, ValueError:
            low = high = math.nan
        if not 0 <= low <= 1 <= high < math.inf:
            raise self.refuse(f"gains is {self.gains!r}. Give (low, high) about 1, as (0.5, 2).")
        self.store("gains", (low, high))
        if self.max_lead is not None:
            self.check_numbers("max_lead", at_least=0)
        if self.limits is not None:
            self.store("limits", self.checked_limits(self.limits))

    @property
    def inverse(self) -> FilteredInverse:
        return FilteredInverse(self.plant, self.lag, name=self.name)

    @property
    def preview(self) -> float:
        """Seconds from a move of the inverse's input to its effect on the outlet."""
        return self.inverse.latency

    @property
    def _forecaster(self) -> NeuralPredictor:
        return NeuralPredictor(self.predictor, True, self.preview, name=self.name)

    @property
    def width(self) -> int:
        return 4 if self.monitor else 1

    @property
    def output_names(self) -> tuple[str, ...]:
        return ("u", "gain", "lead", "share") if self.monitor else ()

    def describe(self) -> str:
        ahead = f"{self.predictor.label}, {self.preview:g} s ahead"
        return f"{ahead}, through the inverse of {self.plant.label}"

    def law(self) -> AdaptiveLaw:
        """The adaptive law, as it is at the start."""
        from deadtime.predictors.runtime import AdaptiveLaw

        period, horizon = self.predictor.sample_time, self.predictor.horizon
        delay = self.preview / period + 1  # the ramp to each goal takes a sample
        lead = delay - horizon / period
        reach = (horizon / 2 if self.max_lead is None else self.max_lead) / period
        low, high = self.limits or (-math.inf, math.inf)
        slack = _AT_LIMIT * max((abs(x) for x in (low, high) if abs(x) < math.inf), default=0)
        leads, inside = (lead - reach, lead + reach), (low + slack, high - slack)
        return AdaptiveLaw(delay, self.predictor.usual_change, self.gains, leads, inside, lead=lead)

    def stream(self, sample_time: float | None = None) -> FeedforwardStream:
        """A fresh stream, for a command that is held between samples. `sample_time` is checked."""
        from deadtime.predictors.runtime import FeedforwardStream

        if sample_time is not None:
            self.predictor.check_sample_time(sample_time)
        return FeedforwardStream(self.predictor, self.law(), self.plant, self.inverse)

    def lower(self, net: Netlist, *inputs: Wire, **given: Wire) -> list[Wire]:
        from deadtime.predictors.runtime import WatchedForecasts

        period = self.predictor.sample_time
        clock = Clock(period)
        readings = self._forecaster.channels_among(inputs)
        if len(given) == 1:
            raise self.refuse("it learns from outlet= and command= together. Give both.")
        loop = [given["outlet"] if given else readings[self.predictor.channels.index("target")]]
        if self.held:
            loop += [net.channel(Previous(clock), given["command"])] if given else []
            return list(net.sampled(partial(_HeldRun, self), [*readings, *loop], clock, self.width))
        forecast = net.sampled(partial(WatchedForecasts, self.predictor), readings, clock, 2)
        loop += [self.plant.lower(net, given["command"]), given["command"]] if given else []
        push, *learned = net.sampled(partial(_Run, self), [*forecast, *loop], clock, self.width)
        return [-self.inverse.lower(net, ramp_towards(net, push, period)), *learned]


class _HeldRun:
    """The stream during one simulation."""

    _monitor: Final[bool]
    _channels: Final[int]

    def __init__(self, block: AdaptiveFeedforward) -> None:
        self._stream = block.stream()
        self._monitor = block.monitor
        self._channels = len(block.predictor.channels)

    def equilibrium(self, inputs: Array) -> Any:
        return self._outputs(0.0)

    def prepare_export(self) -> None:
        self._stream.prepare_export()

    def step(self, t: float, inputs: Array) -> Any:
        readings, loop = inputs[: self._channels], inputs[self._channels :]
        return self._outputs(self._stream.advance(readings, *loop.tolist()))

    def _outputs(self, u: float) -> Any:
        stream = self._stream
        return (u, stream.gain, stream.lead, stream.share) if self._monitor else u


class _Run:
    """The law during one simulation."""

    _monitor: Final[bool]

    def __init__(self, block: AdaptiveFeedforward) -> None:
        self._law, self._period = block.law(), block.predictor.sample_time
        self._monitor = block.monitor

    def equilibrium(self, inputs: Array) -> Any:
        return self._outputs(0.0)

    def prepare_export(self) -> None:
        """All of its state is already made."""

    def step(self, t: float, inputs: Array) -> Any:
        start = self._law.goal
        goal = self._law.step(*inputs.tolist())
        return self._outputs(ramp_push(start, goal))

    def _outputs(self, push: float) -> Any:
        law = self._law
        return (push, law.gain, law.lead * self._period, law.share) if self._monitor else push
