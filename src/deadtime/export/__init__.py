"""From a diagram to C code and FMUs."""

from deadtime.export.code import CCode, export_c, generate_c

__all__ = ["CCode", "export_c", "generate_c"]
