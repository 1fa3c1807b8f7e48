import numpy as np
import pytest
from scipy import signal

from deadtime.errors import DeadtimeError
from deadtime.scenarios import cases


def equation_6(inlet):
    t = np.arange(len(inlet), dtype=float)
    for _ in range(6):
        inlet = signal.lsim(([1.38, 1], [1.98, 15.31, 1]), inlet, t)[1]
    return np.concatenate([np.zeros(6), inlet[:-6]])


def band_shares(x):
    hz, power = signal.periodogram(x, window="hann")
    return [power[(low <= hz) & (hz < high)].sum() / power.sum() for low, high in cases.BANDS_HZ]


@pytest.mark.parametrize(
    ("number", "std", "miss"), [(1, 1.0e-3, 55.43e-5), (2, 1.3e-3, 14.31e-5), (3, 2.4e-3, 46.49e-5)]
)
@pytest.mark.parametrize("hard", [False, True])
def test_cases_have_the_papers_spread_and_model_error(number, std, miss, hard):
    record = cases.case(number + 3 * hard)
    residual = record.target - equation_6(record.inlet)
    assert record.sample_time == 1
    assert record.target.std() == pytest.approx(std, rel=0.02)
    assert np.sqrt(np.mean(residual**2)) == pytest.approx(miss, rel=0.02)
    assert band_shares(residual)[2] < 0.01 + 0.01 * hard  # the noise alone has up to 0.007


def test_the_inlet_of_case_1_is_slower_than_the_others():
    assert [np.argmax(band_shares(cases.case(n).inlet)) for n in cases.CASES] == [1, 2, 2]


@pytest.mark.parametrize(
    ("number", "std", "r2"), [(4, 1.0e-3, 0.95729), (5, 1.3e-3, 0.98814), (6, 2.4e-3, 0.96284)]
)
def test_the_flow_gives_half_of_what_the_papers_model_misses(number, std, r2, monkeypatch):
    monkeypatch.setitem(cases._RECIPES, number, cases._RECIPES[number]._replace(room_std=0))
    true, _ = cases.truth(number)
    miss = np.sqrt(np.mean((true.target - equation_6(true.inlet)) ** 2))
    assert miss == pytest.approx(std * np.sqrt((1 - r2) / 2), rel=0.02)


def test_the_harder_cases_are_noisier_and_shift_the_heater_inlet():
    centres = []
    for number in cases.HARD_CASES:
        read, (true, _) = cases.case(number), cases.truth(number)
        assert np.std(read.target - true.target) == pytest.approx(30e-6, rel=0.05)
        hz, power = signal.periodogram(true.target, window="hann")
        centres.append(np.average(hz, weights=power))
    assert centres == pytest.approx([4.0e-3, 9.0e-3, 6.9e-3], abs=1e-4)


def test_a_lower_flow_stretches_the_response_in_time(monkeypatch):
    monkeypatch.setattr(cases, "EXCHANGE", 0)
    t = np.arange(0, 2000, 0.25)
    outlet = cases._attenuate(t, np.sin(0.02 * t), 0 * t, np.full(len(t), 0.8), cases.CascadedTFA())
    s = 0.02j / 0.8
    response = ((1.38 * s + 1) / (1.98 * s**2 + 15.31 * s + 1)) ** 6 * np.exp(-6 * s)
    assert outlet[4000:] == pytest.approx((response * np.exp(0.02j * t[4000:])).imag, abs=1e-4)


def test_cases_are_seeded_and_named_synthetic():
    assert np.array_equal(cases.case(2).target, cases.case(2).target)
    assert "synthetic" in cases.case_name(2)
    with pytest.raises(DeadtimeError, match="no Case 7"):
        cases.case(7)
