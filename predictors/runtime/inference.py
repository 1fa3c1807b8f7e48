"""The trained models in NumPy: windows of z-scores in, the z-score of the correction out."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from deadtime.predictors.runtime.cell import Singles, open_gates
from deadtime.predictors.runtime.models import KAN_BASES, KERNEL_SIZE, KERNELS, UNITS, Model, reach
from deadtime.threads import one_thread

Floats = NDArray[np.floating]

_CHUNK = 512  # windows at a time, so that the LSTM's gates stay in the processor's cache
_KNOT_SPACING = 1.2  # five intervals across ±3 standard deviations
_KNOTS = (np.arange(KAN_BASES - 1) - (KAN_BASES - 2) / 2).astype(np.float32)


def windows(rows: Floats, length: int) -> Floats:
    """A view of every run of `length` rows, shaped (window, time, feature)."""
    return sliding_window_view(rows, length, axis=0).swapaxes(1, 2)


def kan_basis(x: Any, ops: Any = np) -> Any:
    """The functions of which a KAN edge is a weighted sum, on a new last axis."""
    x = ops.expand_dims(x, -1)
    distance = ops.abs(x / _KNOT_SPACING - _KNOTS)
    outer, inner = ops.maximum(2 - distance, 0), ops.maximum(1 - distance, 0)
    splines = (outer * outer * outer - 4 * inner * inner * inner) / 6
    return ops.concatenate([splines, x / 2 * (1 + ops.tanh(x / 2))], axis=-1)


class Regressor:
    """A linear readout of the window itself. Subclasses put hidden layers before the readout."""

    def __init__(self, weights: Sequence[Floats], window: int) -> None:
        self.weights, self.window = weights, window

    def __call__(self, rows: Floats) -> Floats:
        """One output for each full window in `rows`."""
        return self._in_chunks(lambda part: self._read_out(self._hidden(part)), rows)

    def hidden(self, rows: Floats) -> Floats:
        """What the readout sees, for each full window in `rows`."""
        return self._in_chunks(self._hidden, rows)

    def stream(self, features: int) -> Callable[[Floats], float]:
        """A function from the newest row to the output for the window that ends there."""
        return partial(self._next_output, np.zeros((self.window, features)))

    def _next_output(self, rows: Floats, row: Floats) -> float:
        return float(self._read_out(self._hidden(_push(rows, row)))[0])

    def _hidden(self, rows: Floats) -> Floats:
        if len(rows) == self.window:  # as in a stream, where making the view would take longest
            return rows.reshape(1, -1)
        return windows(rows, self.window).reshape(len(rows) - self.window + 1, -1)

    def _read_out(self, hidden: Floats) -> Floats:
        return hidden @ self.weights[-2][:, 0] + self.weights[-1][0]

    def _in_chunks(self, function: Callable[[Floats], Floats], rows: Floats) -> Floats:
        starts = range(0, len(rows) - self.window + 1, _CHUNK)
        parts = [rows[k : k + _CHUNK + self.window - 1] for k in starts]
        with one_thread():
            return np.concatenate([function(part) for part in parts])


class Kan(Regressor):
    """Two Kolmogorov-Arnold layers: a learned spline on every edge."""

    def _hidden(self, rows: Floats) -> Floats:
        edges = super()._hidden(kan_basis(rows.astype(np.float32)).reshape(len(rows), -1))
        return kan_basis(edges @ self.weights[0] + self.weights[1]).reshape(len(edges), -1)


class Recurrent(Regressor):
    """Optional convolutions, an LSTM, and optional additive attention over its outputs.

    No convolution is padded in time, so overlapping windows share them and they run once a sample.
    One across a sample's features is a banded matrix, and runs as a convolution with one tap.
    """

    def __init__(self, weights: Sequence[Floats], window: int, model: Model) -> None:
        super().__init__(weights, window)
        layers = [w.astype(np.float32) for w in weights]
        lstm = 4 if model.convolutions else 0
        pairs = [(layers[k], layers[k + 1]) for k in range(0, lstm, 2)]
        if model.convolutions == "features":
            features = len(layers[lstm]) // KERNELS[-1]
            pairs = [(_banded(kernel, features), np.tile(bias, features)) for kernel, bias in pairs]
        self._convolutions = [(kernel.reshape(-1, len(bias)), bias) for kernel, bias in pairs]
        self._taps = KERNEL_SIZE if model.convolutions == "time" else 1
        self._input, self._feedback, self._bias = (
            np.ascontiguousarray(np.atleast_2d(w).T) for w in layers[lstm : lstm + 3]
        )
        self._attention = layers[lstm + 3 : -2]
        self._steps = window - reach(model) + 1

    def stream(self, features: int) -> Callable[[Floats], float]:
        """All windows under way advance together, so a tick costs one LSTM step, not a window."""
        if self._attention:
            return super().stream(features)
        recent = [
            np.zeros((self._taps, len(kernel) // self._taps), np.float32)
            for kernel, _ in self._convolutions
        ]
        output, cell = np.zeros((2, UNITS, self._steps), dtype=np.float32)
        # A closure would hide the memory from copying and pickling.
        return partial(self._advance, recent, output, cell, deque(range(self._steps)))

    def _advance(
        self, recent: list[Floats], output: Floats, cell: Floats, by_age: deque[int], row: Floats
    ) -> float:
        x, oldest = row.astype(np.float32), by_age[0]
        for rows, (kernel, bias) in zip(recent, self._convolutions, strict=True):
            x = np.maximum(_push(rows, x).ravel() @ kernel + bias, 0)
        self._step(self._input @ x[:, None] + self._bias, output, cell)
        result = float(self._read_out(output[:, oldest]))
        output[:, oldest] = cell[:, oldest] = 0
        by_age.rotate(-1)
        return result

    def _hidden(self, rows: Floats) -> Floats:
        drive = self._drive(rows)
        count = len(rows) - self.window + 1
        output, cell = np.zeros((2, UNITS, count), dtype=np.float32)
        history = []
        for k in range(self._steps):
            self._step(drive[:, k : k + count], output, cell)
            if self._attention:
                history.append(output.copy())
        if not self._attention:
            return output.T
        kernel, bias, query = self._attention
        outputs = np.array(history)
        scores = query.T @ np.tanh(kernel.T @ outputs + bias[:, None])
        shares = np.exp(scores - scores.max(axis=0))
        return ((shares * outputs).sum(axis=0) / shares.sum(axis=0)).T

    def _drive(self, rows: Floats) -> Floats:
        """The inputs' part of the gates, a column for each step."""
        x = rows.astype(np.float32)
        for kernel, bias in self._convolutions:
            count = len(x) - self._taps + 1
            taps = np.concatenate([x[k : k + count] for k in range(self._taps)], axis=1)
            x = np.maximum(taps @ kernel + bias, 0)
        return self._input @ x.T + self._bias

    def _step(self, drive: Floats, output: Singles, cell: Singles) -> None:
        gates = self._feedback @ output
        gates += drive
        open_gates(gates.reshape(4, -1), cell.reshape(-1), output.reshape(-1))


class OwnKeras(Regressor):
    """A user's Keras model, run by Keras."""

    def __init__(self, network: Any, window: int) -> None:
        super().__init__((), window)
        self._network = network

    def _hidden(self, rows: Floats) -> Floats:
        return self._network.predict_on_batch(windows(rows, self.window).astype(np.float32))

    def _read_out(self, hidden: Floats) -> Floats:
        return hidden.reshape(-1)


def regressor(model: Model, weights: Sequence[Floats], window: int) -> Regressor:
    if model.architecture == "recurrent":
        return Recurrent(weights, window, model)
    return (Kan if model.architecture == "kan" else Regressor)(weights, window)


def _banded(kernel: Floats, positions: int) -> Floats:
    """The matrix of a zero-padded convolution, on rows flattened from (position, channel)."""
    shifts = (np.eye(positions, k=KERNEL_SIZE // 2 - tap) for tap in range(KERNEL_SIZE))
    return np.sum(list(map(np.kron, shifts, kernel, strict=True)), axis=0, dtype=np.float32)


def _push(rows: Floats, row: Floats) -> Floats:
    """Drop the oldest row, and add a new one."""
    rows[:-1] = rows[1:]
    rows[-1] = row
    return rows
