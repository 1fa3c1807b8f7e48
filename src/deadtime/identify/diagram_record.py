"""One log as a diagram is fitted to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deadtime.arrays import Array, column, rising_times
from deadtime.errors import AnalysisError
from deadtime.identify.record import MAX_ROWS, Record
from deadtime.model import Diagram, Series, compile_diagram
from deadtime.names import locate

_FEWEST_READINGS = 6


@dataclass(frozen=True, eq=False)
class Experiment:
    """One of several logs for `fit_diagram`.

    Parameters
    ----------
    t, inputs, measured
        As for `fit_diagram`.
    own
        Parameters that hold for this log alone, such as its initial states. Each is a value, or a
        range (low, high) within which it is fitted.
    name
        What results call it; "log 1", "log 2" and so on by default.
    start_time
        When its run begins, as for `simulate`.
    """

    t: ArrayLike
    inputs: Mapping[str, Any] | None
    measured: Mapping[str, ArrayLike]
    own: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    start_time: float | None = None


@dataclass(frozen=True, eq=False)
class DiagramRecord:
    """A checked experiment. `readings` has a row for each of `signals`, with NaN for no reading."""

    name: str
    t: Array
    inputs: dict[str, Any]
    signals: list[str]
    readings: Array
    known: dict[str, Any]
    ranges: dict[str, Any]
    start_time: float | None


def checked_record(diagram: Diagram, given: Experiment, name: str) -> DiagramRecord:
    t = rising_times(given.t)
    if len(t) > MAX_ROWS:
        raise AnalysisError(f"It has {len(t):,} rows, and the limit is {MAX_ROWS:,}. Fit a part.")
    inputs = {} if given.inputs is None else given.inputs
    for argument, value, example in [
        ("inputs", inputs, "{'u': u}"),
        ("measured", given.measured or None, "{'y': y}"),
        ("own", given.own, "{'tank.initial': (0, 2)}"),
    ]:
        if not isinstance(value, Mapping):
            raise AnalysisError(f"{argument} is {value!r:.60}. Give a dict such as {example}.")
    inputs = {key: _source(diagram, key, value, t) for key, value in inputs.items()}
    widths = {key: len(bus) for key, bus in compile_diagram(diagram, inputs).signals.items()}
    columns = {}
    for signal, values in given.measured.items():
        part = locate(signal, widths)[1]
        if (width := part.stop - part.start) == 1:
            columns[signal] = values
        elif np.shape(values) == (len(t), width):
            columns |= {f"{signal}[{k}]": np.asarray(values)[:, k] for k in range(width)}
        else:
            raise AnalysisError(
                f"{signal!r} has {width} elements. Give a column for each, or name one, as "
                f"'{signal}[0]'."
            )
    readings = np.array([_readings(signal, values, t) for signal, values in columns.items()])
    # A tuple of two is a range. A list is a value, so that a whole initial state can be given.
    ranges = {key: v for key, v in given.own.items() if isinstance(v, tuple) and len(v) == 2}
    known = {key: value for key, value in given.own.items() if key not in ranges}
    return DiagramRecord(name, t, inputs, list(columns), readings, known, ranges, given.start_time)


def _readings(signal: str, given: Any, t: Array) -> Array:
    values = column(f"The measured {signal!r}", given, len(t))
    if (count := np.isfinite(values).sum()) < _FEWEST_READINGS:
        raise AnalysisError(
            f"{signal!r} has {count} readings. A fit needs at least {_FEWEST_READINGS}."
        )
    return np.where(np.isfinite(values), values, np.nan)


def _source(diagram: Diagram, name: str, given: Any, t: Array) -> Any:
    """A column becomes a `Series`: held if it jumps between levels, and else joined by lines."""
    part = locate(name, diagram.inputs, "input")[1]
    width = part.stop - part.start
    is_array = isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0
    if not is_array or (width > 1 and np.shape(given) != (len(t), width)) or len(given) == 1:
        return given
    if width > 1:
        return [_source(diagram, f"{name}[{k}]", np.asarray(given)[:, k], t) for k in range(width)]
    values = column(f"The input {name!r}", given, len(t))
    if not (known := np.isfinite(values)).any():
        raise AnalysisError(f"The input {name!r} has no readings. Check the column.")
    is_stepwise = Record(t, values, values, None).input_is_stepwise()
    return Series(t[known], values[known], "hold" if is_stepwise else "linear")
