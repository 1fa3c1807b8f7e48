"""Figures 7-12: the paper's four networks on Case 1's held-out part, and on Cases 2 and 3."""

from deadtime.arrays import Array
from deadtime.scenarios import output
from deadtime.scenarios.cases import case_name
from deadtime.scenarios.study_runs import Study, Training

NETWORKS = ("lstm", "cnn-lstm", "cnn-lstm-attention", "physics-cnn-lstm")
_SHOWN = slice(600, 1200)


def trainings(study: Study) -> list[Training]:
    return [Training(model) for model in NETWORKS if model in study.models]


def run(study: Study) -> str:
    predictors = list(study.trained(trainings(study)).values())
    if not predictors:
        return "Figures 7-12 need one of the paper's networks."
    paths = []
    for first, numbers in ((7, study.cases[:1]), (10, study.cases[1:])):
        size = (9, 1 + 2.6 * len(numbers))
        tracks, misses, boxes = (output.panels(len(numbers), 1, size) for _ in range(3))
        for row, number in enumerate(numbers):
            track, miss, box = (grid[row, 0] for _, grid in (tracks, misses, boxes))
            errors: list[Array] = []
            for predictor in predictors:
                t, measured, forecast = study.forecasts(predictor, number)
                if not errors:
                    track.plot(
                        t[_SHOWN], 1e3 * measured[_SHOWN], "0.75", lw=4, label="Heater inlet"
                    )
                errors.append(1e6 * (forecast - measured))
                style = {"color": output.MODEL_COLOURS[predictor.model], "label": predictor.label}
                track.plot(t[_SHOWN], 1e3 * forecast[_SHOWN], lw=0.9, **style)
                miss.plot(t[_SHOWN], errors[-1][_SHOWN], lw=0.8, **style)
            box.boxplot(
                errors,
                tick_labels=[predictor.label for predictor in predictors],
                flierprops={"markersize": 2},
                medianprops={"color": output.RED},
            )
            track.set(xlabel="Time (s)", ylabel="Deviation (mK)")
            miss.set(xlabel="Time (s)", ylabel="Forecast error (µK)")
            box.set(ylabel="Forecast error (µK)")
            for ax in (track, miss, box):
                output.title(ax, f"{case_name(number)}, 5 s ahead, first seed")
        for figure, grid in (tracks, misses):
            output.legend_above(figure, grid[0, 0], 5)
        for k, (figure, _) in enumerate((tracks, misses, boxes)):
            paths.append(output.save(figure, study.folder, f"figure_{first + k}"))
    return f"Figures 7-12: {', '.join(path.name for path in paths)}"


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_study_file

    run_study_file(run, __doc__)
