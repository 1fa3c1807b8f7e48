"""Predictors and adaptive feedforward as C, against the Python that they are translated from."""

import subprocess

import numpy as np
import pytest

from deadtime import Diagram, Series, simulate
from deadtime.blocks import AdaptiveFeedforward, Heater, NeuralPredictor
from deadtime.diagrams import system_c_ff
from deadtime.errors import DiagramError
from deadtime.export import generate_c
from deadtime.export.native import compiler
from deadtime.predictors import Record, train
from deadtime.scenarios.cases import case

pytestmark = pytest.mark.skipif(compiler() is None, reason="needs a C compiler")

READ = ["r", "y", "n", "d_i", "d_h", "n_h"]
STRICT = "-std=c99 -Wall -Wextra -pedantic -Werror -fsanitize=address,undefined"


@pytest.fixture(scope="module")
def data():
    return case(2, seed=11)


def spoiled(readings, lost=np.nan):
    """In each column: a late start, a short and a long gap, a spike, a freeze and a leap."""
    rows = np.array(readings[:600])
    for k, column in enumerate(rows.T):
        size, x = 50 * column.std(), column[20 * k :]
        x[200] += size
        x[300:330] = x[300]
        x[420:] += size
        column[:2] = x[100:102] = x[140:150] = lost
    return rows


def alone(block, channels):
    d = Diagram(inputs=[f"x{k}" for k in range(channels)])
    d["y"] = block(*(d[name] for name in d.inputs))
    return d


def check_forecasts(predictor, record, tolerance):
    readings = spoiled(predictor.readings(record))
    code = generate_c(alone(NeuralPredictor(predictor), readings.shape[1]))
    expected, learned = predictor.predict_readings(readings, from_zero=True)
    assert learned.any()
    assert learned.all() == (predictor.model == "physical")
    found = code.compiled().instance().run(readings)[:, 0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * record.target.std())


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [("hold-value", 1e-12), ("physical", 1e-12), ("lstm", 1e-5), ("time-distributed", 1e-5)],
)
def test_forecasts_agree_through_failing_sensors(untrained, record, model, tolerance):
    check_forecasts(untrained(model), record, tolerance)


def test_ridge_agrees_with_an_extra_sensor(record, plant):
    record = Record(record.t, record.target, record.inlet, {"flow": np.roll(record.target, 3)})
    check_forecasts(train(record, window=8, physics=plant), record, 1e-12)


@pytest.mark.parametrize("model", ["kan", "cnn-lstm-attention"])
def test_a_model_with_no_form_in_c_is_refused_by_name(untrained, model):
    predictor = untrained(model)
    d = alone(NeuralPredictor(predictor, name="preview"), len(predictor.channels))
    with pytest.raises(DiagramError, match=f"'preview'.*{predictor.label}.*Train 'ridge'"):
        generate_c(d)


def test_held_feedforward_is_the_stream(data):
    block = AdaptiveFeedforward("ridge-loop", Heater(), held=True, monitor=True)
    d = Diagram(inputs=["inlet", "target", "outlet", "command"])
    d["ff"] = block(d["inlet"], d["target"], outlet=d["outlet"], command=d["command"])
    rows = spoiled(np.column_stack([data.inlet, data.target, 1.2 * data.target]))
    commands = 1e-3 * np.sin(data.t[: len(rows)] / 9)
    stream, expected = block.stream(), []
    for row, last_command in zip(rows, [0.0, *commands], strict=False):
        push = stream.step(row[:2], row[2], last_command)
        expected.append([push, stream.gain, stream.lead, stream.share])
    found = generate_c(d).compiled().instance().run(np.column_stack([rows, commands]))
    assert np.ptp(expected, axis=0).all()  # it learns, and steps aside
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_the_compiled_controller_rejects_the_disturbance_at_its_operating_point(data):
    at = {"r": 22.2, "d_i": 22.2, "d_h": 22.2}
    d = system_c_ff.build("adaptive", recorded=True)
    code = generate_c(d, outputs=["u"], inputs=READ, period=0.5, at=at)
    inputs = at | {"d_i": Series(data.t, 22.2 + data.inlet - data.inlet[0])}
    inputs["d_h"] = Series(data.t, 22.2 + data.target - data.target[0])
    pid, sampled, compiled = (
        simulate(x, data.t[:700], inputs, ["y"], start="steady")["y"][100:] - 22.2
        for x in (system_c_ff.build("none", recorded=True), code.loop(), code.loop(code.compiled()))
    )
    assert abs(compiled - sampled).max() < 1e-4 * sampled.std()
    assert pid.std() > 25 * compiled.std()


@pytest.mark.parametrize("scheme", ["adaptive", "paper"])
def test_the_whole_controller_is_clean_through_failing_sensors(data, tmp_path, scheme):
    d = system_c_ff.build(scheme, recorded=True, limits=(-0.5, 0.5))
    inlet, target = spoiled(np.column_stack([data.inlet, data.target]), lost=9.9e37).T
    t = data.t[: len(inlet)]
    inputs = {"d_i": Series(t - 0.5, inlet, "hold"), "d_h": Series(data.t, data.target)}
    inputs["n_h"] = Series(t - 0.5, target - data.target[: len(t)], "hold")
    generate_c(d, outputs=["u"], inputs=READ, test=simulate(d, t, inputs)).write(tmp_path)
    command = [*compiler(), *STRICT.split(), "-fno-sanitize-recover", "ctl.c", "ctl_test.c", "-lm"]
    subprocess.run(command, cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)
