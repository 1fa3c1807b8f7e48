"""The physical model inside a predictor, advanced exactly from one sample to the next."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deadtime.arrays import Array
from deadtime.checks import check_choice
from deadtime.errors import DeadtimeError
from deadtime.predictors.runtime.compiled import compiled, per_tick
from deadtime.predictors.runtime.record import FAILED_READING
from deadtime.sampling import split_samples, transition
from deadtime.threads import one_thread

if TYPE_CHECKING:
    from deadtime.model import LinearBlock

MAX_STATES = 500
MAX_DELAY_SAMPLES = 1_000_000


def check_span(name: str, seconds: float, sample_time: float) -> None:
    if seconds > MAX_DELAY_SAMPLES * sample_time:
        raise DeadtimeError(
            f"The {name} ({seconds:g} s) is over {MAX_DELAY_SAMPLES} samples of "
            f"{sample_time:g} s. Use a longer sample time."
        )


class SampledPhysics(NamedTuple):
    """Rows that act on z = (state at the last tick, last inlet, this inlet)."""

    rows: Array  # the next state, then the output now, then the output at the horizon
    lags: NDArray[np.int64]  # ticks by which each of the two outputs is further delayed
    steady: Array  # the resting state, then the output, for a unit inlet
    offset: float


@dataclass(frozen=True, eq=False)
class Physics:
    """x' = Ax + Bu, y(t + delay) = Cx + Du + offset, with `matrix` = [[A, B], [C, D]].

    `between` says how the inlet moves between samples: "linear" for a temperature, "hold" for a
    command.
    """

    matrix: Array
    delay: float = 0.0
    offset: float = 0.0
    between: str = "linear"
    notes: tuple[str, ...] = ()  # from the fit that gave it

    def __post_init__(self) -> None:
        shape = self.matrix.shape
        if len(shape) != 2 or not 0 < shape[0] == shape[1] <= MAX_STATES + 1:
            raise DeadtimeError(
                f"The physical model's system matrix has shape {shape}. It needs one input, one "
                f"output and at most {MAX_STATES} states."
            )
        if not np.isfinite([*self.matrix.flat, self.delay, self.offset]).all() or self.delay < 0:
            raise DeadtimeError("The physical model needs finite numbers and a delay of 0 or more.")
        check_choice("between", self.between, "linear", "hold")
        growth = np.linalg.eigvals(self.matrix[:-1, :-1]).real.max(initial=0)
        if growth > 1e-9:
            raise DeadtimeError(
                f"The physical model has a pole at +{growth:.4g} /s, so its baseline would grow "
                "without bound. Give a stable model."
            )

    @classmethod
    def of(cls, block: LinearBlock, offset: float = 0.0, between: str = "linear") -> Physics:
        """The physics of any single-input linear block."""
        if not hasattr(block, "realization"):
            raise DeadtimeError(
                f"physics is {block!r}. Give a linear block such as FOPDT(...), or 'fit'."
            )
        a, b, c, d = block.realization()
        notes = getattr(block, "notes", ())
        return cls(
            np.block([[a, b], [c, d]]).astype(float), block.dead_time, offset, between, notes
        )

    @property
    def settling_time(self) -> float:
        """The delay and four times the sum of the lags, in seconds. An integrator adds none."""
        rates = -np.linalg.eigvals(self.matrix[:-1, :-1]).real
        return self.delay + 4 * float(np.sum(1 / rates[rates > 1e-9]))

    def sampled(self, sample_time: float, horizon: float) -> SampledPhysics:
        """Where the horizon passes the delay, the inlet is taken to stay at its last reading."""
        check_span("physical model's delay", self.delay, sample_time)
        states = len(self.matrix) - 1
        at_tick = self._within_sample(sample_time, sample_time)
        at_tick[-1] = np.eye(states + 2)[-1]
        outputs, lags = [], []
        for age in (self.delay, self.delay - horizon):
            lag, fraction = split_samples(max(age, 0), sample_time)
            if fraction:
                reached = self._within_sample((1 - fraction) * sample_time, sample_time)
            else:
                reached = self._within_sample(max(-age, 0), np.inf)[:, :-1] @ at_tick
            outputs.append(self.matrix[-1] @ reached)
            lags.append(lag)
        if not np.isfinite([*at_tick, *outputs]).all():
            raise DeadtimeError(
                f"The physical model overflows at {sample_time:g} s a sample. Rescale it."
            )
        rest = np.linalg.lstsq(self.matrix[:-1, :-1], -self.matrix[:-1, -1])[0]
        return SampledPhysics(
            np.vstack([at_tick[:-1], *outputs]),
            np.array(lags, dtype=np.int64),
            np.append(rest, self.matrix[-1] @ np.append(rest, 1)),
            float(self.offset),
        )

    def _within_sample(self, elapsed: float, sample_time: float) -> Array:
        """The map from z to (state, inlet) at `elapsed` seconds after the last tick."""
        slope = 1 / sample_time if self.between == "linear" else 0
        with one_thread():
            reached = transition(self.matrix[:-1, :-1], self.matrix[:-1, -1], elapsed, slope)
        reached[:, -2] -= reached[:, -1]  # the last column acted on the inlet's change
        return reached


class _Memory(NamedTuple):
    from_zero: bool
    z: Array
    moved: Array  # room for rows × z
    delay_line: Array
    ticks: NDArray[np.int64]


class PhysicsFilter:
    """Runs the physical model. It starts steady at the first inlet reading, or `from_zero`."""

    _model: Final[SampledPhysics]

    def __init__(self, model: SampledPhysics, from_zero: bool) -> None:
        self._model = model
        z, moved = np.zeros((2, model.rows.shape[1]))
        delay_line = np.zeros((model.lags.max() + 1, 2))
        self._memory = _Memory(from_zero, z, moved, delay_line, np.zeros(1, dtype=np.int64))

    def step(self, inlet: float) -> tuple[float, float]:
        """The output now and at the horizon; NaN until the inlet is first read.

        Through a gap the inlet is taken to stay at its last reading.
        """
        return _move(inlet, self._model, self._memory)

    def advance(self, inlets: Array) -> Array:
        """A row for each `step`."""
        return _move_all(inlets, self._model, self._memory)


@compiled()
def _move_all(inlets: Array, model: SampledPhysics, memory: _Memory) -> Array:
    outputs = np.empty((len(inlets), 2))
    for k in range(len(inlets)):
        outputs[k, 0], outputs[k, 1] = _move(inlets[k], model, memory)
    return outputs


@per_tick
def _move(inlet: float, model: SampledPhysics, memory: _Memory) -> tuple[float, float]:
    from_zero, z, moved, delay_line, ticks = memory
    states, tick, read = len(z) - 2, ticks[0], abs(inlet) < FAILED_READING
    if tick == 0 and not read:
        return np.nan, np.nan
    if tick == 0 and not from_zero:
        for i in range(states):
            z[i] = model.steady[i] * inlet
        z[states] = inlet
        for i in range(len(delay_line)):
            delay_line[i, 0] = model.steady[states] * inlet
            delay_line[i, 1] = delay_line[i, 0]
    z[-1] = inlet if read else z[-2]
    for i in range(len(z)):
        total = 0.0
        for j in range(len(z)):
            total += model.rows[i, j] * z[j]
        moved[i] = total
    for i in range(states):
        z[i] = moved[i]
    z[-2] = z[-1]
    for i in range(2):
        delay_line[tick % len(delay_line), i] = moved[states + i]
    ticks[0] += 1
    now = delay_line[(tick - model.lags[0]) % len(delay_line), 0]
    ahead = delay_line[(tick - model.lags[1]) % len(delay_line), 1]
    return now + model.offset, ahead + model.offset
