"""A diagram's named parameters on some logs, as a regression."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from deadtime.arrays import Array
from deadtime.bounds import Bounds
from deadtime.checks import as_number
from deadtime.engine import Settings, Trials, changed
from deadtime.identify.diagram_record import DiagramRecord
from deadtime.identify.regression import Parameter, Regression
from deadtime.model import Diagram

_LOGARITHMIC_RATIO = 10.0  # of a range's ends
_UNITS_PER_RANGE = 1000.0
_DIFFERENCE = 0.01  # of a value, times the root of the tolerance: far above the engine's error
_REMEMBERED = 2  # calls, since a solve begins where the one before ended
_LARGEST = 1e50  # of a weighted signal; beyond it a trial has diverged


class Rig:
    """The diagram on each log. The parameters are the shared ones, and then each log's own."""

    def __init__(
        self,
        diagram: Diagram,
        ranges: Mapping[str, Any],
        records: Sequence[DiagramRecord],
        settings: Settings,
    ) -> None:
        self.diagram, self.records, self.settings = diagram, records, settings
        self.shared = list(ranges)
        self.bounds = [Bounds(diagram, ranges)] if ranges else []
        self.names = list(ranges)
        self.guess = [_present(diagram, records[0].inputs, path) for path in ranges]
        self.places: list[dict[str, int]] = []
        """For each log, where each parameter that it uses is among all of them."""
        self.trials = []
        self.on_trials: Callable[[int], object] = int
        """Is told how many more trials have run."""
        self._recent: dict[tuple[int, bytes], list[Array]] = {}
        for record in records:
            own, inputs = changed(diagram, record.inputs, record.known)
            places = {path: k for k, path in enumerate(ranges) if path not in record.known}
            self.bounds += [Bounds(own, record.ranges)] if record.ranges else []
            for path in record.ranges:
                places[path] = len(self.names)
                self.names.append(f"{path} ({record.name})" if len(records) > 1 else path)
                self.guess.append(_present(own, inputs, path))
            self.places.append(places)
            own_settings = self.settings_of(record)
            self.trials.append(
                Trials(own, [*places], record.t, inputs, record.signals, own_settings)
            )
        self.low = np.array([end for bounds in self.bounds for end in bounds.low])
        self.high = np.array([end for bounds in self.bounds for end in bounds.high])

    def settings_of(self, record: DiagramRecord) -> Settings:
        if record.start_time is None:
            return self.settings
        return self.settings._replace(start_time=record.start_time)

    def outputs(self, rows: Array) -> list[Array]:
        """For each log: by row of values, by signal and by time."""
        if (key := (len(rows), rows.tobytes())) not in self._recent:
            self._recent = dict([*self._recent.items()][-_REMEMBERED:])
            self._recent[key] = self._outputs(rows)
            self.on_trials(len(rows))
        return self._recent[key]

    def _outputs(self, rows: Array) -> list[Array]:
        results = []
        for trials, places in zip(self.trials, self.places, strict=True):
            # Rows that differ only in another log's own parameters are one run.
            keys = [*map(tuple, rows[:, [*places.values()]].tolist())]
            distinct = {key: k for k, key in enumerate(dict.fromkeys(keys))}
            results.append(trials(np.array([*distinct]))[[distinct[key] for key in keys]])
        return results

    def with_values(self, values: Array) -> list[tuple[Diagram, dict[str, Any]]]:
        """Each log's diagram and inputs."""
        return [
            changed(self.diagram, r.inputs, r.known | {p: values.item(k) for p, k in at.items()})
            for r, at in zip(self.records, self.places, strict=True)
        ]


def _present(diagram: Diagram, inputs: Mapping[str, Any], path: str) -> float:
    """NaN if it is not a number."""
    is_input = path.partition("[")[0] in diagram.inputs
    return as_number(inputs.get(path) if is_input else diagram.parameter(path))


@dataclass(frozen=True, eq=False)
class DiagramProblem(Regression):
    """The target is each log's signals in a row, over their `sizes`. There is no weight to find.

    `used` marks each log's readings that count. Parameters among `profiled` may have their
    intervals found by stepping them in ratios.
    """

    rig: Rig
    used: list[np.ndarray]
    sizes: dict[str, float]
    profiled: frozenset[str] = frozenset()
    gain: float = field(default=1.0, kw_only=True)

    @cached_property
    def units(self) -> Array:
        return (self.rig.high - self.rig.low) / _UNITS_PER_RANGE

    @cached_property
    def parameters(self) -> list[Parameter]:
        rig = self.rig
        return [
            Parameter(
                name,
                low / unit,
                high / unit,
                is_scale=name in self.profiled,
                logarithmic=0 < _LOGARITHMIC_RATIO * low < high,
            )
            for name, low, high, unit in zip(rig.names, rig.low, rig.high, self.units, strict=True)
        ]

    def natural(self, x: Array) -> Array:
        """The values in the user's units, along the last axis."""
        return np.exp(x, where=self.logarithmic, out=np.array(x)) * self.units

    def unknowns(self, values: Array) -> Array:
        return self.encode(np.clip(values, self.rig.low, self.rig.high) / self.units)

    @property
    def masks(self) -> list[np.ndarray]:
        return self.used

    def in_a_row(self, logs: Sequence[Array]) -> Array:
        """From an array for each log, which ends in signals by times."""
        pairs = zip(logs, self.used, strict=True)
        return np.concatenate([values[..., used] for values, used in pairs], axis=-1)

    @cached_property
    def signals(self) -> np.ndarray:
        """Which signal each entry of the target belongs to, by its place in `sizes`."""
        order = list(self.sizes)
        numbers = [np.vstack([*map(order.index, record.signals)]) for record in self.rig.records]
        return self.in_a_row([n * used for n, used in zip(numbers, self.used, strict=True)])

    @cached_property
    def divisors(self) -> Array:
        return np.array([*self.sizes.values()])[self.signals]

    @cached_property
    def target(self) -> Array:
        return self.in_a_row([record.readings for record in self.rig.records]) / self.divisors

    def models(self, points: Array, weights: Array | None = None) -> Array:
        models = self.in_a_row(self.rig.outputs(self.natural(points))) / self.divisors
        models[~(np.abs(models).max(axis=1) < _LARGEST)] = np.nan
        return models

    def columns(self, x: Array) -> Array:
        return self.models(x[None])

    def scales(self, x: Array) -> Array:
        return np.where(self.logarithmic, 1, np.clip(np.abs(x), 30, _UNITS_PER_RANGE))

    def differences(self, x: Array) -> Array:
        sizes = np.where(self.logarithmic, 1, np.clip(np.abs(x), 1, _UNITS_PER_RANGE))
        return _DIFFERENCE * math.sqrt(self.rig.settings.tolerance) * sizes
