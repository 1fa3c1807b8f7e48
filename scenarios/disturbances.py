"""What the paper's loops are run against: the synthetic cases, or a user's log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

import deadtime
from deadtime.arrays import Array
from deadtime.diagrams import system_c
from deadtime.errors import FileError
from deadtime.predictors import Record
from deadtime.predictors.runtime import true_series
from deadtime.scenarios.cases import (
    CASES,
    HARD_CASES,
    SETPOINT,
    WARM_UP,
    case,
    case_name,
    first_scored,
    truth,
)

if TYPE_CHECKING:
    from deadtime.logs import Log

_RUN_IN = 600  # s; the attenuator forgets its start in half that


@dataclass(frozen=True)
class Disturbance:
    """A record of deviations from `level`, at the heater inlet, and from `inlet_level`."""

    name: str
    stem: str  # for file names
    record: Record
    level: float
    inlet_level: float
    first_scored: int = 0
    synthetic: bool = False
    unit: str = "°C"
    notes: tuple[str, ...] = ()
    modelled: bool = False  # whether the paper's attenuator made the heater inlet
    first_run: int = 0  # the sample at which a simulation starts
    errors: Array | None = None  # of the three thermometers, where the record is the truth

    @property
    def hard(self) -> bool:
        """Whether it is one of Cases 4-6, whose noise is too large to pass for a disturbance."""
        return self.errors is not None

    @property
    def gaps(self) -> NDArray[np.bool_]:
        inlet = self.record.inlet
        return np.isnan(self.record.target + (0 if inlet is None else inlet))

    @property
    def scored(self) -> NDArray[np.bool_]:
        """The samples that count: those with a heater inlet, after warm-up and `first_scored`."""
        ticks = np.arange(len(self.record.t))
        warm = ticks * self.record.sample_time >= WARM_UP
        return warm & (ticks >= self.first_scored) & np.isfinite(self.record.target)


def synthetic(hard: bool = False) -> list[Disturbance]:
    return list(map(_synthetic, HARD_CASES if hard else CASES))


def _synthetic(number: int) -> Disturbance:
    record, errors = truth(number) if number in HARD_CASES else (case(number), None)
    return Disturbance(
        case_name(number),
        f"case_{number}",
        record,
        SETPOINT,
        SETPOINT,
        first_scored(number),
        synthetic=True,
        first_run=max(first_scored(number) - _RUN_IN, 0),
        errors=errors,
    )


def logged(
    log: Log,
    inlet: str | int | None,
    heater_inlet: str | int | None,
    extras: Sequence[str | int] = (),
) -> Disturbance:
    """Each temperature about its mean over the training part, and the extras as they were logged.

    With no heater inlet, the paper's attenuator makes one from the inlet.
    """
    keys = [key for key in (inlet, heater_inlet) if key is not None]
    columns = [_deviations(log, key) for key in keys]
    (first, inlet_level), (last, level) = columns[0], columns[-1]
    target, notes = last.target, []
    if heater_inlet is None:
        notes.append(
            "The heater inlet is the paper's attenuator model applied to your inlet. It has no "
            "model error or noise, so a forecast of it does better than it would on the plant."
        )
        inputs = {"d_i": true_series(first.t, first.target)}
        run = deadtime.simulate(system_c.build(), first.t, inputs=inputs, start="steady")
        target = run["d_h"]
    others = {log.names[log.index(key)]: _deviations(log, key) for key in extras}
    readings = {name: each.target + mean for name, (each, mean) in others.items()}
    record = Record(
        last.t, target, None if inlet is None else first.target, readings, last.sample_time
    )
    unit = log.units[log.index(keys[-1])] or "as logged"
    if not unit.upper().endswith(("C", "K")):
        notes.append(f"mK stands for a thousandth of the log's unit ({unit}).")
    name, stem = log.path.name, log.path.stem
    return Disturbance(
        name,
        stem,
        record,
        level,
        inlet_level,
        unit=unit,
        notes=tuple(notes),
        modelled=heater_inlet is None,
    )


def _deviations(log: Log, key: str | int) -> tuple[Record, float]:
    if log.index(key) not in log.signals:
        raise FileError(f"Column {key!r} holds no readings. Pick another.\n{log!r}")
    record = Record(log.t, log.numbers(key))
    early = record.target[: record.split_points()[0]]
    if np.isnan(early).all():
        raise FileError(
            f"{log.path.name}: column {key!r} has no reading in its first {len(early)} samples. "
            "Pick another column, or a later span with --between."
        )
    level = float(np.nanmean(early))
    return Record(record.t, record.target - level, sample_time=record.sample_time), level
