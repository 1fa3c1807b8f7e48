"""From a diagram to C code and FMUs."""
