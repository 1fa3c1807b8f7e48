"""Figure 13: the outlet under the PID alone and with feedforward, on the three synthetic cases."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

import deadtime
from deadtime.diagrams import system_c_ff
from deadtime.scenarios import disturbances, output, schemes
from deadtime.scenarios.disturbances import Disturbance
from deadtime.scenarios.outcomes import POINTS_PER_SAMPLE, Outcome

Results = Sequence[tuple[Disturbance, dict[str, Outcome]]]

_SHOWN = 900 * POINTS_PER_SAMPLE
_COLOURS = (output.BLUE, output.RED, output.GREEN, "black")


def draw(results: Results, folder: Path, name: str = "figure_13") -> Path:
    """A row for each disturbance. A second column magnifies the feedforward loops, if any."""
    magnified = any(x.fallback_share is not None for x in results[0][1].values())
    figure, grid = output.panels(len(results), 1 + magnified, (10, 1 + 2.2 * len(results)))
    for (disturbance, outcomes), row in zip(results, grid, strict=True):
        whole, close = row[0], row[-1]
        whole.axhline(disturbance.level, color="0.3", linestyle="--", lw=0.8, label="Setpoint")
        for (label, outcome), colour in zip(
            schemes.drawn(outcomes).items(), _COLOURS, strict=False
        ):
            start = int(np.argmax(outcome.scored))
            t, y = (x[start : start + _SHOWN] for x in (outcome.t, outcome.y))
            y = np.where(outcome.scored[start : start + _SHOWN], y, np.nan)
            whole.plot(t, disturbance.level + y, color=colour, lw=1, label=label)
            if outcome.fallback_share is not None:
                close.plot(t, 1e3 * y, color=colour, lw=0.7)
        if magnified:
            close.set_ylabel("Deviation (mK)")
            output.title(close, "With feedforward, magnified")
        whole.set_ylabel(f"Outlet ({disturbance.unit})", parse_math=False)
        whole.ticklabel_format(axis="y", useOffset=False)
        output.title(whole, disturbance.name)
    for ax in grid.flat:
        ax.locator_params(nbins=5)
    for ax in grid[-1]:
        ax.set_xlabel("Time (s)")
    figure.align_ylabels()
    output.legend_above(figure, grid[0, 0], 5)
    return output.save(figure, folder, name)


def run(folder: Path, hard: bool = False) -> str:
    build = system_c_ff.build
    results = [
        (each, schemes.compare(build, *schemes.standard(build, each), deadtime.simulate))
        for each in disturbances.synthetic(hard)
    ]
    return f"Figure 13: {draw(results, folder).name}"


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_figure_file

    run_figure_file(run, __doc__)
