"""Designing a plant test, and fitting a model with dead time to its record."""

from deadtime.identify.diagram_fit import DiagramFit, fit_diagram
from deadtime.identify.diagram_record import Experiment
from deadtime.identify.fits import (
    Fit,
    FOPDTFit,
    SOPDTFit,
    TFAFit,
    TransferFunctionFit,
    as_code,
)
from deadtime.identify.fixed_forms import fit_fopdt, fit_sopdt, fit_tfa
from deadtime.identify.matrix_fit import MatrixFit
from deadtime.identify.model_fit import fit_model
from deadtime.identify.prbs import design_prbs

__all__ = [
    "DiagramFit",
    "Experiment",
    "FOPDTFit",
    "Fit",
    "MatrixFit",
    "SOPDTFit",
    "TFAFit",
    "TransferFunctionFit",
    "as_code",
    "design_prbs",
    "fit_diagram",
    "fit_fopdt",
    "fit_model",
    "fit_sopdt",
    "fit_tfa",
]
