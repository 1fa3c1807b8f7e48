"""The trained models in NumPy: windows of z-scores in, the z-score of the correction out."""

from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from deadtime.predictors.runtime.layers import Layer, Lstm
from deadtime.predictors.runtime.models import KAN_BASES, KERNEL_SIZE, KERNELS, Model, reach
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
        if weights:  # a user's Keras model keeps its own
            self._readout, self._offset = weights[-2][:, 0].copy(), float(weights[-1][0])

    def __call__(self, rows: Floats) -> Floats:
        """One output for each full window in `rows`."""
        return self._in_chunks(lambda part: self._read_out(self._hidden(part)), rows)

    def hidden(self, rows: Floats) -> Floats:
        """What the readout sees, for each full window in `rows`."""
        return self._in_chunks(self._hidden, rows)

    def stream(self, features: int) -> WindowStream | RecurrentStream:
        """Its `step` takes the newest row, and gives the output for the window that ends there."""
        return (LinearStream if type(self) is Regressor else WindowStream)(self, features)

    def _hidden(self, rows: Floats) -> Floats:
        if len(rows) == self.window:  # as in a stream, where making the view would take longest
            return rows.reshape(1, -1)
        return windows(rows, self.window).reshape(len(rows) - self.window + 1, -1)

    def _read_out(self, hidden: Floats) -> Floats:
        return hidden @ self._readout + self._offset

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
        self._convolutions = [Layer(kernel.reshape(-1, len(bias)), bias) for kernel, bias in pairs]
        self._taps = KERNEL_SIZE if model.convolutions == "time" else 1
        self._input, self._feedback = Layer(layers[lstm], layers[lstm + 2]), layers[lstm + 1]
        self._attention = layers[lstm + 3 : -2]
        self._steps = window - reach(model) + 1

    def stream(self, features: int) -> WindowStream | RecurrentStream:
        return super().stream(features) if self._attention else RecurrentStream(self)

    def _hidden(self, rows: Floats) -> Floats:
        drive = self._drive(rows)
        count = len(rows) - self.window + 1
        lstm, history = Lstm(self._feedback, count), []
        for k in range(self._steps):
            lstm.step(drive[k : k + count])
            if self._attention:
                history.append(lstm.output.copy())
        if not self._attention:
            return lstm.output
        kernel, bias, query = self._attention
        outputs = np.array(history)
        scores = np.tanh(outputs @ kernel + bias) @ query
        shares = np.exp(scores - scores.max(axis=0))
        return (shares * outputs).sum(axis=0) / shares.sum(axis=0)

    def _drive(self, rows: Floats) -> Floats:
        """The inputs' part of the gates, a row for each step."""
        x = rows.astype(np.float32)
        for layer in self._convolutions:
            count = len(x) - self._taps + 1
            taps = np.concatenate([x[k : k + count] for k in range(self._taps)], axis=1)
            x = layer.room(count)
            layer.rectified(taps, x)
        drive = self._input.room(len(x))
        self._input.affine(x, drive)
        return drive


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


class WindowStream:
    """Runs a model on its whole window at each tick."""

    _model: Final[Regressor]

    def __init__(self, model: Regressor, features: int) -> None:
        self._model, self._window = model, np.zeros(model.window * features)

    def step(self, row: Floats) -> float:
        _push(self._window, row)
        hidden = self._model._hidden(self._window.reshape(-1, len(row)))
        return float(self._model._read_out(hidden)[0])


class LinearStream(WindowStream):
    def step(self, row: Floats) -> float:
        _push(self._window, row)
        return float(self._model._read_out(self._window))


class RecurrentStream:
    """All windows under way advance together, so a tick costs one LSTM step, not a window."""

    _model: Final[Recurrent]
    _convolved: Final[bool]
    _first: Final[Layer]
    _second: Final[Layer]

    def __init__(self, model: Recurrent) -> None:
        self._model, self._lstm = model, Lstm(model._feedback, model._steps)
        self._convolved = bool(model._convolutions)
        if self._convolved:
            self._first, self._second = model._convolutions
            self._rows, self._taps = (np.zeros(len(x), np.float32) for x, _ in model._convolutions)
            self._middle = self._first.room()
        self._input = np.zeros(len(model._input.kernel), np.float32)
        self._drive, self._oldest = model._input.room(), 0

    def step(self, row: Floats) -> float:
        if self._convolved:
            _push(self._rows, row)
            self._first.rectified(self._rows, self._middle)
            _push(self._taps, self._middle)
            self._second.rectified(self._taps, self._input)
        else:
            self._input[:] = row
        self._model._input.affine(self._input, self._drive)
        self._lstm.step(self._drive)
        output, cell = self._lstm.output[self._oldest], self._lstm.cell[self._oldest]
        result = float(self._model._read_out(output))
        output[:], cell[:] = 0.0, 0.0  # a new window starts in its place
        self._oldest = (self._oldest + 1) % len(self._lstm.cell)
        return result


def _push(rows: Floats, row: Floats) -> None:
    """Drop the oldest of some flattened rows, and add a new one."""
    rows[: -len(row)] = rows[len(row) :]
    rows[-len(row) :] = row
