"""The networks' layers, for batches and streams alike. They write into room that is given."""

from typing import NamedTuple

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


class Lstm(NamedTuple):
    """The state of several windows, a row for each."""

    feedback: Singles
    gates: Singles
    cell: Singles
    output: Singles

    @classmethod
    def of(cls, feedback: Singles, windows: int) -> Lstm:
        units, gates = feedback.shape
        return cls(feedback, *(np.zeros((windows, n), np.float32) for n in (gates, units, units)))

    def step(self, drive: Singles) -> None:
        """`drive` is the input's part of the gates: one row for all windows, or a row for each."""
        feedback, gates, cell, output = self
        np.dot(output, feedback, gates)
        gates += drive
        open_gates(gates, cell, output)
