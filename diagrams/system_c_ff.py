"""The paper's Figure 3: system c, with feedforward from a forecast of the heater inlet d_h."""

from dataclasses import replace
from typing import Any

from deadtime import Diagram
from deadtime.blocks import (
    FOPDT,
    PID,
    AdaptiveFeedforward,
    CascadedTFA,
    FilteredInverse,
    Heater,
    NeuralPredictor,
    TransferFunction,
)
from deadtime.errors import DiagramError

# The shipped predictor of each scheme. All but the paper's ramp between forecasts.
SCHEMES = {"paper": "physics-cnn-lstm", "smooth": "physics-cnn-lstm", "loop": "ridge-loop"}


def build(
    predictor: Any = "paper",
    limits: tuple[float, float] | None = None,
    back_calculation: float | None = None,
    recorded: bool = False,
    heater: FOPDT | None = None,
    pid: PID | None = None,
) -> Diagram:
    """`predictor` is a name in SCHEMES, "adaptive", "ideal" for an exact preview, "lead-lag",
    "none", a `NeuralPredictor`, an `AdaptiveFeedforward`, or a trained predictor or its path.
    `limits` bound the whole command, feedforward included. With `recorded`, d_h is an input, for a
    measured heater inlet, and so is n_h, the error of its sensor. A predictor's extra sensors are
    the inputs x_0, x_1 and so on. `heater` and `pid` replace the paper's.
    """
    model, pid = (heater or Heater()).renamed(None), pid or PID(kp=20, ki=6)
    limits = limits or pid.limits
    if back_calculation is not None:
        pid = replace(pid, back_calculation=back_calculation)
    tfa, inverse = CascadedTFA(name="tfa"), FilteredInverse(model, lag=0.1, name="inverse")
    block = forecaster(predictor, inverse)
    extras = [f"x_{k}" for k in range(len(block.predictor.extras))] if block else []

    inputs = ["r", "d_i", "d_o", "n"] + ["d_h", "n_h"] * recorded + extras
    d = Diagram("system c with feedforward", inputs=inputs)
    if not recorded:
        d["d_h"] = tfa(d["d_i"])
    outlet, heater_inlet = d["y"] + d["n"], d["d_h"] + d["n_h"] if recorded else d["d_h"]
    readings = [d["d_i"], heater_inlet, *(d[name] for name in extras)]
    push: Any = 0
    if isinstance(block, AdaptiveFeedforward):
        block = replace(block, limits=limits or block.limits)
        push = block(*readings, outlet=outlet, command=d["u"])
    elif block:
        d["forecast"] = block(*readings)
        push = -inverse(d["forecast"])
    elif predictor == "ideal":
        if recorded:
            raise DiagramError("A recorded heater inlet has no ideal preview. Choose a predictor.")
        d["forecast"] = CascadedTFA(delay=tfa.delay - inverse.preview, name="preview")(d["d_i"])
        push = -inverse(d["forecast"])
    elif predictor == "lead-lag":
        push = -lead_lag(model)(heater_inlet)
    d["u"] = replace(pid, limits=limits, name="pid")(d["r"] - outlet, feedforward=push)
    d["y"] = model.renamed("heater")(d["u"]) + d["d_h"] + d["d_o"]
    return d


def forecaster(
    predictor: Any, inverse: FilteredInverse
) -> NeuralPredictor | AdaptiveFeedforward | None:
    if predictor in ("ideal", "lead-lag", "none"):
        return None
    if predictor == "adaptive":
        predictor = AdaptiveFeedforward("ridge-loop", inverse.plant, inverse.lag)
    if isinstance(predictor, AdaptiveFeedforward):
        return predictor.renamed("feedforward")
    if isinstance(predictor, NeuralPredictor):
        return predictor.renamed("predictor")
    smooth = predictor != "paper"
    preview = inverse.preview + smooth * inverse.lag
    chosen = SCHEMES.get(predictor, predictor)
    return NeuralPredictor(chosen, smooth, preview, bumpless=True, name="predictor")


def lead_lag(heater: FOPDT, lag: float = 0.1) -> TransferFunction:
    """The heater's inverse to first order in s: its delay and lag become a lead."""
    lead = heater.delay + heater.lag + lag
    return TransferFunction([lead, 1], [heater.gain * lag, heater.gain], name="lead_lag")


if __name__ == "__main__":
    from deadtime.scenarios import run_feedforward_file

    run_feedforward_file(build, __doc__)
