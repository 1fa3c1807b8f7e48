"""The networks in Keras, and their training. Only this module needs TensorFlow."""

import threading
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from deadtime.errors import DeadtimeError
from deadtime.predictors.runtime.inference import Floats, kan_basis
from deadtime.predictors.runtime.models import KAN_WIDTH, KERNEL_SIZE, KERNELS, UNITS, Model

try:
    import keras
    import tensorflow as tf
except ImportError as error:
    raise DeadtimeError(
        "Training a network needs TensorFlow. Install it with pip install 'deadtime[train]', or "
        "use the model 'ridge', which needs none."
    ) from error

BATCH = 64
LEARNING_RATE = 3e-3  # Adam's; it falls to zero along half a cosine
_LONGEST_UNROLLED = 100  # steps; unrolling trains fastest until tracing it takes over
_VALIDATION_BATCH = 2048

Examples = tuple[Floats, Floats, np.ndarray]  # all windows, all targets, the indices to use


def build(model: Model, window: int, features: int, seed: int = 0) -> Any:
    """The untrained Keras model. The same seed gives the same weights."""
    layers = keras.layers
    seeds = keras.random.SeedGenerator(seed)
    start = {"kernel_initializer": keras.initializers.GlorotUniform(seeds)}
    x = inputs = keras.Input((window, features))
    if model.architecture == "kan":
        x = layers.Dense(KAN_WIDTH, **start)(layers.Flatten()(kan_basis(x, keras.ops)))
        x = layers.Flatten()(kan_basis(x, keras.ops))
    else:
        across = model.convolutions == "features"
        padding = "same" if across else "valid"
        if across:  # as layers.TimeDistributed, but with all instants in one batch, not in a loop
            x = keras.ops.reshape(x, (-1, features, 1))
        for kernels in KERNELS if model.convolutions else ():
            x = layers.Conv1D(kernels, KERNEL_SIZE, padding=padding, activation="relu", **start)(x)
        if across:
            x = keras.ops.reshape(x, (-1, window, features * KERNELS[-1]))
        x = layers.LSTM(
            UNITS,
            return_sequences=model.attention,
            unroll=window <= _LONGEST_UNROLLED,
            recurrent_initializer=keras.initializers.Orthogonal(seed=seeds),
            **start,
        )(x)
        if model.attention:
            keys = layers.Dense(UNITS, activation="tanh", **start)(x)
            shares = layers.Softmax(axis=1)(layers.Dense(1, use_bias=False, **start)(keys))
            x = keras.ops.sum(shares * x, axis=1)
    return keras.Model(inputs, layers.Dense(1, **start)(x))


def fit(
    model: Model, training: Examples, validation: Examples, epochs: int, seed: int
) -> list[Floats]:
    """Train a model of the catalogue and return the weights of its best epoch."""
    _, window, features = training[0].shape
    start = build(model, window, features, seed).get_weights()
    return _shared_trainer(model, window, features).fit(start, training, validation, epochs, seed)


def fit_own(network: Any, training: Examples, validation: Examples, epochs: int, seed: int) -> Any:
    """Train a copy of a user's model, from the weights that it has, and as it was compiled."""
    copy = copy_of(network, *training[0].shape[1:])
    optimizer = getattr(network, "optimizer", None)
    fresh = optimizer and type(optimizer).from_config(optimizer.get_config())
    trainer = _Trainer(copy, fresh, getattr(network, "loss", None))
    copy.set_weights(trainer.fit(copy.get_weights(), training, validation, epochs, seed))
    return copy


def copy_of(network: Any, window: int, features: int) -> Any:
    """A copy of a user's model, once it is seen to turn such windows into one number each."""
    if not isinstance(network, keras.Model):
        raise DeadtimeError(f"model is {network!r}. Give the name of a model or a keras.Model.")
    trial = np.zeros((2, window, features), dtype=np.float32)
    needs = (
        f"The Keras model must turn input of shape (batch, {window}, {features}) into (batch, 1)"
    )
    try:
        shape = tuple(network(trial).shape)
    except (ValueError, tf.errors.InvalidArgumentError) as error:
        raise DeadtimeError(f"{needs}, but it refused that input. Change its Input.") from error
    if shape not in ((2,), (2, 1)):
        raise DeadtimeError(f"{needs}, but a batch of 2 gave {shape}. End it with Dense(1).")
    copy = _clone(network)
    copy(trial)
    copy.set_weights(network.get_weights())
    return copy


def _clone(network: Any) -> Any:
    """Keras forgets a subclass's arguments unless it has a get_config, and a custom loss too."""
    if type(network).get_config is not keras.Model.get_config:
        with suppress(TypeError, ValueError):
            return keras.models.clone_model(network)
    return _Twin(network)


class _Twin(keras.Model):
    """Runs a user's model on variables of its own, so that the user's stay as they are."""

    def __init__(self, network: Any) -> None:
        super().__init__(name=network.name)
        self._run = network.stateless_call
        groups = network.trainable_variables, network.non_trainable_variables
        own = {
            id(v): keras.Variable(v.numpy(), dtype=v.dtype, trainable=group is groups[0])
            for group in groups
            for v in group
        }
        self._trained, self._other, self._saved = (
            [own[id(v)] for v in group] for group in (*groups, network.weights)
        )

    @property
    def weights(self) -> list[Any]:
        return list(self._saved)

    def call(self, x: Any, training: bool = False) -> Any:
        output, updated, losses = self._run(
            self._trained, self._other, x, training=training, return_losses=True
        )
        for variable, value in zip(self._other, updated, strict=True):
            variable.assign(value)
        for loss in losses:
            self.add_loss(loss)
        return output


class _Trainer:
    """By default, Adam on the mean squared error. Traced once, it serves every seed and horizon."""

    def __init__(self, network: Any, optimizer: Any = None, loss: Any = None) -> None:
        self._network, self._anneals = network, optimizer is None
        self._optimizer = optimizer or keras.optimizers.Adam()
        self._measure = keras.losses.get(keras.tree.flatten(loss or "mse")[0])
        self._optimizer.build(network.trainable_variables)
        self._fresh = [v.numpy() for v in self._optimizer.variables]
        self._lock = threading.Lock()
        self._step = tf.function(self._descend, reduce_retracing=True, autograph=False)
        self._loss = tf.function(self._mean_loss, reduce_retracing=True, autograph=False)

    def fit(
        self, start: list[Floats], training: Examples, validation: Examples, epochs: int, seed: int
    ) -> list[Floats]:
        rng = np.random.default_rng(seed)
        size = min(BATCH, len(training[2]))
        batches = len(training[2]) // size
        best, least = start, np.inf
        with self._lock:
            self._network.set_weights(start)
            self._optimizer.set_weights(self._fresh)
            for epoch in range(epochs):
                if self._anneals:
                    rate = LEARNING_RATE * (1 + np.cos(np.pi * epoch / epochs)) / 2
                    self._optimizer.learning_rate.assign(rate)
                for batch in rng.permutation(training[2])[: batches * size].reshape(batches, size):
                    self._step(*_take(training, batch))
                parts = np.array_split(validation[2], 1 + len(validation[2]) // _VALIDATION_BATCH)
                loss = sum(len(k) * float(self._loss(*_take(validation, k))) for k in parts)
                if loss < least:
                    best, least = self._network.get_weights(), loss
        if epochs and least == np.inf:
            raise DeadtimeError(
                f"The network's validation error was {loss} after each of {epochs} epoch(s), so it "
                "learned nothing. Check its layers for one that gives NaN, or use 'ridge'."
            )
        return best

    def _mean_loss(self, x: Any, y: Any, training: bool = False) -> Any:
        forecasts = tf.reshape(self._network(x, training=training), [-1, 1])
        return tf.reduce_mean(self._measure(y[:, None], forecasts))

    def _descend(self, x: Any, y: Any) -> None:
        with tf.GradientTape() as tape:
            loss = self._mean_loss(x, y, training=True) + sum(self._network.losses)
        variables = self._network.trainable_variables
        self._optimizer.apply(tape.gradient(loss, variables), variables)


@lru_cache(maxsize=8)
def _shared_trainer(model: Model, window: int, features: int) -> _Trainer:
    return _Trainer(build(model, window, features))


def _take(examples: Examples, indices: np.ndarray) -> tuple[Floats, Floats]:
    return examples[0][indices].astype(np.float32), examples[1][indices].astype(np.float32)
