"""How feedforward degrades as the heater's true gain and delay drift from its model."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import welch

import deadtime
from deadtime.arrays import Array
from deadtime.blocks import Heater
from deadtime.diagrams import system_c_ff
from deadtime.model import Diagram
from deadtime.scenarios import disturbances, output, schemes
from deadtime.scenarios.disturbances import Disturbance
from deadtime.tables import table

GAIN_ERRORS = (-30, -20, -10, 0, 10, 20, 30)  # per cent
DELAY_ERRORS = (-2, -1, -0.5, 0, 0.5, 1, 2)  # s
EXACT = "Exact preview"
_COLOURS = {
    EXACT: "black",
    schemes.PAPER: output.RED,
    schemes.LOOP_TRAINED: output.BLUE,
    schemes.ADAPTIVE: output.ORANGE,
}
_MAP_POINTS = 21


def drifted(diagram: Diagram, gain_error: float, delay_error: float) -> Diagram:
    """The heater changes. The feedforward keeps its model, and the PID its gains."""
    gain, delay = Heater.gain * (1 + gain_error / 100), Heater.delay + delay_error
    return diagram.with_parameters({"heater.gain": gain, "heater.delay": delay})


def share_with_exact_preview(
    hz: Array, power: Array, gain_error: float, delay_error: float
) -> float:
    """The outlet's RMS over that of the PID alone, for a heater inlet with this spectrum."""
    d = drifted(system_c_ff.build("ideal"), gain_error, delay_error)
    outlet, heater_inlet = deadtime.transfer(d, "d_i", ["y", "d_h"])(2j * np.pi * hz)[..., 0].T
    alone = deadtime.transfer(d, "d_o", "y")(2j * np.pi * hz)
    return float(np.sqrt(abs(outlet / heater_inlet) ** 2 @ power / (abs(alone) ** 2 @ power)))


def spectrum(case: Disturbance) -> tuple[Array, Array]:
    hz, power = welch(case.record.target[case.scored], 1 / case.record.sample_time, nperseg=1024)
    return hz[1:], power[1:]


def shares(case: Disturbance, gain_error: float, delay_error: float) -> dict[str, float]:
    """Each scheme's RMS over that of the PID alone on the same drifted heater."""

    def build(*arguments: Any, **options: Any) -> Diagram:
        return drifted(system_c_ff.build(*arguments, **options), gain_error, delay_error)

    outcomes = schemes.compare(build, *schemes.standard(build, case), deadtime.simulate)
    alone = outcomes.pop(schemes.PID_ALONE).rms
    exact = share_with_exact_preview(*spectrum(case), gain_error, delay_error)
    return {EXACT: exact} | {label: outcome.rms / alone for label, outcome in outcomes.items()}


def draw(
    case: Disturbance,
    by_gain: list[dict[str, float]],
    by_delay: list[dict[str, float]],
    folder: Path,
) -> Path:
    figure, ((left, middle, right),) = output.panels(1, 3, (12, 4))
    gain_label, delay_label = "Error in the heater's gain (%)", "Error in the heater's delay (s)"
    for ax, errors, rows in (left, GAIN_ERRORS, by_gain), (middle, DELAY_ERRORS, by_delay):
        for label, colour in _COLOURS.items():
            ax.plot(errors, [row[label] for row in rows], "o-", color=colour, ms=3, label=label)
        ax.set_ylim(0, 1.05 * max(max(row.values()) for row in by_gain + by_delay))
    left.set(xlabel=gain_label, ylabel="Outlet RMS over that of the PID alone")
    middle.set(xlabel=delay_label)
    gains, delays = (np.linspace(e[0], e[-1], _MAP_POINTS) for e in (GAIN_ERRORS, DELAY_ERRORS))
    hz, power = spectrum(case)
    both = [[share_with_exact_preview(hz, power, g, d) for g in gains] for d in delays]
    right.clabel(right.contour(gains, delays, both, np.arange(1, 6) / 20, colors="black"))
    right.set(xlabel=gain_label, ylabel=delay_label)
    output.title(left, case.name)
    output.title(right, "The same ratio with both errors, exact preview")
    output.legend_above(figure, left, len(_COLOURS))
    return output.save(figure, folder, "feedforward_drift")


def run(folder: Path, hard: bool = False) -> str:
    case = disturbances.synthetic(hard)[0]
    by_gain = [shares(case, error, 0) for error in GAIN_ERRORS]
    by_delay = [shares(case, 0, error) for error in DELAY_ERRORS]
    rows = [
        (f"gain {e:+g} %" if e else "none", row)
        for e, row in zip(GAIN_ERRORS, by_gain, strict=True)
    ]
    rows += [(f"delay {e:+g} s", row) for e, row in zip(DELAY_ERRORS, by_delay, strict=True) if e]
    cells = [[drift, *(f"{row[label]:.3f}" for label in _COLOURS)] for drift, row in rows]
    text = (
        f"### Feedforward as the heater drifts\n\n{case.name}. The outlet's RMS over that of the "
        "PID alone on the same heater; at 1, feedforward gains nothing. The exact preview is "
        "worked out from the heater inlet's spectrum, and the others are simulated "
        f"({draw(case, by_gain, by_delay, folder).name}).\n\n{table(['Drift', *_COLOURS], cells)}"
    )
    return output.save_text(text, folder, "feedforward_drift.md")


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_figure_file

    run_figure_file(run, __doc__)
