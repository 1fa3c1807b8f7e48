"""Train the shipped predictors on the synthetic cases. Needs TensorFlow (the train extra)."""

from pathlib import Path

from deadtime.scenarios.schemes import HARD_NETWORK
from deadtime.scenarios.study_runs import RAMP_HORIZON, Training, train_on_case

SHIPPED_RUNS = {
    "physics-cnn-lstm": Training("physics-cnn-lstm"),
    "ridge-loop": Training("ridge", RAMP_HORIZON, through_loop=True),
}


def run(folder: Path) -> str:
    for name, training in SHIPPED_RUNS.items():
        train_on_case(training).save(Path(folder, f"{name}.npz"))
    train_on_case(Training("physics-cnn-lstm"), number=4).save(Path(folder, HARD_NETWORK.name))
    return ", ".join([*(f"{name}.npz" for name in SHIPPED_RUNS), HARD_NETWORK.name])


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_figure_file

    run_figure_file(run, __doc__)
