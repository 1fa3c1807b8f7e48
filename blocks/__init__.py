"""The block library."""

from deadtime.blocks import appearance  # noqa: F401  # registers the blocks' looks
from deadtime.blocks.adaptive import AdaptiveFeedforward
from deadtime.blocks.algebra import Lookup, Lookup2D, Max, Min, Switch
from deadtime.blocks.custom import ODE, Function, Sampled
from deadtime.blocks.delays import Delay, TransportDelay, VariableDelay
from deadtime.blocks.discrete import (
    DiscreteStateSpace,
    DiscreteTransferFunction,
    FirstOrderHold,
    UnitDelay,
    ZeroOrderHold,
)
from deadtime.blocks.feedforward import FilteredInverse
from deadtime.blocks.fmu import FMU
from deadtime.blocks.friction import DryFriction, Stiction
from deadtime.blocks.linear import (
    FOPDT,
    Derivative,
    Integrator,
    LeadLag,
    MatrixGain,
    StateSpace,
    TransferFunction,
)
from deadtime.blocks.logic import Edge, Latch, MultiportSwitch, OffDelay, OnDelay, SampleHold
from deadtime.blocks.nonlinear import (
    PWM,
    Backlash,
    DeadZone,
    Quantizer,
    RateLimit,
    Relay,
    Saturation,
)
from deadtime.blocks.pid import PID
from deadtime.blocks.predictor import NeuralPredictor
from deadtime.blocks.sources import PRBS, Chirp, Noise, Pulse, Ramp, Sine, Step, Time
from deadtime.blocks.state_machine import StateMachine, Transition
from deadtime.blocks.subsystem import Subsystem
from deadtime.blocks.thermal import CascadedTFA, Heater
from deadtime.model import Compare, Constant, Gain, Logic, Math, Series, Stack, Sum, TransferMatrix
from deadtime.model import Ratio as Ratio
from deadtime.model import RationalBlock as RationalBlock

__all__ = [
    "FMU",
    "FOPDT",
    "ODE",
    "PID",
    "PRBS",
    "PWM",
    "AdaptiveFeedforward",
    "Backlash",
    "CascadedTFA",
    "Chirp",
    "Compare",
    "Constant",
    "DeadZone",
    "Delay",
    "Derivative",
    "DiscreteStateSpace",
    "DiscreteTransferFunction",
    "DryFriction",
    "Edge",
    "FilteredInverse",
    "FirstOrderHold",
    "Function",
    "Gain",
    "Heater",
    "Integrator",
    "Latch",
    "LeadLag",
    "Logic",
    "Lookup",
    "Lookup2D",
    "Math",
    "MatrixGain",
    "Max",
    "Min",
    "MultiportSwitch",
    "NeuralPredictor",
    "Noise",
    "OffDelay",
    "OnDelay",
    "Pulse",
    "Quantizer",
    "Ramp",
    "RateLimit",
    "Relay",
    "SampleHold",
    "Sampled",
    "Saturation",
    "Series",
    "Sine",
    "Stack",
    "StateMachine",
    "StateSpace",
    "Step",
    "Stiction",
    "Subsystem",
    "Sum",
    "Switch",
    "Time",
    "TransferFunction",
    "TransferMatrix",
    "Transition",
    "TransportDelay",
    "UnitDelay",
    "VariableDelay",
    "ZeroOrderHold",
]
