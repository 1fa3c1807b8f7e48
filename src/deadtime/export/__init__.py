"""From a diagram to C code and FMUs."""

from deadtime.export.code import CCode, export_c, generate_c
from deadtime.export.fmu import export_fmu

__all__ = ["CCode", "export_c", "export_fmu", "generate_c"]
