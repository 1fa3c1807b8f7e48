"""Forecast error against the horizon, from 1 to 15 s, which the paper argues but does not run."""

from deadtime.blocks import CascadedTFA
from deadtime.predictors import MODELS, Scores
from deadtime.scenarios import output
from deadtime.scenarios.cases import case_name
from deadtime.scenarios.study_runs import Study, Training
from deadtime.tables import table

_SWEPT = ("hold-value", "physical", "hold-residual", "ridge", "cnn-lstm", "physics-cnn-lstm")
_LISTED = (1, 2, 5, 10, 15)  # s; the table's columns, and the only horizons of the networks


def trainings(study: Study) -> list[Training]:
    return [
        Training(model, horizon)
        for model in _SWEPT
        for horizon in study.horizons
        if model in study.models and (horizon in _LISTED or MODELS[model].closed_form)
    ]


def run(study: Study) -> str:
    predictors = study.trained(trainings(study))
    figure, grid = output.panels(1, len(study.cases), (11, 4.2), sharey=True)
    listed = [h for h in study.horizons if h in _LISTED]
    rows = []
    for number, ax in zip(study.cases, grid[0], strict=True):
        for model in dict.fromkeys(each.model for each in predictors):
            rmse = {
                each.horizon: 1e5 * Scores.of(*study.forecasts(predictor, number)[1:]).rmse
                for each, predictor in predictors.items()
                if each.model == model
            }
            label, colour = MODELS[model].label, output.MODEL_COLOURS[model]
            ax.semilogy(list(rmse), list(rmse.values()), ".-", color=colour, label=label)
            rows.append([str(number), label, *(f"{rmse[h]:.2f}" for h in listed)])
        ax.axvline(CascadedTFA().dead_time, color="0.5", linestyle=":", label="TFA's delay")
        ax.set_xlabel("Horizon (s)")
        output.title(ax, case_name(number))
    grid[0, 0].set_ylabel("RMSE (10⁻⁵ K)")
    output.legend_above(figure, grid[0, 0], 7)
    path = output.save(figure, study.folder, "horizon_sweep")
    listing = table(["Case", "Model", *(f"{h} s" for h in listed)], rows, text_columns=2)
    text = f"### Horizon\n\nSynthetic data. RMSE in 1e-5 K, first seed ({path.name}).\n\n{listing}"
    return output.save_text(text, study.folder, "horizon_sweep.md")


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_study_file

    run_study_file(run, __doc__)
