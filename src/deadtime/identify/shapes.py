"""The model forms, without their gain and delay. Time is in units of the sample step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce

import numpy as np

from deadtime.arrays import Array
from deadtime.blocks import FOPDT, CascadedTFA, TransferFunction
from deadtime.identify.regression import Parameter
from deadtime.identify.response import Input, chain_response, lag_response, poisson_weights
from deadtime.model import RationalBlock

_SHORTEST_LAG, _LONGEST_IN_SPANS = 0.01, 100.0  # the search's limits: a jump, and an integrator


class Shape(ABC):
    """`kind` is "stable", "integrating" or "unstable". A first parameter is the main lag."""

    kind = "stable"

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def formula(self) -> str: ...

    @abstractmethod
    def block(self, **values: float) -> RationalBlock:
        """The model with these values of its parameters, its gain and its delay."""

    @abstractmethod
    def parameters(self, span: float) -> list[Parameter]: ...

    @abstractmethod
    def guesses(self, span: float) -> list[tuple[float, ...]]:
        """Values of the parameters, one of which is near enough to any plant's."""

    @abstractmethod
    def forced(self, values: Array, source: Input, times: Array) -> Array:
        """The response from rest, at unit gain."""

    @abstractmethod
    def free(self, values: Array, times: Array) -> list[Array]:
        """A basis of the responses to initial states."""


def _lag(name: str, span: float, logarithmic: bool = True) -> Parameter:
    longest = _LONGEST_IN_SPANS * span
    return Parameter(
        name, _SHORTEST_LAG, longest, is_time=True, is_scale=True, logarithmic=logarithmic
    )


def _lead(span: float) -> Parameter:
    """The time constant of a zero. A negative one gives an inverse response."""
    return Parameter("lead", -_LONGEST_IN_SPANS * span, _LONGEST_IN_SPANS * span, is_time=True)


def _ladder(low: float, high: float, ratio: float) -> list[float]:
    return np.exp(np.arange(np.log(low), np.log(max(high, 2 * low)), np.log(ratio))).tolist()


def _two_lags(source: Input, slow: complex, fast: complex, lead: float, times: Array) -> Array:
    """(lead s + 1) u/((slow s + 1)(fast s + 1)), by partial fractions."""
    first = (slow - lead) * lag_response(source, slow, times)
    if slow.imag:
        return first.imag / slow.imag
    return (first - (fast - lead) * lag_response(source, fast, times)) / (slow - fast)


@dataclass(frozen=True)
class FirstOrder(Shape):
    name = "first order"
    formula = "gain e^(−delay s)/(lag s + 1)"

    def block(self, **values: float) -> RationalBlock:
        return FOPDT(values["gain"], values["lag"], values["delay"])

    def parameters(self, span: float) -> list[Parameter]:
        return [_lag("lag", span)]

    def guesses(self, span: float) -> list[tuple[float, ...]]:
        return [(lag,) for lag in _ladder(0.5, 2 * span, 2)]

    def forced(self, values: Array, source: Input, times: Array) -> Array:
        return lag_response(source, values[0], times)

    def free(self, values: Array, times: Array) -> list[Array]:
        return poisson_weights(times, values[0], 1)


def _ratio(values: dict[str, float], *den: float) -> TransferFunction:
    gain = values["gain"]
    return TransferFunction((gain * values.get("lead", 0.0), gain), den, values["delay"])


def second_order_lags(lag: float, damping: float) -> tuple[complex, complex]:
    """T1 and T2 with (T1 s + 1)(T2 s + 1) = lag² s² + 2 damping lag s + 1."""
    slow = lag * (damping + np.emath.sqrt(damping**2 - 1))
    return slow, lag**2 / slow


@dataclass(frozen=True)
class SecondOrder(Shape):
    zero: bool = False

    @property
    def name(self) -> str:
        return "second order" + " with a zero" * self.zero

    @property
    def formula(self) -> str:
        return f"gain {'(lead s + 1) ' * self.zero}e^(−delay s)/(lag² s² + 2 damping lag s + 1)"

    def block(self, **values: float) -> RationalBlock:
        return _ratio(values, values["lag"] ** 2, 2 * values["damping"] * values["lag"], 1.0)

    def parameters(self, span: float) -> list[Parameter]:
        damping = Parameter("damping", 0.002, 50.0, is_scale=True, logarithmic=True)
        return [_lag("lag", span), damping, *[_lead(span)] * self.zero]

    def guesses(self, span: float) -> list[tuple[float, ...]]:
        lags = _ladder(0.5, span, 2)
        if self.zero:  # an inverse response, a slow tail and an overshoot
            kinds = (1.1, -1.0), (2.0, 2.0), (1.3, 4.0)
            return [(lag, damping, lead * lag) for lag in lags for damping, lead in kinds]
        damped = [(lag, damping) for lag in lags for damping in (0.7, 2.0)]
        return [*damped, *((lag, 0.15) for lag in _ladder(0.5, span / 6, 1.3))]

    def forced(self, values: Array, source: Input, times: Array) -> Array:
        lead = values[2] if self.zero else 0.0
        return _two_lags(source, *self._distinct_lags(values), lead, times)

    def free(self, values: Array, times: Array) -> list[Array]:
        slow, fast = self._distinct_lags(values)
        first, second = (poisson_weights(times, lag, 1)[0] for lag in (slow, fast))
        return [(first + second).real, ((first - second) * values[0] / (slow - fast)).real]

    @staticmethod
    def _distinct_lags(values: Array) -> tuple[complex, complex]:
        lag, damping = values[:2]
        return second_order_lags(lag, damping if abs(damping - 1) > 1e-9 else 1 + 1e-9)


@dataclass(frozen=True)
class Integrating(Shape):
    """Its gain is a rate. A `zero` needs the `lag`."""

    lag: bool = False
    zero: bool = False
    kind = "integrating"

    @property
    def name(self) -> str:
        return "integrating" + " with a lag" * self.lag + " and a zero" * self.zero

    @property
    def formula(self) -> str:
        den = "(s (lag s + 1))" if self.lag else "s"
        return f"gain {'(lead s + 1) ' * self.zero}e^(−delay s)/{den}"

    def block(self, **values: float) -> RationalBlock:
        return _ratio(values, values.get("lag", 0.0), 1.0, 0.0)

    def parameters(self, span: float) -> list[Parameter]:
        return [_lag("lag", span)] * self.lag + [_lead(span)] * self.zero

    def guesses(self, span: float) -> list[tuple[float, ...]]:
        lags = _ladder(1, span / 2, 2.5)
        if self.zero:
            return [(lag, lead * lag) for lag in lags for lead in (-3.0, -0.7, 4.0)]
        return [(lag,) for lag in lags] if self.lag else [()]

    def forced(self, values: Array, source: Input, times: Array) -> Array:
        response = source.integral(times)
        if self.lag:
            lag, lead = values[0], values[1] if self.zero else 0.0
            response += (lead - lag) * lag_response(source, lag, times)
        return response

    def free(self, values: Array, times: Array) -> list[Array]:
        """First the drift, from a u that did not balance the load."""
        return [times / times[-1], *(poisson_weights(times, values[0], 1) if self.lag else [])]


@dataclass(frozen=True)
class Unstable(Shape):
    """`forced` is the bounded response, so the growing mode is always left free."""

    second_lag: bool = False
    kind = "unstable"

    @property
    def name(self) -> str:
        return "unstable" + " with a lag" * self.second_lag

    @property
    def formula(self) -> str:
        den = "((lag s − 1)(second_lag s + 1))" if self.second_lag else "(lag s − 1)"
        return f"gain e^(−delay s)/{den}"

    def block(self, **values: float) -> RationalBlock:
        lag, second = values["lag"], values.get("second_lag", 0.0)
        return _ratio(values, lag * second, lag - second, -1.0)

    def parameters(self, span: float) -> list[Parameter]:
        return [_lag("lag", span), *[_lag("second_lag", span)] * self.second_lag]

    def guesses(self, span: float) -> list[tuple[float, ...]]:
        return [(lag, lag / 5) if self.second_lag else (lag,) for lag in _ladder(2, span, 1.6)]

    def forced(self, values: Array, source: Input, times: Array) -> Array:
        if self.second_lag:
            return -_two_lags(source, -values[0], values[1], 0.0, times)
        return -lag_response(source, -values[0], times)

    def free(self, values: Array, times: Array) -> list[Array]:
        growing = poisson_weights(times[-1] - times, values[0], 1)
        return growing + (poisson_weights(times, values[1], 1) if self.second_lag else [])


@dataclass(frozen=True)
class Attenuator(Shape):
    stages: int
    name = "attenuator"
    formula = (
        "gain e^(−delay s) (bypass/(bypass_lag s + 1) + (1 − bypass)/(mixing_lag s + 1))^stages"
    )

    def block(self, **values: float) -> RationalBlock:
        slow, fast = self.lags(np.array([values["mixing_lag"], values["bypass_lag"]]))
        unit = CascadedTFA.from_physics(values["bypass"], 0, fast, slow, self.stages - 1, 0)
        num = np.multiply(unit.num, max(values["gain"], 0) ** (1 / self.stages))
        return CascadedTFA(num, unit.den, self.stages, values["delay"])

    def parameters(self, span: float) -> list[Parameter]:
        # A short bypass lag trades against the delay along a line, which a logarithm would bend.
        brief = _lag("bypass_lag", span, logarithmic=False)
        return [_lag("mixing_lag", span), brief, Parameter("bypass", 0.0, 0.99)]

    def guesses(self, span: float) -> list[tuple[float, ...]]:
        return [
            (lag, max(lag / 10, 2 * _SHORTEST_LAG), share)
            for lag in _ladder(0.5, span / self.stages, 1.6)
            for share in (0.05, 0.4)
        ]

    def lags(self, values: Array) -> tuple[float, float]:
        """The bypass is the faster path, by enough to keep the partial fractions below 1e6."""
        growth = min(20.0, 1e6 ** (1 / self.stages))
        return values[0], min(values[1], values[0] * (growth - 1) / (growth + 1))

    def forced(self, values: Array, source: Input, times: Array) -> Array:
        slow, fast = self.lags(values)
        paths = [(slow, fast, 1 - values[2]), (fast, slow, values[2])]
        first, second = (
            chain_response(source, lag, self._partial_fractions(lag, other, share), times)
            for lag, other, share in paths
        )
        return first + second

    def _partial_fractions(self, lag: float, other: float, share: float) -> Array:
        """The weights of 1/x, 1/x², ... with x = lag s + 1, from the series of x × stage in x."""
        ratio = other / lag
        series = (1 - share) / (1 - ratio) * (ratio / (ratio - 1)) ** np.arange(self.stages - 1)
        return reduce(np.convolve, [np.append(share, series)] * self.stages)[self.stages - 1 :: -1]

    def free(self, values: Array, times: Array) -> list[Array]:
        # The bypass's brief transient gets a stand-in. Were it to follow the bypass lag, a long
        # one would absorb more of the first rows' noise, and the fit would be drawn to it.
        lags = values[0], values[0] / 6
        return [weight for lag in lags for weight in poisson_weights(times, lag, self.stages)]
