"""The PID alone and the feedforward schemes, side by side on one disturbance."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

import deadtime
from deadtime.arrays import Array
from deadtime.blocks import PID, AdaptiveFeedforward, FilteredInverse, Heater, NeuralPredictor
from deadtime.model import Diagram
from deadtime.predictors import SAMPLE_TIME_TOLERANCE, Record, design_feedforward, train
from deadtime.predictors.runtime import SHIPPED_FOLDER
from deadtime.scenarios.cases import case
from deadtime.scenarios.disturbances import Disturbance
from deadtime.scenarios.outcomes import Outcome, Simulator, respond

Build = Callable[..., Diagram]

PID_ALONE = "PID alone"
LEAD_LAG = "Lead-lag"
UNTRAINED = "Untrained ramp"
PAPER = "Paper's scheme"
LOOP_TRAINED = "Loop-trained ramp"
ADAPTIVE = "Adaptive"
HARD_NETWORK = SHIPPED_FOLDER / "physics-cnn-lstm-case-4.npz"


def pid_alone(build: Build) -> Diagram:
    return build("none")


def drawn(outcomes: Mapping[str, Outcome]) -> dict[str, Outcome]:
    """The schemes whose traces are drawn and saved. The two untrained ones are only tabled."""
    return {label: x for label, x in outcomes.items() if label not in (LEAD_LAG, UNTRAINED)}


def compare(
    build: Build,
    disturbance: Disturbance,
    predictors: Mapping[str, Any],
    simulate: Simulator,
    absolute: bool = False,
    noise: Array | None = None,
) -> dict[str, Outcome]:
    """The PID alone, then `build(predictor)` for each predictor."""
    outcomes = {PID_ALONE: without_feedforward(build, disturbance, simulate, noise)}
    for label, choice in predictors.items():
        diagram = build(choice, recorded=True)
        outcomes[label] = with_feedforward(diagram, disturbance, simulate, absolute, noise)
    return outcomes


def without_feedforward(
    build: Build, disturbance: Disturbance, simulate: Simulator, noise: Array | None = None
) -> Outcome:
    return with_feedforward(build("none", recorded=True), disturbance, simulate, noise=noise)


def with_feedforward(
    diagram: Diagram,
    disturbance: Disturbance,
    simulate: Simulator,
    absolute: bool = False,
    noise: Array | None = None,
) -> Outcome:
    """With `absolute`, the predictor sees the temperatures as they were logged, not deviations.

    `noise` has a row for each sensor: of the inlet, the heater inlet and the outlet.
    """
    record, setpoint = disturbance.record, absolute * disturbance.level
    errors = [x for x in (disturbance.errors, noise) if x is not None]
    at_inlet, at_heater, at_outlet = sum(errors, np.zeros((3, len(record.t))))
    target = record.target + setpoint
    inputs = {"d_h": target} | ({"n": at_outlet, "n_h": at_heater} if errors else {})
    block: Any = diagram.blocks.get("predictor") or diagram.blocks.get("feedforward")
    if block is None:
        return respond(diagram, disturbance, inputs, simulate, setpoint)

    predictor = block.predictor
    predictor.check_sample_time(record.sample_time)
    inlet = 0 * target if record.inlet is None else record.inlet
    inlet = inlet + absolute * disturbance.inlet_level + at_inlet
    extras = {f"x_{k}": record.extras[name] for k, name in enumerate(predictor.extras)}
    sensors = {"d_i": inlet, "n_h": 0 * target + at_heater, **extras}
    outcome = respond(
        diagram, disturbance, inputs, simulate, setpoint, predictor.sample_time, sensors
    )
    if noise is not None:
        return outcome
    readings = np.column_stack([inlet, target + at_heater, *extras.values()])
    readings = readings[:, -len(predictor.channels) :]
    first = disturbance.first_run
    learned = predictor.predict_readings(readings[first:], guard=getattr(block, "guard", True))[1]
    return replace(outcome, fallback_share=float(1 - learned[disturbance.scored[first:]].mean()))


def standard(build: Build, disturbance: Disturbance) -> tuple[Disturbance, dict[str, Any]]:
    """The paper's, the loop-trained and the adaptive scheme, and the disturbance as it is scored.

    For a log, ridge regression is trained on its first part and only the rest is scored. For
    another heater or PID on the synthetic cases, it is trained on Case 1, and for the harder cases
    on Case 4. The shipped networks run only at 1 Hz and 5 s ahead; elsewhere a ridge forecast is
    held in their place.
    """
    alone = pid_alone(build)
    heater, pid, physics = _parts(alone)
    papers = heater == Heater(name="heater") and pid == PID(20, 6, name="pid")
    if disturbance.synthetic and papers and not disturbance.hard:
        return disturbance, {PAPER: "paper", LOOP_TRAINED: "loop", ADAPTIVE: "adaptive"}
    record, inverse = _training_record(disturbance), FilteredInverse(heater)
    predictors: dict[str, Any] = {}
    if abs(record.sample_time - 1) <= SAMPLE_TIME_TOLERANCE and heater.delay == Heater.delay:
        hard = disturbance.hard
        predictors[PAPER] = NeuralPredictor(HARD_NETWORK, bumpless=True) if hard else "paper"
    elif inverse.preview:
        held = train(record, horizon=inverse.preview, physics=physics)
        predictors["Held ridge forecast"] = NeuralPredictor(held, bumpless=True)
    predictors[LOOP_TRAINED] = ramped = train(
        record,
        horizon=inverse.latency + record.sample_time,
        physics=physics,
        loop=deadtime.transfer(alone, "d_o", "y"),
    )
    if disturbance.synthetic:
        return disturbance, predictors | {
            ADAPTIVE: AdaptiveFeedforward(ramped, inverse.plant.renamed(None))
        }
    if pid.ki:
        known = physics if disturbance.modelled else "fit"
        predictors[ADAPTIVE] = design_feedforward(record, heater, pid, physics=known)
    return replace(disturbance, first_scored=record.split_points()[1]), predictors


def untrained(build: Build, disturbance: Disturbance) -> dict[str, Any]:
    """A lead-lag, and the best scheme that learns nothing: the physics plus its last residual."""
    heater, _, physics = _parts(pid_alone(build))
    record = _training_record(disturbance)  # it sets only the ranges that are trusted
    model = "hold-value" if record.inlet is None else "hold-residual"
    horizon = FilteredInverse(heater).latency + record.sample_time
    return {LEAD_LAG: "lead-lag", UNTRAINED: train(record, model, horizon=horizon, physics=physics)}


def _parts(diagram: Diagram) -> list[Any]:
    return [diagram.blocks[name] for name in ("heater", "pid", "tfa")]


def _training_record(disturbance: Disturbance) -> Record:
    return _training_case(disturbance.hard) if disturbance.synthetic else disturbance.record


@cache
def _training_case(hard: bool) -> Record:
    return case(4 if hard else 1)
