import numpy as np
import pytest

from deadtime import Diagram, Series, simulate
from deadtime.blocks import FOPDT, NeuralPredictor
from deadtime.errors import DeadtimeError, DiagramError
from deadtime.predictors import MODELS, Record, train

TICKS = np.arange(200.0)
FINE = np.arange(0, 199, 0.25)


def wired(block, in_a_loop=False):
    """In a loop, however weak, the block runs tick by tick; outside one, on the whole record."""
    d = Diagram(inputs=["inlet", "target"])
    target = d["target"] + 1e-30 * FOPDT(1, 1, 1)(d["forecast"]) if in_a_loop else d["target"]
    d["forecast"] = block(d["inlet"], target)
    return d


def forecast(block, inlet, target, t=TICKS, in_a_loop=False, start="steady"):
    inputs = {"inlet": Series(TICKS, inlet[:200]), "target": Series(TICKS, target[:200])}
    return simulate(wired(block, in_a_loop), t, inputs, ["forecast"], start=start)["forecast"]


@pytest.mark.parametrize("model", MODELS)
def test_every_model_runs_in_the_block_and_is_held_between_ticks(model, untrained, record):
    predictor = untrained(model)
    expected = np.repeat(predictor.predict(record).values, 4)[: len(FINE)]
    found = forecast(NeuralPredictor(predictor), record.inlet, record.target, FINE)
    assert found[160:] == pytest.approx(expected[160:], abs=1e-5)


@pytest.mark.parametrize("start", ["rest", "steady"])
@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("bumpless", [False, True])
def test_tick_by_tick_equals_the_whole_record(smooth, start, bumpless, untrained, record):
    block = NeuralPredictor(untrained("physics-cnn-lstm"), smooth, preview=5.1, bumpless=bumpless)
    stepped, whole = (
        forecast(block, record.inlet, record.target, FINE, in_a_loop, start)
        for in_a_loop in (True, False)
    )
    assert stepped == pytest.approx(whole, abs=1e-4)


@pytest.fixture(scope="module")
def sine_predictor():
    t = np.arange(600)
    return train(Record(t, np.sin(0.05 * t)), horizon=5, window=4)


@pytest.mark.parametrize(("preview", "lead"), [(None, 4), (5.1, 5.1)])
def test_a_smooth_preview_leads_by_what_was_asked(sine_predictor, preview, lead):
    block = NeuralPredictor(sine_predictor, smooth=True, preview=preview)
    found = forecast(block, 0 * TICKS, np.sin(0.05 * TICKS), FINE)
    # A hold would miss by 0.05, and a lead that is 0.1 s off by 0.005.
    assert found[40:] == pytest.approx(np.sin(0.05 * (FINE[40:] + lead)), abs=3.5e-3)


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("bumpless", [False, True])
def test_a_steady_start_at_the_setpoint_stays_there(smooth, bumpless):
    level = np.full(200, 22.2)
    found = forecast(NeuralPredictor(smooth=smooth, bumpless=bumpless), level, level, FINE)
    assert np.ptp(found) < 1e-8
    assert found == pytest.approx(22.2, abs=2e-5)


def test_a_saved_predictor_is_taken_by_its_path(sine_predictor, tmp_path):
    sine_predictor.save(tmp_path / "sine.npz")
    assert NeuralPredictor(tmp_path / "sine.npz").describe() == "Ridge, 5 s ahead, held"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_time": 0.5}, r"cannot run at 0\.5 s"),
        ({"preview": 12}, "horizon=12"),
        ({"bumpless": True, "guard": False}, "needs the guard"),
        ({"predictor": 3}, "predictor is 3"),
        ({"predictor": "ridge_loop"}, "shipped.*ridge-loop"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(DeadtimeError, match=message):
        NeuralPredictor(**options)


def test_a_missing_input_is_named():
    d = Diagram(inputs=["target"])
    d["forecast"] = NeuralPredictor()(d["target"])
    with pytest.raises(DiagramError, match="inlet, target"):
        simulate(d, TICKS)
