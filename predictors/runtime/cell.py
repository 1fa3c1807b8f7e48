"""The LSTM's gates in one compiled loop. In NumPy, tanh alone takes longer than all the rest."""

import math

import numpy as np
from numpy.typing import NDArray

from deadtime.predictors.runtime.compiled import compiled
from deadtime.predictors.runtime.models import UNITS

Singles = NDArray[np.float32]

# Seven levels of Lambert's continued fraction: tanh y = y N(y²)/D(y²), with N(0) = D(0) = 1.
_N1, _N2, _N3, _D1, _D2, _D3 = (np.float32(c / 135135) for c in (17325, 378, 1, 62370, 3150, 28))
_QUARTER, _HALF, _ONE, _FLAT = map(np.float32, (0.25, 0.5, 1, 10))


@compiled(error_model="numpy")
def tanh(x: np.float32) -> np.float32:
    """Right to single precision: the fraction at x/4, and the double-angle formula twice."""
    y = math.copysign(min(abs(x), _FLAT), x) * _QUARTER
    z = y * y
    top, bottom = (
        y * (_ONE + z * (_N1 + z * (_N2 + z * _N3))),
        _ONE + z * (_D1 + z * (_D2 + z * _D3)),
    )
    top, bottom = (top + top) * bottom, top * top + bottom * bottom
    return (top + top) * bottom / (top * top + bottom * bottom)


@compiled(error_model="numpy")
def open_gates(gates: Singles, cell: Singles, output: Singles) -> None:
    """Update `cell` and `output`. Each row is a window: input, forget, candidate, output gates."""
    for w in range(len(cell)):
        for k in range(UNITS):
            entering = _HALF + _HALF * tanh(_HALF * gates[w, k])
            kept = _HALF + _HALF * tanh(_HALF * gates[w, UNITS + k])
            cell[w, k] = kept * cell[w, k] + entering * tanh(gates[w, 2 * UNITS + k])
    for w in range(len(cell)):
        for k in range(UNITS):
            leaving = _HALF + _HALF * tanh(_HALF * gates[w, 3 * UNITS + k])
            output[w, k] = leaving * tanh(cell[w, k])
