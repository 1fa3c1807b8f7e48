"""One running copy of an FMU's native code, with FMI 2 and 3 behind the same calls."""

import contextlib
import ctypes
import math
import shutil
import tempfile
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deadtime.blocks.fmu_archive import Archive, Variable
from deadtime.errors import SimulationError

_WARNING, _DISCARD, _FATAL = 1, 2, 4  # FMI's statuses
_LAST_SUCCESSFUL_TIME, _TERMINATED = 2, 3  # what FMI 2 can be asked after a step
_MESSAGES_KEPT = 5
_loading = threading.Lock()  # FMPy changes the working folder while it loads a library


class Port(NamedTuple):
    """Variables whose elements lie in a row, sorted by type since each type has its own call."""

    names: tuple[str, ...]
    """One for each element."""
    calls: tuple[tuple[str, tuple[int, ...], tuple[int, ...]], ...]
    """A type, its variables' references, and their elements' places in the row."""

    @classmethod
    def of(cls, sized: Iterable[tuple[Variable, int]]) -> Port:
        names: list[str] = []
        references, places = defaultdict(list), defaultdict[str, list[int]](list)
        for variable, count in sized:
            references[variable.type].append(variable.reference)
            places[variable.type] += range(len(names), len(names) + count)
            elements = [f"{variable.name}[{k}]" for k in range(count)]
            names += elements if variable.dimensions else [variable.name]
        return cls(tuple(names), tuple((t, (*references[t],), (*places[t],)) for t in places))


def converted(kind: str, name: str, value: Any) -> Any:
    """The value as that type holds it. A number is true above 0.5, and an integer is rounded."""
    if kind in ("Real", "Float64", "Float32", "String"):
        return value
    if kind == "Boolean":
        return value > 0.5
    limits = np.iinfo("int32" if kind == "Integer" else kind.lower())
    if not limits.min <= round(value) <= float(limits.max):
        raise SimulationError(
            f"{name} is {value:.12g}, but its type holds only {limits.min} to {limits.max}."
        )
    return min(round(value), limits.max)  # as a float, the largest 64-bit integer rounds up


def _terminate(fmu: Any) -> None:
    with contextlib.suppress(Exception):  # the results are in, and a model that has ended refuses
        fmu.terminate()


class Instance:
    """It has its own copy of the files, so even a model with global variables runs on threads.

    It starts in initialisation mode. A failure closes it.
    """

    def __init__(
        self,
        archive: Archive,
        label: str,
        time: float,
        tolerance: float | None,
        parameters: Mapping[str, Any],
    ) -> None:
        self._archive, self._label, self.time = archive, label, time
        self._log: deque[str] = deque(maxlen=_MESSAGES_KEPT)
        self._held, self._freeing, self._terminating = (contextlib.ExitStack() for _ in range(3))
        self.close = weakref.finalize(self, self._held.close)
        self._initializing = True
        self.parameters: dict[str, Any] = {}
        try:
            self._load(Path(self._held.enter_context(tempfile.TemporaryDirectory("-fmu"))))
            self._start(tolerance, parameters)
        except BaseException as error:
            raise self._failure("cannot start", error) from None

    def _load(self, folder: Path) -> None:
        from fmpy import fmi2, fmi3

        archive, log = self._archive, self._log
        archive.unpack(folder)
        slave = fmi2.FMU2Slave if archive.version == 2 else fmi3.FMU3Slave
        with _loading, contextlib.chdir("."):  # a failure would leave it in the FMU's folder
            self._fmu = fmu = slave(
                guid=archive.token, modelIdentifier=archive.identifier, unzipDirectory=str(folder)
            )
        self._held.callback(fmu.freeLibrary)

        def logger(*arguments: Any) -> None:
            *_, status, _category, message = arguments
            if status >= _WARNING and message:
                log.append(message.decode(errors="replace").strip())

        if archive.version == 2:
            fmu.instantiate(callbacks=self._callbacks(logger, folder))
        else:
            fmu.instantiate(logMessage=logger)
        self._held.enter_context(self._freeing)
        self._freeing.callback(getattr(fmu, f"fmi{archive.version}FreeInstance"), fmu.component)
        self._held.enter_context(self._terminating)

    def _callbacks(self, logger: Callable[..., None], folder: Path) -> Any:
        """FMI 2 logs as printf does. FMPy's library formats that, but has one logger to a copy."""
        import fmpy
        from fmpy import fmi2

        callbacks = fmi2.fmi2CallbackFunctions()
        callbacks.logger = fmi2.fmi2CallbackLoggerTYPE(logger)
        callbacks.allocateMemory = fmi2.defaultCallbacks.allocateMemory
        callbacks.freeMemory = fmi2.defaultCallbacks.freeMemory
        for shared in Path(fmpy.__path__[0], "logging", fmpy.platform).glob("logging.*"):
            with contextlib.suppress(OSError):  # built for another processor
                own = ctypes.CDLL(shutil.copy(shared, folder / f"fmpy-{shared.name}"))
                self._held.callback(fmpy.freeLibrary, own._handle)
                own.addLoggerProxy(ctypes.byref(callbacks))
        return callbacks

    def _start(self, tolerance: float | None, parameters: Mapping[str, Any]) -> None:
        def those(wanted: str) -> dict[str, Any]:
            variables = self._archive.variables
            return {n: v for n, v in parameters.items() if variables[n].causality == wanted}

        sizes, inputs = those("structuralParameter"), those("input")
        if sizes:
            self._fmu.fmi3EnterConfigurationMode(self._fmu.component)
            self.tune(sizes)
            self._fmu.fmi3ExitConfigurationMode(self._fmu.component)
        self.tune({name: value for name, value in parameters.items() if name not in inputs})
        if self._archive.version == 2:
            self._fmu.setupExperiment(tolerance, self.time)
            self._fmu.enterInitializationMode()
        else:
            self._fmu.enterInitializationMode(tolerance, self.time)
        self.tune(inputs)

    def tune(self, parameters: Mapping[str, Any]) -> None:
        """Set those that differ from what it has been given."""
        for name, value in parameters.items():
            if self.parameters.get(name) != value:
                values = value if isinstance(value, tuple) else (value,)
                self.set(Port.of([(self._archive.variables[name], len(values))]), values)
                self.parameters[name] = value

    def set(self, port: Port, values: Sequence[Any]) -> None:
        try:
            for kind, references, places in port.calls:
                typed = [converted(kind, port.names[k], values[k]) for k in places]
                getattr(self._fmu, "set" + kind)(references, typed)
        except Exception as error:
            raise self._failure(f"cannot take {', '.join(port.names):.80}", error) from None

    def get(self, port: Port) -> list[float]:
        values = [0.0] * len(port.names)
        try:
            for kind, references, places in port.calls:
                count = [len(places)] if self._archive.version == 3 else []
                got = getattr(self._fmu, "get" + kind)(references, *count)
                for k, value in zip(places, got, strict=True):
                    values[k] = float(bool(value) if kind == "Boolean" else value)
                    if not math.isfinite(value):
                        raise SimulationError(f"{port.names[k]} is {value}.")
        except Exception as error:
            raise self._failure("gives no outputs", error) from None
        return values

    def finish_initializing(self) -> None:
        try:
            if self._initializing:
                self._fmu.exitInitializationMode()
                self._terminating.callback(_terminate, self._fmu)
        except Exception as error:
            raise self._failure("cannot start", error) from None
        self._initializing = False

    def step(self, period: float, end: float) -> float | None:
        """Go on to the time `end`. If the model ends its simulation, gives the time at which."""
        try:
            ended = self._step(period)
        except Exception as error:
            raise self._failure("fails in its step", error) from None
        self.time = end
        self._log.clear()
        return ended

    def _step(self, period: float) -> float | None:
        try:
            outcome = self._fmu.doStep(self.time, period)
        except Exception as error:
            asks = self._archive.version == 2 and getattr(error, "status", None) == _DISCARD
            if asks and self._fmu.getBooleanStatus(_TERMINATED):
                return float(self._fmu.getRealStatus(_LAST_SUCCESSFUL_TIME))
            raise
        return outcome[3] if outcome and outcome[1] else None

    def saved(self) -> bytes:
        if not (self._archive.can_be_saved and self.close.alive):
            raise SimulationError(
                f"{self._label}: {self._archive.path.name} cannot save its state, so the "
                "simulation cannot be copied. Export it with that ability, or begin a new one."
            )
        state = self._fmu.getFMUState()
        try:
            return bytes(self._fmu.serializeFMUState(state))
        finally:
            self._fmu.freeFMUState(state)

    def restore(self, saved: bytes, time: float) -> None:
        self.finish_initializing()
        state = self._fmu.deserializeFMUState(saved)
        self._fmu.setFMUState(state)
        self._fmu.freeFMUState(state)
        self.time = time

    def _failure(self, what: str, error: BaseException) -> BaseException:
        if not self.close.alive or not isinstance(error, Exception):  # reported, or Ctrl-C
            self.close()
            return error
        self._terminating.pop_all()  # FMI forbids it after an error, and any call after a fatal one
        if getattr(error, "status", None) == _FATAL:
            self._freeing.pop_all()
        said = f" It says: {' '.join(self._log):.1000}" if self._log else ""
        self.close()
        return SimulationError(
            f"{self._label}: {self._archive.path.name} {what} at t = {self.time:.12g} s. "
            f"{str(error).rstrip('.')}.{said}"
        )
