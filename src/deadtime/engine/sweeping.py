"""`sweep`: many runs of one diagram, side by side."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain
from operator import call
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from deadtime.engine.cases import Cases, columns_of
from deadtime.engine.execution import stop_when
from deadtime.engine.run import Run
from deadtime.engine.settings import Settings, check_size, checked_times, output_names
from deadtime.engine.simulation import simulate
from deadtime.engine.sweep_result import Sweep
from deadtime.engine.sweep_tasks import Job
from deadtime.model import Block, Diagram, as_diagram, compile_diagram

_TASKS_PER_CORE = 8  # at the least, so that the cores finish at about the same time
_MOST_RUNS_PER_TASK = 256
_MOST_VALUES_PER_TASK = 200_000
_TASKS_AHEAD = 256  # submitted before their results are taken, which bounds the memory


def sweep(
    diagram: Diagram | Block,
    parameters: Mapping[str, Any],
    t: ArrayLike,
    inputs: Mapping[str, Any] | None = None,
    outputs: Iterable[str] | None = None,
    *,
    grid: bool = False,
    runs: int | None = None,
    seed: int = 0,
    metrics: Callable[[Run], Any] | None = None,
    traces: bool | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    **settings: Any,
) -> Sweep:
    """Simulate a diagram once for each set of parameter values.

    Parameters
    ----------
    diagram
        The diagram.
    parameters
        For each "block.parameter", block name or input name: a list of values, or a frozen
        scipy.stats distribution. Run k takes the k-th value of each list.
    t, inputs, outputs, settings
        As for `simulate`.
    grid
        Run every combination of the lists instead, the last one changing fastest.
    runs, seed
        How often to draw from the distributions. The same draws go with each listed case.
    metrics
        Maps a run to a number or an array, or to a dict or dataclass of them.
    traces
        Whether to keep the signals. By default they are kept unless `metrics` is given.
    executor
        Any `concurrent.futures` executor. By default, a thread for each core.
    progress
        Show a bar on a terminal once the sweep has taken a second.

    Returns
    -------
    Sweep
        Each kept signal and metric by name, with a row for each run, and why any run failed.

    Examples
    --------
    >>> from deadtime import sweep
    >>> from deadtime.diagrams import system_a
    >>> peak = lambda run: run["y"].max()
    >>> gains = {"pid.ki": [6, 9, 12]}
    >>> sweep(system_a.build(), gains, range(100), {"r": 1}, metrics=peak)["value"].round(2)
    array([1.  , 1.22, 1.51])
    """
    diagram = as_diagram(diagram)
    from tqdm import tqdm  # slow to load, and a lone simulation has no use for it

    times = checked_times(t)
    inputs = {} if inputs is None else inputs
    columns = columns_of(parameters, grid, runs, seed)
    count = len(next(iter(columns.values())))
    system = compile_diagram(diagram, inputs)
    names = output_names(outputs, system.signals)
    widths = {name: len(system.signal(name)) for name in names}
    keeps_signals = metrics is None if traces is None else traces
    size = len(times) * sum(widths.values())
    check_size(keeps_signals * count * size, "Ask for fewer times or outputs=, or only metrics=.")
    shares = count // (_TASKS_PER_CORE * (os.process_cpu_count() or 1))
    per_task = max(min(shares, _MOST_RUNS_PER_TASK, _MOST_VALUES_PER_TASK // (size + 1)), 1)
    chosen = Settings(**(simulate.__kwdefaults__ or {}) | settings)
    job = Job(diagram, times, dict(inputs), names, keeps_signals, metrics, chosen, per_task)
    cases = Cases(np.arange(count), columns)
    job.check(cases)

    result = Sweep(diagram.name, times, columns, widths if keeps_signals else {})
    # A compiled image holds addresses, so another process must compile for itself.
    tasks = (partial(job, some) for some in cases.parts(per_task)) if executor else job.tasks(cases)
    first_error = None
    bar = tqdm(total=count, unit="run", delay=1, disable=None if progress else True)
    with bar, thread_pool(executor) as pool:
        # Not `pool.map`, since Dask's takes no buffersize.
        outcomes = Executor.map(pool, call, tasks, buffersize=_TASKS_AHEAD)
        for outcome in chain.from_iterable(outcomes):
            result.enter(outcome.numbers, outcome.values, outcome.figures, outcome.errors)
            first_error = first_error or outcome.errors.get(0)
            bar.update(min(len(outcome.numbers), count - bar.n))
    result.failed = dict(sorted(result.failed.items()))
    if first_error is not None and len(result.failed) == count:
        first_error.add_note("Every run of the sweep failed; this is the first.")
        raise first_error
    return result


@contextmanager
def thread_pool(executor: Executor | None = None) -> Iterator[Executor]:
    if executor is not None:
        yield executor
        return
    # The kernel releases the interpreter's lock, so threads use every core and nothing is pickled.
    stop = threading.Event()
    cores = os.process_cpu_count()
    with ThreadPoolExecutor(cores, initializer=stop_when, initargs=(stop,)) as threads:
        try:
            yield threads
        finally:
            stop.set()
            threads.shutdown(cancel_futures=True)
