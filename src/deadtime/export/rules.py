"""The C functions that a step calls. Those of switching primitives run their translated rules."""

from string import Template

from deadtime.export.notation import indented, literal
from deadtime.export.translation import Translator
from deadtime.model import primitives as p

_RULES = """\
/* The rules of the switching blocks, translated from those that the simulation runs. `choose` picks
 * a mode from the numbers k, the last mode and output y, and the arguments a, b and c. `in_mode`
 * gives the output's law there, and two guards that only matter between ticks. */

"""
_KEEP = """\
/* Stores a finite value, and otherwise notes the fault. Gives what is then stored. */
static $real $name(${ctl}_state *state, $real *memory, $real value, unsigned fault)
{
    if (isfinite(value)) {
        *memory = value;
    } else {
        state->faults |= fault;
    }
    return *memory;
}
"""
_DIFFERENCE = """\
/* a - b, or 0 if they differ by rounding alone, so that 3 * 0.1 ties with 0.3. */
static $real $name($real a, $real b)
{
    return fabs$f(a - b) < $rounding * (fabs$f(a) + fabs$f(b)) ? 0 : a - b;
}
"""
_LAW = """\
/* The output in a mode: a level, plus a gain times one of the arguments. */
static $real $name($law law, $real a, $real b, $real c)
{
    const $real signal = law.signal == 0 ? a : law.signal == 1 ? b : c;
    return law.gain == 0 ? law.level : law.level + law.gain * signal;
}
"""
_ROUNDING = {"double": 2e-16, "float": 1e-7}  # the engine's, and as much for a float


class Rules:
    """Each function is written once it is asked for. `real` is the controller's own type."""

    def __init__(self, prefix: str, real: str) -> None:
        self._prefix, self._real = prefix, real
        self._translators: dict[str, Translator] = {}
        self._functions: dict[str, str] = {}

    def text(self) -> str:
        translated = "".join(t.types() + t.definitions() for t in self._translators.values())
        own = "".join(f"{text}\n" for text in self._functions.values())
        return _RULES * bool(translated) + translated + own

    def _name(self, stem: str, real: str) -> str:
        return f"{self._prefix}_{stem}" + ("" if real == self._real else f"_{real}")

    def _from_template(self, stem: str, template: str, real: str, **fields: str) -> str:
        name, suffix = self._name(stem, real), "f" * (real == "float")
        fields |= {"name": name, "real": real, "f": suffix, "ctl": self._prefix}
        self._functions[name] = Template(template).substitute(fields)
        return name

    def keep(self, real: str) -> str:
        return self._from_template("keep", _KEEP, real)

    def difference(self, real: str) -> str:
        rounding = literal(_ROUNDING[real], real)
        return self._from_template("difference", _DIFFERENCE, real, rounding=rounding)

    def switch(self, primitive: p.Switching, count: int, real: str) -> str:
        """Its arguments: the state if it can fail, its numbers if any, its mode and output if it
        remembers them, and then the primitive's own `count`."""
        name = self._name(type(primitive).__name__.lower(), real)
        if name in self._functions:
            return name
        if real not in self._translators:
            self._translators[real] = Translator(self._name("rule", real), real)
        translator = self._translators[real]
        choose, in_mode = map(translator.function, (primitive.choose, primitive.in_mode))
        law_type = translator.type_name(dict(vars(in_mode.returns)["fields"])["item0"])
        law = self._from_template("law", _LAW, real, law=law_type)
        own, numbers = "abc"[:count], "k" if primitive.numbers else "0"
        arguments = ", ".join([*own, "0", "0"][:3])
        parameters = [f"const {real} k[]"] * bool(primitive.numbers)
        finite = " || ".join(f"!isfinite({x})" for x in own[: primitive.deciding])
        lines = [f"if ({finite}) {{", "    return NAN;", "}"]
        if isinstance(primitive, p.Static):
            mode, y, result = "mode", "0", "return"
            chosen = f"{choose.name}({numbers}, {primitive.start[0]}, 0, {arguments})"
            lines.append(f"const int64_t mode = {chosen};")
        else:
            mode, y, result = "*mode", "*y", "return *y ="
            parameters += ["int64_t *mode", f"{real} *y"]
            lines.append(f"*mode = {choose.name}({numbers}, *mode, *y, {arguments});")
        if isinstance(primitive, p.Require):
            parameters.insert(0, f"{self._prefix}_state *state")
            fault = f"{self._prefix.upper()}_FAULT_RANGE"
            lines += ["if (mode == INT64_MIN) {", f"    state->faults |= {fault};", "}"]
        rule = f"{in_mode.name}({numbers}, {mode}, {y}, {arguments})"
        lines.append(f"{result} {law}({rule}.item0, {arguments});")
        heading = f"static {real} {name}({', '.join(parameters + [f'{real} {x}' for x in own])})"
        about = str(type(primitive).__doc__).partition("\n")[0]
        parts = [indented([f"/* {about} */", heading], 0), "{", indented(lines), "}\n"]
        self._functions[name] = "\n".join(parts)
        return name
