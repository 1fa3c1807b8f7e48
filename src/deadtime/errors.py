"""The errors that bad input raises. The command line shows these without a traceback."""


class DeadtimeError(ValueError):
    """Input that cannot be used. The message names the place, the value and the remedy."""


class DiagramError(DeadtimeError):
    """A block's parameters or a diagram's wiring are wrong."""


class SimulationError(DeadtimeError):
    """A run could not go on: it overflowed, chattered or passed a limit."""


class DivergenceError(SimulationError):
    """A run grew without bound until it overflowed."""


class AnalysisError(DeadtimeError):
    """The diagram or the data do not have the property that was asked for."""


class FileError(DeadtimeError):
    """A log, a stored predictor or another file cannot be read or written."""


class MissingPackage(DeadtimeError, ModuleNotFoundError):
    """An optional package is needed."""


def no_place_for_compiled_code(cause: Exception) -> FileError:
    return FileError(
        f"Compiled code cannot be stored ({cause}). Set NUMBA_CACHE_DIR to a folder that is "
        "writable and has free space."
    )
