"""Imports run one way, and the heavy ones wait until they are needed."""

import subprocess
import sys

import deadtime


def test_every_public_name_exists():
    assert all(callable(getattr(deadtime, name)) for name in deadtime.__all__)


def test_a_simulation_loads_no_heavy_neighbour():
    code = (
        "import sys; from deadtime import simulate; from deadtime.diagrams import system_c_ff; "
        "simulate(system_c_ff.build(), [0, 100]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"matplotlib", "control", "bdsim", "pandas", "tensorflow"}.isdisjoint(loaded)


def test_building_a_diagram_loads_no_compiler():
    code = "import sys; import deadtime.diagrams.system_c_ff; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numba", "scipy", "fmpy"}.isdisjoint(loaded)
