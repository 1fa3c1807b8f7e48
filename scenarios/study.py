"""The paper's whole study on the synthetic cases: every table and figure. It resumes if stopped."""

from deadtime.scenarios import (
    closed_loop,
    conclusions,
    figure_2,
    figure_13,
    figures_4_5,
    figures_7_12,
    horizon_sweep,
    output,
    tables_1_3,
)
from deadtime.scenarios.study_runs import Study

_TRAINED_PARTS = (tables_1_3, horizon_sweep, closed_loop, figures_7_12)


def run(study: Study) -> str:
    study.trained(each for part in _TRAINED_PARTS for each in part.trainings(study))
    texts = [part.run(study) for part in (*_TRAINED_PARTS, conclusions)]
    texts.append(figure_2.run(study.folder))
    texts += [part.run(study.folder, study.hard) for part in (figures_4_5, figure_13)]
    return output.save_text("\n\n".join(texts), study.folder, "study.md")


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_study_file

    run_study_file(run, __doc__)
