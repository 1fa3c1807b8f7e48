"""The networks' layers, for batches and streams alike. They write into room that is given."""

from typing import Final, NamedTuple

import numpy as np

from deadtime.predictors.runtime.cell import Singles, open_gates

_ZERO = np.float32(0)


class Layer(NamedTuple):
    kernel: Singles
    bias: Singles

    def room(self, *count: int) -> Singles:
        """For the output of one row, or of `count` rows."""
        return np.zeros((*count, len(self.bias)), np.float32)

    def affine(self, x: Singles, out: Singles) -> None:
        np.dot(x, self.kernel, out)
        out += self.bias

    def rectified(self, x: Singles, out: Singles) -> None:
        self.affine(x, out)
        np.maximum(out, _ZERO, out=out)


class Lstm:
    """The state of several windows, a row for each."""

    _feedback: Final[Singles]

    def __init__(self, feedback: Singles, windows: int) -> None:
        self._feedback, (units, gates) = feedback, feedback.shape
        self._gates = np.zeros((windows, gates), np.float32)
        self.cell, self.output = np.zeros((2, windows, units), np.float32)

    def step(self, drive: Singles) -> None:
        """`drive` is the input's part of the gates: one row for all windows, or a row for each."""
        np.dot(self.output, self._feedback, self._gates)
        self._gates += drive
        open_gates(self._gates, self.cell, self.output)
