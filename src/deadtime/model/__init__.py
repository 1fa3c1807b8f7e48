"""Diagrams, the base of all blocks, and the compiled form that everything else reads."""

from deadtime.model import (
    appearance,  # noqa: F401  # registers the operators' looks
    events,
    logic,
)
from deadtime.model.algebra import (
    as_diagram,
    as_expression,
    feedback,
    poles_alone,
    s,
    shift_operator,
)
from deadtime.model.block import Block, LinearBlock, Matrices, WidthError, require_width
from deadtime.model.compiler import compile_diagram, lower_diagram
from deadtime.model.conditional import ConditionalStepper, Conditions
from deadtime.model.determinant import system_determinant
from deadtime.model.diagram import Diagram, Nested
from deadtime.model.expression import Expression, Formula, TransferMatrix, position
from deadtime.model.netlist import Netlist, Rows
from deadtime.model.operators import Compare, Constant, Gain, Index, Logic, Math, Stack, Sum
from deadtime.model.primitives import Clock, Stepper
from deadtime.model.quotient import Polynomial, Quotient, degree, over_one_denominator
from deadtime.model.rational import MAX_ORDER, Ratio, RationalBlock, observer_form
from deadtime.model.signal import Operand, Signal, Source, as_signal
from deadtime.model.sources import PiecewiseSource, Series
from deadtime.model.steady_state import equilibrium, sources_before
from deadtime.model.system import Channel, State, System
from deadtime.model.tracing import keywords, lower_function
from deadtime.model.varied import Disagreement, Tape, Varied, derived
from deadtime.model.wire import ONE, Bus, Wire, as_wire, combine, substitute, value_of

__all__ = [
    "MAX_ORDER",
    "ONE",
    "Block",
    "Bus",
    "Channel",
    "Clock",
    "Compare",
    "ConditionalStepper",
    "Conditions",
    "Constant",
    "Diagram",
    "Disagreement",
    "Expression",
    "Formula",
    "Gain",
    "Index",
    "LinearBlock",
    "Logic",
    "Math",
    "Matrices",
    "Nested",
    "Netlist",
    "Operand",
    "PiecewiseSource",
    "Polynomial",
    "Quotient",
    "Ratio",
    "RationalBlock",
    "Rows",
    "Series",
    "Signal",
    "Source",
    "Stack",
    "State",
    "Stepper",
    "Sum",
    "System",
    "Tape",
    "TransferMatrix",
    "Varied",
    "WidthError",
    "Wire",
    "as_diagram",
    "as_expression",
    "as_signal",
    "as_wire",
    "combine",
    "compile_diagram",
    "degree",
    "derived",
    "equilibrium",
    "events",
    "feedback",
    "keywords",
    "logic",
    "lower_diagram",
    "lower_function",
    "observer_form",
    "over_one_denominator",
    "poles_alone",
    "position",
    "require_width",
    "s",
    "shift_operator",
    "sources_before",
    "substitute",
    "system_determinant",
    "value_of",
]
