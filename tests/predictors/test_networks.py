import numpy as np
import pytest

from deadtime.errors import DeadtimeError, FileError
from deadtime.predictors import MODELS, Scores, compare_predictors, load_predictor, train
from deadtime.predictors.runtime.inference import regressor, windows
from deadtime.predictors.runtime.models import weight_shapes

pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
networks = pytest.importorskip("deadtime.predictors.runtime.networks")

NETWORKS = [name for name, kind in MODELS.items() if kind.architecture in ("recurrent", "kan")]


@pytest.mark.parametrize("model", [*NETWORKS, "shipped"])
def test_numpy_inference_matches_keras(model, untrained):
    predictor = load_predictor("physics-cnn-lstm") if model == "shipped" else untrained(model)
    rows = 2 * np.random.default_rng(0).standard_normal((600, len(predictor.columns)))
    network = networks.build(MODELS[predictor.model], predictor.window, rows.shape[1])
    network.set_weights(predictor.weights)
    expected = network(windows(rows, predictor.window).astype("float32")).numpy()[:, 0]
    assert predictor.regressor(rows) == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("features", [2, 4, 5])
def test_the_time_distributed_model_is_section_3_2_in_kerass_own_layers(features):
    layers, kind = keras.layers, MODELS["time-distributed"]
    each_instant = [layers.Conv1D(n, 3, padding="same", activation="relu") for n in (32, 64)]
    papers = keras.Sequential(
        [
            keras.Input((6, features, 1)),
            *map(layers.TimeDistributed, [*each_instant, layers.Flatten()]),
            layers.LSTM(32),
            layers.Dense(1),
        ]
    )
    rng = np.random.default_rng(0)
    weights = [0.2 * rng.standard_normal(shape) for shape in weight_shapes(kind, 6, features)]
    papers.set_weights(weights)
    rows = rng.standard_normal((40, features))
    expected = papers(windows(rows, 6)[..., None].astype("float32")).numpy()[:, 0]
    assert regressor(kind, weights, 6)(rows) == pytest.approx(expected, abs=2e-5)


def test_the_shipped_network_is_the_papers():
    predictor = load_predictor("physics-cnn-lstm")
    assert (predictor.window, predictor.horizon, predictor.sample_time) == (30, 5, 1)
    kernels = [w.shape for w in predictor.weights if w.ndim > 1]
    assert kernels == [(3, 4, 32), (3, 32, 64), (64, 128), (32, 128), (32, 1)]


def test_a_network_learns_and_its_seed_decides_the_result(record, plant):
    first, other, again = (
        train(record, "physics-cnn-lstm", window=6, horizon=1, physics=plant, epochs=15, seed=seed)
        for seed in (0, 1, 0)
    )
    assert all(map(np.array_equal, first.weights, again.weights, strict=True))
    assert not np.array_equal(first.weights[0], other.weights[0])
    physical = train(record, "physical", horizon=1, physics=plant)
    rmse = [
        Scores.of(record.ahead(1)[480:-1], p.predict(record).values[480:-1]).rmse
        for p in (first, physical)
    ]
    assert rmse[0] < 0.4 * rmse[1]


def own_model(outputs=1):
    layers = [keras.Input((6, 4)), keras.layers.Flatten(), keras.layers.Dense(outputs)]
    return keras.Sequential(layers)


def test_a_users_own_model_trains_streams_and_is_stored_as_weights(record, plant, tmp_path):
    network = own_model()
    untouched = network.get_weights()
    predictor = train(record, network, window=6, physics=plant, epochs=2)
    assert all(map(np.array_equal, network.get_weights(), untouched, strict=True))
    assert not np.array_equal(predictor.network.get_weights()[0], untouched[0])
    batch, stream = predictor.predict(record).values, predictor.stream()
    steps = [stream.step(row) for row in predictor.readings(record)[:20]]
    assert steps == pytest.approx(batch[:20], abs=1e-6)

    predictor.save(tmp_path / "own.npz")
    with pytest.raises(FileError, match="network=model"):
        load_predictor(tmp_path / "own.npz")
    loaded = load_predictor(tmp_path / "own.npz", network=own_model())
    assert loaded.predict(record).values == pytest.approx(batch, abs=1e-6)


def test_a_model_of_the_wrong_shape_is_refused(record, plant):
    with pytest.raises(DeadtimeError, match=r"\(batch, 9, 4\)"):
        train(record, own_model(), window=9, physics=plant)
    with pytest.raises(DeadtimeError, match=r"gave \(2, 3\)"):
        train(record, own_model(3), window=6, physics=plant)


def test_a_network_that_gives_nan_is_neither_trained_nor_recommended(record, plant):
    network = own_model()
    network.set_weights([np.nan * w for w in network.get_weights()])
    with pytest.raises(DeadtimeError, match="learned nothing"):
        train(record, network, window=6, physics=plant, epochs=1)
    result = compare_predictors(record, network, window=6, physics=plant, epochs=0)
    assert result.fallback_shares["keras"] == 1
    assert result.recommended.model != "keras"


class Subclass(keras.Model):
    def __init__(self, activation):
        super().__init__()
        self.hidden = keras.layers.Dense(3, activation, kernel_regularizer="l2")
        self.norm, self.dropout = keras.layers.BatchNormalization(), keras.layers.Dropout(0.1)
        self.last = keras.layers.Dense(1)

    def call(self, x):
        return self.last(self.dropout(self.norm(self.hidden(x[:, -1]))))


def test_a_subclass_trains_and_is_refused_in_another_network(record, plant, tmp_path):
    network = Subclass("tanh")
    untrained = train(record, network, window=6, physics=plant, epochs=0).network.get_weights()
    predictor = train(record, network, window=6, physics=plant, epochs=1)
    assert all(map(np.array_equal, network.get_weights(), untrained, strict=True))
    assert not any(map(np.array_equal, predictor.network.get_weights(), untrained, strict=True))
    predictor.save(tmp_path / "own.npz")
    loaded = load_predictor(tmp_path / "own.npz", network=Subclass("tanh"))
    assert loaded.predict(record).values == pytest.approx(predictor.predict(record).values)
    with pytest.raises(FileError, match="does not compute what the saved one did"):
        load_predictor(tmp_path / "own.npz", network=Subclass("relu"))


def test_a_compiled_model_keeps_its_optimiser_and_loss(record, plant):
    network = own_model()

    def loss(measured, forecast):
        return forecast

    network.compile(keras.optimizers.SGD(0.25), loss=loss)
    trained = train(record, network, window=6, physics=plant, epochs=1).network
    # That loss has a slope of 1 in the bias, and there are five batches.
    assert trained.get_weights()[1] == pytest.approx([-5 * 0.25])
