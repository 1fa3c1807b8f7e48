"""Tables 1-3: every model trained on one synthetic case and scored, unchanged, on three."""

import numpy as np

from deadtime.arrays import Array
from deadtime.predictors import MODELS, Scores
from deadtime.scenarios import output
from deadtime.scenarios.figures_7_12 import NETWORKS
from deadtime.scenarios.study_runs import Study, Training
from deadtime.tables import table

# The paper's RMSE in 1e-5 K for Cases 1, 2 and 3, on its own recordings.
PAPER_RMSE = {
    "physical": ("55.43", "14.31", "46.49"),
    "lstm": ("7.39 ± 1.04", "58.1 ± 8.72", "32.1 ± 4.79"),
    "cnn-lstm": ("5.64 ± 0.46", "24.2 ± 2.08", "13.9 ± 1.01"),
    "cnn-lstm-attention": ("5.22 ± 0.42", "23.2 ± 1.64", "13.4 ± 0.77"),
    "physical-lstm": ("3.83 ± 0.29", "10.3 ± 0.89", "12.9 ± 0.49"),
    "physics-cnn-lstm": ("3.56 ± 0.24", "8.92 ± 1.36", "8.33 ± 0.85"),
}
_ALL = range(3)
_LACKING = ("hold-value", "hold-residual", "ridge", "kan", "time-distributed")
_TABLES = (  # the heading, the cases by their place in the set, and the models
    ("Table 1: the held-out part of the training case", (0,), NETWORKS),
    ("Table 2: unseen cases", (1, 2), NETWORKS),
    ("Table 3: ablation", _ALL, ("physical", "cnn-lstm", "physical-lstm", "physics-cnn-lstm")),
    ("Further models", _ALL, _LACKING),
)
_HEADER = ("Case", "Model", "MAE", "RMSE", "R²", "Paper's RMSE (other data)")


def trainings(study: Study) -> list[Training]:
    return [each for model in study.models for each in study.repeats(model)]


def scores(study: Study) -> dict[tuple[int, str], Array]:
    """For each case and model, a row of MAE, RMSE and R² for each seed."""
    predictors = study.trained(trainings(study))
    return {
        (number, model): np.array(
            [Scores.of(*study.forecasts(predictors[x], number)[1:]) for x in study.repeats(model)]
        )
        for number in study.cases
        for model in study.models
    }


def run(study: Study) -> str:
    found = scores(study)
    parts = [
        f"{study.heading}. Errors in 1e-5 K; mean ± standard deviation over {study.seeds} seeds "
        f"of {study.epochs} epochs."
    ]
    for heading, places, models in _TABLES:
        rows = [
            [
                str(number),
                MODELS[model].label,
                *map(
                    output.spread, (found[number, model] * [1e5, 1e5, 1]).T, (2, 2, 5), strict=True
                ),
                PAPER_RMSE[model][place] if model in PAPER_RMSE else "",
            ]
            for place, number in enumerate(study.cases)
            for model in models
            if place in places and model in study.models
        ]
        parts += [f"### {heading}", table(_HEADER, rows, text_columns=2)]
    return output.save_text("\n\n".join(parts), study.folder, "tables_1_3.md")


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_study_file

    run_study_file(run, __doc__)
