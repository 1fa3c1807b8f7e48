"""The predictors and adaptive feedforward in C, translated from the steppers that a run calls.

Such a stepper keeps its `step` within the subset of `translation`, and has `prepare_export`, which
makes all of its state or raises the reason why it has no form in C.
"""

from typing import Any

from deadtime.export.translation import Translator
from deadtime.export.translation.kinds import REAL, Array, Struct, kind_of
from deadtime.export.translation.layout import laid_out


def embed(stepper: Any, prefix: str, real: str, inputs: int) -> tuple[str, str] | None:
    """The header and the source of `prefix`_state, _init and _step; None for another stepper."""
    if not hasattr(stepper, "prepare_export"):
        return None
    stepper.prepare_export()
    unit, kind = Translator(prefix, real), kind_of(stepper)
    step = unit.function(type(stepper).step, kind, REAL, Array(REAL, (inputs,)))
    call, initial = f"{step.name}(s, 0, in)", unit.instance(stepper)
    stores = [f"out[0] = {call};"]
    if isinstance(step.returns, Struct):
        stores = [f"{unit.type_name(step.returns)} result = {call};"]
        stores += [f"out[{k}] = result.{name};" for k, (name, _) in enumerate(step.returns.fields)]
    entries = [
        *(f"static void {prefix}_init({prefix}_state *s)", "{", f"*s = {initial};", "}", ""),
        f"static void {prefix}_step({prefix}_state *s, const {real} in[], {real} out[])",
        *("{", *stores, "}"),
    ]
    return (
        f"#include <stdbool.h>\n\n{unit.types()}typedef {unit.type_name(kind)} {prefix}_state;\n",
        f"#include <string.h>\n\n{unit.definitions()}{laid_out(entries)}\n",
    )
