"""What an FMU's file says about the model. Reading it runs none of the model's code."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from deadtime.checks import listing, require
from deadtime.errors import FileError

MAX_BYTES = 2_000_000_000
MAX_DESCRIPTION_BYTES = 200_000_000
MAX_FILES = 100_000
_DESCRIPTION = "modelDescription.xml"

Dependencies = dict[str, frozenset[str] | None]
"""The variables that each one depends on at once. None stands for all."""


class Variable(NamedTuple):
    name: str
    reference: int
    type: str
    """As FMI's functions spell it, such as Real, Float64 or Boolean."""
    causality: str
    variability: str
    dimensions: tuple[int | str, ...]
    """Each is a size, or the name of the variable that holds one."""
    start: Any
    """A number, text or a tuple of numbers, or None for a variable that cannot be set."""

    @property
    def numeric(self) -> bool:
        return self.type not in ("String", "Binary", "Clock")

    @property
    def tunable(self) -> bool:
        """Whether it can be set between steps."""
        return (self.causality, self.variability) == ("parameter", "tunable") or (
            self.causality == "input"
        )


@dataclass(frozen=True, eq=False)
class Archive:
    path: Path
    version: int
    identifier: str
    token: str
    step: float | None
    tolerance: float | None
    can_be_saved: bool
    variables: dict[str, Variable]
    feedthrough: Dependencies
    initial_feedthrough: Dependencies

    def names(self, causality: str) -> tuple[str, ...]:
        """The variables of that kind that a signal can carry."""
        return tuple(
            v.name for v in self.variables.values() if v.causality == causality and v.numeric
        )

    @cached_property
    def starts(self) -> dict[str, Any]:
        return {v.name: v.start for v in self.variables.values() if v.start is not None}

    def unpack(self, folder: Path) -> None:
        with _opened(self.path) as archive:
            unused = "sources/", "documentation/"
            needed = [each for each in archive.infolist() if not each.filename.startswith(unused)]
            archive.extractall(folder, needed)


def read_archive(path: Path) -> Archive:
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise FileError(f"Cannot read {path}: {reason}. Give the path of an .fmu file.") from None
    return _read(path, status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(32)
def _read(path: Path, *stamp: int) -> Archive:
    """The stamp is there for the cache, which must notice a new file of the same name."""
    fmpy = require("fmpy", "fmu")
    with _opened(path) as archive, path.open("rb") as file:
        members = {member.filename: member for member in archive.infolist()}
        if _DESCRIPTION not in members:
            raise _refused(path, f"has no {_DESCRIPTION} at its top level, so it is no FMU.")
        if members[_DESCRIPTION].file_size > MAX_DESCRIPTION_BYTES:
            raise _refused(path, f"has a {_DESCRIPTION} over {MAX_DESCRIPTION_BYTES / 1e6:g} MB.")
        # Many tools' FMUs break the schema in some small way, and run well.
        model = fmpy.read_model_description(file, validate=False)
        if model.fmiVersion == "1.0" or not model.coSimulation:
            kind = "FMI 1" if model.coSimulation else "model exchange or scheduled execution only"
            raise _refused(path, f"is for {kind}. Export it for FMI 2 or 3 co-simulation.")
        described = _described(path, model)
    platform = fmpy.platform if described.version == 2 else fmpy.platform_tuple
    binary = f"binaries/{platform}/{described.identifier}{fmpy.sharedLibraryExtension}"
    if binary not in members:
        others = {name.split("/")[1] for name in members if name.startswith("binaries/")}
        sources = ", or build its sources with `fmpy compile`" if model.buildConfigurations else ""
        raise _refused(
            path,
            f"has no binary for this platform ({binary}). Its platforms are: "
            f"{listing(sorted(others - {''})) or 'none'}. Export it for {platform}{sources}.",
        )
    return described


def _refused(path: Path, problem: str) -> FileError:
    return FileError(f"{path} {problem}")


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """The archive, once it is known to unpack within its own folder and within the limits."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if size > MAX_BYTES or len(members) > MAX_FILES:
                raise _refused(
                    path,
                    f"unpacks to {size / 1e9:.3g} GB in {len(members):,} files. The limits are "
                    f"{MAX_BYTES / 1e9:g} GB and {MAX_FILES:,} files.",
                )
            for member in members:
                _check_member(path, member)
            yield archive
    except FileError:
        raise
    except OSError as error:
        raise _refused(path, f"cannot be unpacked: {error.strerror or error}.") from None
    except Exception as error:  # FMPy and zipfile raise every kind for a damaged file
        raise _refused(
            path, f"is no FMU, or is damaged ({error!s:.200}). Copy or export it again."
        ) from None


def _check_member(path: Path, member: zipfile.ZipInfo) -> None:
    member.filename = member.filename.replace("\\", "/")  # as some Windows tools write it
    place = PureWindowsPath(member.filename)
    if place.anchor or ".." in place.parts:
        raise _refused(
            path, f"holds {member.filename!r:.80}, which leads out of its folder. Do not trust it."
        )
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _refused(path, "is packed by a method that FMI forbids. Zip it again with deflate.")


def _described(path: Path, model: Any) -> Archive:
    version, experiment = int(model.fmiVersion[0]), model.defaultExperiment
    steps = getattr(experiment, "stepSize", None), model.coSimulation.fixedInternalStepSize
    states = [unknown.variable.derivative for unknown in model.derivatives]
    return Archive(
        path,
        version,
        model.coSimulation.modelIdentifier,
        model.guid or "",
        _positive(steps[0]) or _positive(steps[1]),
        _positive(getattr(experiment, "tolerance", None)),
        model.coSimulation.canGetAndSetFMUstate and model.coSimulation.canSerializeFMUstate,
        {each.name: _variable(each, version) for each in model.modelVariables if not each.alias},
        _dependencies(model.outputs) | {state.name: frozenset() for state in states if state},
        _dependencies(model.initialUnknowns),
    )


def _positive(text: Any) -> float | None:
    value = float(text or 0)
    return value if value > 0 else None


def _dependencies(unknowns: list[Any]) -> Dependencies:
    return {
        unknown.variable.name: None
        if unknown.dependencies is None
        else frozenset(variable.name for variable in unknown.dependencies)
        for unknown in unknowns
    }


def _variable(given: Any, version: int) -> Variable:
    kind = {"Enumeration": "Integer" if version == 2 else "Int64"}.get(given.type, given.type)
    dimensions = tuple(d.variable.name if d.variable else d.start for d in given.dimensions)
    start = given.start
    if start is None or given.variability == "constant" or kind in ("Binary", "Clock"):
        start = None
    elif kind != "String":
        numbers = [float({"true": 1, "false": 0}.get(word, word)) for word in start.split()]
        start = tuple(numbers) if dimensions else numbers[0]
    return Variable(
        given.name,
        given.valueReference,
        kind,
        given.causality,
        given.variability,
        dimensions,
        start,
    )
