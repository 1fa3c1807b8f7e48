"""Figures 4 and 5: the synthetic inlets, and what the physical model alone makes of them."""

from pathlib import Path

import numpy as np

from deadtime.arrays import Array
from deadtime.scenarios import output
from deadtime.scenarios.cases import BANDS_HZ, CASES, HARD_CASES, case, case_name
from deadtime.scenarios.study_runs import HORIZON, Training, train_on_case

_SHOWN = slice(600, 2400)


def run(folder: Path, hard: bool = False) -> str:
    cases = HARD_CASES if hard else CASES
    physical = train_on_case(Training("physical"), number=cases[0])
    figure_4, inlets = output.panels(len(cases), 2, (10, 7), sharex="col")
    figure_5, outlets = output.panels(len(cases), 2, (10, 7), sharex="col")
    for number, inlet_row, outlet_row in zip(cases, inlets, outlets, strict=True):
        record = case(number)
        t, measured = record.t[HORIZON:], record.target[HORIZON:]
        model = physical.predict(record).values[:-HORIZON]
        assert record.inlet is not None
        for (history, spectrum), label, colour, x in (
            (inlet_row, "Inlet", output.BLUE, record.inlet[HORIZON:]),
            (outlet_row, "Heater inlet", "black", measured),
            (outlet_row, "Physical model", output.BLUE, model),
            (outlet_row, "Residual", output.RED, measured - model),
        ):
            history.plot(t[_SHOWN], 1e3 * x[_SHOWN], color=colour, linewidth=0.8, label=label)
            spectrum.loglog(*_density(1e3 * x), color=colour, linewidth=1)
        for (history, spectrum), name in (
            (inlet_row, "Inlet (mK)"),
            (outlet_row, "Deviation (mK)"),
        ):
            output.title(history, case_name(number))
            history.set_ylabel(name)
            spectrum.set_ylabel("Density (mK/√Hz)")
            for _, edge in BANDS_HZ[:2]:
                spectrum.axvline(edge, color="0.5", linestyle=":", linewidth=1)
    for grid in (inlets, outlets):
        output.title(grid[0, 1], "Spectrum, with the paper's band edges")
        grid[-1, 0].set_xlabel("Time (s)")
        grid[-1, 1].set_xlabel("Frequency (Hz)")
    output.legend_above(figure_5, outlets[0, 0], 3)
    paths = output.save(figure_4, folder, "figure_4"), output.save(figure_5, folder, "figure_5")
    return f"Figures 4 and 5: {', '.join(path.name for path in paths)}"


def _density(x: Array) -> tuple[Array, Array]:
    from scipy.signal import welch

    hz, power = welch(x, nperseg=1024)
    return hz[1:], np.sqrt(power[1:])


if __name__ == "__main__":
    from deadtime.scenarios.study_command import run_figure_file

    run_figure_file(run, __doc__)
