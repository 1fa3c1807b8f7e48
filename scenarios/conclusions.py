"""The paper's conclusions, each with the test by which it holds on a set of synthetic cases."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from deadtime.arrays import Array
from deadtime.predictors import MODELS
from deadtime.scenarios import closed_loop, output, tables_1_3
from deadtime.scenarios.study_runs import Study
from deadtime.tables import table

READINGS = ("physics-cnn-lstm", "time-distributed")  # of the hybrid's convolutions
SIGNIFICANCE = 0.05
LEAST_R2 = 0.995  # Table 2's lowest is 0.99535
_DATA_DRIVEN = ("lstm", "cnn-lstm", "cnn-lstm-attention")
_NEEDED = {*READINGS, *_DATA_DRIVEN, "physical", "physical-lstm", "kan"}

Pair = tuple[Array, Array]  # the errors, by seed, that should be the lower and the higher


class Verdict(NamedTuple):
    holds: bool
    figure: float  # the least favourable that was tested

    def __str__(self) -> str:
        return f"{'Holds' if self.holds else 'No'} ({self.figure:#.4g})"


def beats(pairs: Iterable[Pair]) -> Verdict:
    """Each pair's order must pass Welch's one-sided t-test. The figure is higher over lower."""
    from scipy.stats import ttest_ind_from_stats

    odds, ratios = [], []
    for lower, higher in pairs:
        # A single value has nothing random in it, so its spread is nil.
        moments = [(x.mean(), x.std(ddof=int(len(x) > 1)), max(len(x), 2)) for x in (lower, higher)]
        test = ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False, alternative="less")
        odds.append(test.pvalue)
        ratios.append(higher.mean() / lower.mean())
    return Verdict(all(p < SIGNIFICANCE for p in odds), float(min(ratios)))


def verdicts(
    scores: Mapping[tuple[int, str], Array],
    cases: Sequence[int],
    hybrid: str,
    loops: Iterable[Pair],
) -> dict[str, Verdict]:
    """`loops` has, for each case, the outlet's RMS with the hybrid held and with the PID alone."""
    first, *unseen = cases
    rmse = {key: rows[:, 1] for key, rows in scores.items()}

    def ranked(lower: Sequence[str], higher: Sequence[str], numbers: Sequence[int]) -> Verdict:
        return beats((rmse[n, a], rmse[n, b]) for n in numbers for a in lower for b in higher)

    def growth(model: str) -> Array:
        return rmse[unseen[0], model] / rmse[first, model]

    cut = float(rmse[first, "lstm"].mean() / rmse[first, hybrid].mean())
    r2 = float(min(scores[n, hybrid][:, 2].mean() for n in unseen))
    ablated = ("cnn-lstm", "physical-lstm", hybrid)
    return {
        "The hybrid is best on the training case": ranked([hybrid], _DATA_DRIVEN, [first]),
        "It halves the LSTM's error there": Verdict(cut >= 2, cut),
        "It is best on the unseen cases": ranked([hybrid], _DATA_DRIVEN, unseen),
        f"Its R² stays over {LEAST_R2} there": Verdict(r2 > LEAST_R2, r2),
        "It loses least to the shift": beats((growth(hybrid), growth(x)) for x in _DATA_DRIVEN),
        "Physics beats convolutions": ranked(["physical-lstm"], ["cnn-lstm"], unseen[:1]),
        "Convolutions help the hybrid": ranked([hybrid], ["physical-lstm"], cases),
        "Attention helps the CNN-LSTM": ranked(["cnn-lstm-attention"], ["cnn-lstm"], cases),
        "The physical model alone is worst": ranked(ablated, ["physical"], cases),
        "Feedforward beats the PID alone": beats(loops),
        "A KAN may do better": ranked(["kan"], [hybrid], cases),
    }


def run(study: Study) -> str:
    if study.seeds < 2 or not set(study.models) >= _NEEDED:
        return "The conclusions need two seeds or more, and all of the paper's models."
    scores, columns = tables_1_3.scores(study), []
    for hybrid in READINGS:
        columns.append(verdicts(scores, study.cases, hybrid, closed_loop.held(study, hybrid)))
    header = ["The paper finds", *(MODELS[hybrid].label for hybrid in READINGS)]
    rows = [[claim, *(str(column[claim]) for column in columns)] for claim in columns[0]]
    text = (
        f"### The paper's conclusions\n\n{study.heading}, {study.seeds} seeds of {study.epochs} "
        "epochs. In brackets is the least favourable ratio of errors, over 1 where the order is "
        f"the paper's, or the lowest R².\n\n{table(header, rows)}"
    )
    return output.save_text(text, study.folder, "conclusions.md")


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_study_file

    run_study_file(run, __doc__)
