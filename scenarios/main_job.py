"""What running a diagram file does: its loops against the disturbances, a table, and the files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import deadtime
from deadtime.diagrams.system_b import STABLE_GAINS
from deadtime.errors import DeadtimeError
from deadtime.logs import write_csv
from deadtime.model import Diagram
from deadtime.predictors import FeedforwardDesign, Predictor, load_predictor
from deadtime.scenarios import figure_2, figure_13, imperfect, output, schemes
from deadtime.scenarios.disturbances import Disturbance
from deadtime.scenarios.figure_13 import Results
from deadtime.scenarios.outcomes import Outcome, Simulator, respond
from deadtime.tables import table

_STEP_FIGURES = ("rise_time", "settling_time", "overshoot", "peak", "iae")


@dataclass(frozen=True)
class Report:
    results: Results
    steps: dict[str, dict[str, Any]]  # metrics by loop, then by the input that steps
    notes: list[str]
    files: list[Path]

    def as_dict(self) -> dict[str, Any]:
        return {
            "disturbances": {
                each.name: {label: outcome.as_dict() for label, outcome in outcomes.items()}
                for each, outcomes in self.results
            },
            "steps": {
                label: {source: metrics.as_dict() for source, metrics in by_source.items()}
                for label, by_source in self.steps.items()
            },
            "notes": self.notes,
            "files": [str(path) for path in self.files],
        }

    def __str__(self) -> str:
        header = [
            "Disturbance",
            "Loop",
            "RMS mK",
            "Peak-peak mK",
            "Effort",
            "Movement/s",
            "Fallback",
        ]
        if schemes.PID_ALONE in self.results[0][1]:
            header += ["Gain", "Imperfect"]
        outlets = table(
            header,
            (
                [each.name, label, *_cells(outcome, outcomes.get(schemes.PID_ALONE))]
                for each, outcomes in self.results
                for label, outcome in outcomes.items()
            ),
            text_columns=2,
        )
        steps = table(
            ("Unit step in", "Loop", "Rise s", "Settling s", "Overshoot %", "Peak", "IAE"),
            (
                [source, label, *(_number(getattr(by_source[source], x)) for x in _STEP_FIGURES)]
                for source in ("r", "d_i")
                for label, by_source in self.steps.items()
            ),
            text_columns=2,
        )
        legend = "Effort is the standard deviation of the heater's command; movement, its travel."
        written = f"Written to {self.files[0].parent}: {', '.join(x.name for x in self.files)}"
        return "\n\n".join([outlets, steps, "\n".join([legend, *self.notes, written])])


def feedforward(
    build: schemes.Build,
    disturbances: Sequence[Disturbance],
    folder: Path,
    simulate: Simulator,
    predictor_file: str | None = None,
    limits: Sequence[float] | None = None,
) -> Report:
    """The main job: the PID alone against the feedforward schemes, or against a saved predictor."""
    limited = build if limits is None else partial(build, limits=tuple(limits))
    results, notes = [], [imperfect.NOTE, _loop_note(schemes.pid_alone(limited))]
    if limits is not None:
        notes.append("The command is kept from {:g} to {:g}, except in the steps.".format(*limits))
    for each in disturbances:
        if predictor_file is None:
            each, predictors = schemes.standard(build, each)
            predictors = schemes.untrained(build, each) | predictors
        else:
            predictors = {Path(predictor_file).name: _usable(predictor_file, each)}
        absolute = predictor_file is not None and not each.synthetic
        results.append((each, imperfect.compare(limited, each, predictors, simulate, absolute)))
    first = results[0][0]
    if not first.synthetic:
        notes += _sensor_notes(predictors)
    if first.first_scored:
        start = first.record.t[first.first_scored]
        notes.append(f"{first.name} is scored from {start:g} s; the part before is for training.")
    if first.synthetic:
        files = [figure_2.draw(folder), figure_13.draw(results, folder)]
    else:
        files = [figure_13.draw(results, folder, f"system_c_ff_{first.stem}")]
    loops = {schemes.PID_ALONE: schemes.pid_alone(build)}
    blocks: Any = loops[schemes.PID_ALONE].blocks
    if blocks["heater"].delay <= blocks["tfa"].delay:  # else no sensor sees far enough ahead
        loops["Exact preview"] = build("ideal")
    return _report("c_ff", results, loops, notes, files, folder)


def feedback(
    system: str,
    build: Callable[..., Diagram],
    disturbances: Sequence[Disturbance],
    folder: Path,
    simulate: Simulator,
) -> Report:
    """System "a", "b" or "c". An unstable loop is named as such, and is not scored."""
    loops = {f"System {system}": build()}
    if system == "b":
        loops["System b, Kp {:g}, Ki {:g}".format(*STABLE_GAINS)] = build(*STABLE_GAINS)
    stable, notes = {}, []
    for label, diagram in loops.items():
        margins = deadtime.margins(diagram, "u")
        verdict = "is stable"
        if margins.stable:
            stable[label] = diagram
        else:
            pole = deadtime.poles(diagram, count=1)[0]
            verdict = f"is UNSTABLE (poles at {pole.real:+.4g} ± {abs(pole.imag):.4g}j /s)"
        notes.append(
            f"{label} {verdict}: gain margin {margins.gain:.3g}, phase margin {margins.phase:.1f}°."
        )
    results = [
        (each, {x: respond(d, each, _entry(system, each), simulate) for x, d in stable.items()})
        for each in disturbances
    ]
    first = disturbances[0]
    name = f"system_{system}" if first.synthetic else f"system_{system}_{first.stem}"
    files = [_draw_steps(loops, folder, f"system_{system}_steps", simulate)]
    files += [figure_13.draw(results, folder, name)] if stable else []
    return _report(system, results, loops, notes, files, folder)


def _loop_note(diagram: Diagram) -> str:
    """Which heater and PID the job uses. Their loop must be stable."""
    heater: Any = diagram.blocks["heater"]
    pid: Any = diagram.blocks["pid"]
    note = (
        f"The heater is {heater.gain:g} e^(−{heater.delay:g} s)/({heater.lag:g} s + 1), and the "
        f"PID has Kp {pid.kp:g}, Ki {pid.ki:g} and Kd {pid.kd:g}."
    )
    if not deadtime.margins(diagram.with_parameters({"pid.limits": None}), "u").stable:
        raise DeadtimeError(f"{note} That loop is unstable. Give --pid gains from deadtime tune.")
    return note


def _sensor_notes(predictors: dict[str, Any]) -> Iterable[str]:
    """What was made from the user's log, and from which sensors."""
    for label, choice in predictors.items():
        if isinstance(choice, FeedforwardDesign):
            yield f"{label}: " + str(choice).split("\n", 1)[1].replace("\n", "\n  ")
        elif isinstance(choice, Predictor):
            yield f"{label} reads: {', '.join(choice.channels)}."


def _entry(system: str, disturbance: Disturbance) -> dict[str, Any]:
    """In a and b the inlet is the heater's inlet. In c that adds to the outlet as d_o does."""
    record = disturbance.record
    noise = {} if disturbance.errors is None else {"n": disturbance.errors[-1]}
    if system == "c":
        return {"d_o": record.target} | noise
    return {"d_i": record.target if record.inlet is None else record.inlet} | noise


def _usable(path: str, disturbance: Disturbance) -> Any:
    predictor = load_predictor(path)
    predictor.readings(disturbance.record)  # refuses a recording that lacks one of its inputs
    return predictor


def _report(
    system: str,
    results: Results,
    loops: dict[str, Diagram],
    notes: list[str],
    files: list[Path],
    folder: Path,
) -> Report:
    for each, outcomes in results:
        notes += each.notes
        if missing := int(each.gaps.sum()):
            notes.append(
                f"{each.name} lacks {missing} samples. They reach a predictor as failed readings. "
                "A missing heater inlet is a straight line to the plant, and is not scored."
            )
        if outcomes:
            files.append(Path(folder, f"system_{system}_{each.stem}.csv"))
            _write_traces(files[-1], each.level, outcomes)
    steps = {
        label: {source: deadtime.step_metrics(diagram, source, "y") for source in ("r", "d_i")}
        for label, diagram in loops.items()
    }
    return Report(results, steps, notes, files)


def _write_traces(path: Path, level: float, outcomes: dict[str, Outcome]) -> None:
    columns: dict[str, np.ndarray] = {}
    for label, outcome in schemes.drawn(outcomes).items():
        columns |= {f"{label}: y": level + outcome.y, f"{label}: u": outcome.u}
    write_csv(path, outcome.t, columns | {"scored": outcome.scored})


def _draw_steps(loops: dict[str, Diagram], folder: Path, name: str, simulate: Simulator) -> Path:
    t = np.linspace(0, 400, 1601)
    figure, grid = output.panels(1, 2, (10, 3.8))
    for ax, source, heading in zip(grid[0], ("r", "d_i"), ("setpoint", "inlet"), strict=True):
        for label, diagram in loops.items():
            ax.plot(t, simulate(diagram, t, inputs={source: 1.0}, outputs=["y"])["y"], label=label)
        ax.set(xlabel="Time (s)", ylabel="Outlet (K)")
        output.title(ax, f"1 K step in the {heading}")
    output.legend_above(figure, grid[0, 0], 2)
    return output.save(figure, folder, name)


def _cells(outcome: Outcome, alone: Outcome | None) -> Iterable[str]:
    yield from map(_number, (1e3 * outcome.rms, 1e3 * outcome.peak_to_peak))
    yield from map(_number, (outcome.effort, outcome.movement))
    yield "" if outcome.fallback_share is None else f"{outcome.fallback_share:.0%}"
    if alone is not None:
        for pid, own in (alone.rms, outcome.rms), (alone.imperfect_rms, outcome.imperfect_rms):
            yield f"{pid / own:.1f}" if pid and own else ""


def _number(value: float) -> str:
    return {"nan": "", "inf": "never"}.get(str(value), f"{value:.4g}")
