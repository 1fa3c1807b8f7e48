"""The study's training runs. Each is saved as it ends, so a stopped study takes up where it was."""

import hashlib
import math
from collections.abc import Iterable
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from deadtime.arrays import Array
from deadtime.blocks import CascadedTFA
from deadtime.errors import FileError
from deadtime.predictors import EPOCHS, MODELS, Predictor, Record, Response, load_predictor, train
from deadtime.scenarios.cases import CASES, HARD_CASES, case, first_scored

HORIZON = 5  # s: the heater's delay
RAMP_HORIZON = 6.1  # s: the delay, the inverse's filter and the sample that a ramp takes


class Training(NamedTuple):
    model: str
    horizon: float = HORIZON
    seed: int = 0
    through_loop: bool = False


def sensitivity() -> Response:
    """From a disturbance at the heater's inlet to the outlet, under the paper's PID alone."""
    from deadtime import transfer
    from deadtime.diagrams import system_a

    return transfer(system_a.build(), "d_i", "y")


def train_on_case(run: Training, epochs: int = EPOCHS, number: int = 1) -> Predictor:
    return train(
        case(number),
        run.model,
        horizon=run.horizon,
        physics=CascadedTFA(),
        loop=sensitivity() if run.through_loop else None,
        epochs=epochs,
        seed=run.seed,
    )


@dataclass(frozen=True)
class Study:
    """The study's size, its folder, and the `concurrent.futures` executor that trains, if any.

    With `hard`, it runs on Cases 4-6 in place of Cases 1-3.
    """

    folder: Path
    models: tuple[str, ...] = tuple(MODELS)
    seeds: int = 10
    epochs: int = EPOCHS
    horizons: tuple[int, ...] = tuple(range(1, 16))
    executor: Executor | None = None
    progress: bool = True
    hard: bool = False

    @classmethod
    def quick(cls, folder: Path, executor: Executor | None = None) -> Study:
        """Every table and figure, from networks too briefly trained to be judged."""
        return cls(folder, seeds=2, epochs=2, horizons=(1, 5, 10, 15), executor=executor)

    @property
    def cases(self) -> tuple[int, ...]:
        """The case that models are trained on, and then the unseen ones."""
        return HARD_CASES if self.hard else CASES

    @property
    def heading(self) -> str:
        return f"Synthetic Cases {self.cases[0]}-{self.cases[-1]}"

    @cached_property
    def records(self) -> dict[int, Record]:
        return {number: case(number) for number in self.cases}

    def repeats(self, model: str) -> list[Training]:
        """One run for each seed, or a single one where nothing is random."""
        seeds = 1 if MODELS[model].closed_form else self.seeds
        return [Training(model, seed=seed) for seed in range(seeds)]

    def forecasts(self, predictor: Predictor, number: int) -> tuple[Array, Array, Array]:
        """Times, measurements and forecasts on a case's unseen part, with no guard."""
        record = self.records[number]
        ticks = slice(first_scored(number), len(record.t) - math.ceil(predictor.horizon))
        forecast = predictor.predict(record, guard=False).values
        measured = record.ahead(predictor.horizon)
        return record.t[ticks] + predictor.horizon, measured[ticks], forecast[ticks]

    def trained(self, runs: Iterable[Training]) -> dict[Training, Predictor]:
        """The predictor of each run: read from the folder, or else trained and saved there."""
        wanted = dict.fromkeys(runs)
        done = {run: found for run in wanted if (found := self._saved(run))}
        missing = [run for run in wanted if run not in done]
        hidden = not (self.progress and missing)
        with tqdm(desc="Training", total=len(wanted), initial=len(done), disable=hidden) as bar:
            for run, predictor in self._train(missing):
                predictor.save(self._path(run))
                done[run] = predictor
                bar.update()
        return {run: done[run] for run in wanted}

    def _train(self, runs: list[Training]) -> Iterable[tuple[Training, Predictor]]:
        settings = self.epochs, self.cases[0]
        if self.executor is None:
            yield from ((run, train_on_case(run, *settings)) for run in runs)
            return
        futures = {self.executor.submit(train_on_case, run, *settings): run for run in runs}
        try:
            # A failed run waits until the others are saved.
            for future in as_completed(futures):
                if future.exception() is None:
                    yield futures[future], future.result()
            for future in futures:
                future.result()
        finally:
            for future in futures:
                future.cancel()

    def _saved(self, run: Training) -> Predictor | None:
        try:
            return load_predictor(self._path(run))
        except FileError:
            return None

    def _path(self, run: Training) -> Path:
        name = f"{run.model}-{run.horizon:g}s-seed{run.seed}{'-loop' * run.through_loop}.npz"
        return Path(self.folder, "runs", f"{self._data_digest}-{self.epochs}-epochs", name)

    @cached_property
    def _data_digest(self) -> str:
        """Keeps runs on other data from being taken for these."""
        start = self.records[self.cases[0]].target[:1000]
        return hashlib.sha256(start.round(7).tobytes()).hexdigest()[:8]
