"""Each predictor in the paper's loop: held as the paper has it, ramped, and adapting."""

from collections import defaultdict
from typing import Any

import numpy as np
from tqdm import tqdm

import deadtime
from deadtime.arrays import Array
from deadtime.blocks import AdaptiveFeedforward, FilteredInverse, Heater, NeuralPredictor
from deadtime.diagrams import system_c_ff
from deadtime.predictors import Predictor
from deadtime.scenarios import disturbances, output, schemes
from deadtime.scenarios.disturbances import Disturbance
from deadtime.scenarios.study_runs import RAMP_HORIZON, Study, Training
from deadtime.tables import table

_PAPERS = "physics-cnn-lstm"
_RETRAINED = ("ridge", _PAPERS)


def trainings(study: Study) -> list[Training]:
    return [each for model in study.models for each in study.repeats(model)] + [
        Training(model, RAMP_HORIZON, through_loop=through_loop)
        for model in _RETRAINED
        if model in study.models
        for through_loop in (False, True)
    ]


def run(study: Study) -> str:
    cases = disturbances.synthetic(study.hard)
    found: dict[str, list[list[tuple[float, float]]]] = defaultdict(list)  # by seed, then by case
    found[schemes.PID_ALONE].append(_figures("none", cases))
    found[schemes.LEAD_LAG].append(_figures("lead-lag", cases))
    predictors = study.trained(trainings(study)).items()
    for training, predictor in tqdm(predictors, "Closed loops", disable=not study.progress):
        for way, choice in _ways(training, predictor).items():
            found[f"{predictor.label}, {way}"].append(_figures(choice, cases))
    rows = []
    for label, seeds in found.items():
        rms, movement = np.transpose(seeds)
        means = (f"{x:.1f}" for x in movement.mean(axis=1))
        rows.append([label, *(output.spread(x, 2) for x in rms), *means])
    header = ["Scheme", *(f"{name} {n}" for name in ("RMS", "Movement") for n in study.records)]
    text = (
        f"### Closed loop\n\n{study.heading}. The outlet's RMS in 1e-5 K, and the travel of the "
        f"heater's command in 1e-3 /s.\n\n{table(header, rows)}"
    )
    return output.save_text(text, study.folder, "closed_loop.md")


def held(study: Study, model: str) -> list[tuple[Array, Array]]:
    """For each case, the outlet's RMS by seed in the paper's scheme, and under the PID alone."""
    cases, predictors = disturbances.synthetic(study.hard), study.trained(study.repeats(model))
    choices = ["none", *map(NeuralPredictor, predictors.values())]
    rms, _ = np.transpose([_figures(choice, cases) for choice in choices])
    return [(x[1:], x[:1]) for x in rms]


def _ways(training: Training, predictor: Predictor) -> dict[str, Any]:
    """The fixed schemes never step aside, so that each shows what its forecast is worth."""
    ramped = NeuralPredictor(predictor, smooth=True, preview=FilteredInverse(Heater()).latency)
    if training.horizon == RAMP_HORIZON:
        aim = "through the loop" if training.through_loop else f"for {RAMP_HORIZON} s"
        adapting = AdaptiveFeedforward(predictor, Heater())
        return {f"ramped, trained {aim}": ramped, f"adaptive, trained {aim}": adapting}
    ways = {"held": NeuralPredictor(predictor), "ramped": ramped}
    if training.model == _PAPERS:
        return {"held, no fallback": NeuralPredictor(predictor, guard=False)} | ways
    return ways


def _figures(choice: Any, cases: list[Disturbance]) -> list[tuple[float, float]]:
    """The RMS and the movement on each case."""
    diagram = system_c_ff.build(choice, recorded=True)
    outcomes = (schemes.with_feedforward(diagram, x, deadtime.simulate) for x in cases)
    return [(1e5 * x.rms, 1e3 * x.movement) for x in outcomes]


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_study_file

    run_study_file(run, __doc__)
