"""The header and the source file around a controller's step."""

from string import Template

from deadtime.export.controller import Equations
from deadtime.export.notation import (
    Names,
    braced,
    comment,
    in_plain_signs,
    indented,
    literal,
    remark,
)
from deadtime.export.stepping import Stepping
from deadtime.export.symbols import Symbols

MARK = "/* Written by deadtime.export_c. The next export replaces this file."

_HEADER = """\
$mark
 *
 * The controller of "$title". Call ${ctl}_init once, and then ${ctl}_step every $period s.
 */
#ifndef ${CTL}_H
#define ${CTL}_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ${CTL}_PERIOD $period /* seconds */
$offsets
/* Places in inputs[] and outputs[], and the parameters' numbers. */
enum {
$inputs
};
enum {
$outputs
};
enum {
$parameters
};

/* Bits of ${ctl}_state.faults. They stay set until you clear them. */
enum {
    ${CTL}_FAULT_INPUT = 1, /* an input was NaN or infinite, and its last good value was used */
    ${CTL}_FAULT_VALUE = 2, /* a result was NaN or infinite, and its last good value was kept */
    ${CTL}_FAULT_RANGE = 4, /* a block's input was outside the range that it requires */
    ${CTL}_FAULT_UNSETTLED = 8 /* logic went round without settling */
};

${types}/* All that one controller remembers. Its members other than faults are its own. */
typedef struct {
    unsigned faults;
$members
} ${ctl}_state;

/* Starts the controller, with its parameters as they were exported. */
void ${ctl}_init(${ctl}_state *state);

/* One tick. */
void ${ctl}_step(${ctl}_state *state, const $real inputs[], $real outputs[]);

/* Changes a parameter between two ticks. Gives 1, or 0 if it is refused and nothing has changed. */
int ${ctl}_set(${ctl}_state *state, int parameter, $real value);

/* A parameter's value, or NaN if there is none of that number. */
$real ${ctl}_get(const ${ctl}_state *state, int parameter);

#ifdef __cplusplus
}
#endif

#endif
"""
_SOURCE = """\
$mark */
#include "$ctl.h"

#include <math.h>
#include <stdbool.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "The checks for NaN need IEEE arithmetic. Compile this file without -ffast-math."
#endif

${functions}void ${ctl}_init(${ctl}_state *state)
{
    state->faults = 0;
$starts
}

${legend}void ${ctl}_step(${ctl}_state *state, const $real inputs[], $real outputs[])
{
$step
}

int ${ctl}_set(${ctl}_state *state, int parameter, $real value)
{
$set
}

$real ${ctl}_get(const ${ctl}_state *state, int parameter)
{
$get
}
"""
_LEGEND = """\
/* A continuous state x is a stored part z plus a share of the present input. z moves on by its
 * rate. The coefficients hold for the one period alone. */
"""
_DERIVE = """\
/* Works out the coefficients c from the parameters p. Gives 0 if a block would refuse them. */
static int ${ctl}_derive(const double p[], $real c[])
{
$body
}

"""
_CHECK = """\
if (parameter < 0 || parameter >= ${CTL}_PARAMETERS || !isfinite(value)) {
    return 0;
}"""
_TRIAL = """\
double p[${CTL}_PARAMETERS];
$real c[$count];
for (int k = 0; k < ${CTL}_PARAMETERS; k++) {
    p[k] = k == parameter ? ${widen}value : state->parameters[k];
}
if (!${ctl}_derive(p, c)) {
    return 0;
}"""
_GET = """\
if (parameter < 0 || parameter >= ${CTL}_PARAMETERS) {
    return NAN;
}
return ${narrow}state->parameters[parameter];"""


class Sources:
    """`files` has the text of the header and of the source."""

    def __init__(
        self,
        equations: Equations,
        symbols: Symbols,
        title: str,
        prefix: str,
        real: str,
        deviations: bool,
    ) -> None:
        self._equations, self._symbols, self._real = equations, symbols, real
        self._step = step = Stepping(equations, symbols, prefix, real, deviations)
        own = Names(taken="in out inputs outputs parameters period h")
        self._macros = [f"{prefix}_{own.new(_apart(path))}".upper() for path in symbols.parameters]
        self._fields = {"mark": MARK, "ctl": prefix, "CTL": prefix.upper(), "real": real}
        self._narrow, widen = ("(float)", "(double)") if real == "float" else ("", "")
        self._fields |= {"narrow": self._narrow, "widen": widen}
        self.used = symbols.parameters_behind(step.coefficients.formulas())
        self.files = {f"{prefix}.h": self._header(title, deviations), f"{prefix}.c": self._source()}

    def _filled(self, template: str, **fields: object) -> str:
        return Template(template).substitute(self._fields | fields)

    def _enumerated(self, macros: list[str], names: dict[str, float], count: str) -> str:
        pairs = zip(macros, names, strict=True)
        lines = [f"{macro}, {comment(name)}" for macro, name in pairs]
        return indented([*lines, f"{self._fields['CTL']}_{count}"])

    def _header(self, title: str, deviations: bool) -> str:
        step, equations, real = self._step, self._equations, self._real
        # Parameters are doubles in any case, so that a gain times an offset cancels as it should.
        arrays = [f"double parameters[{len(self._macros)}];"] * bool(self._macros)
        if count := len(step.coefficients.derived):
            arrays.append(f"{real} coefficients[{count}];")
        offsets = []
        if deviations:
            levels = [*equations.inputs.values(), *equations.outputs.values()]
            prefix = self._fields["CTL"]
            offsets = ["", comment("Inputs and outputs are deviations from these values.")]
            for macro, level in zip(step.inputs + step.outputs, levels, strict=True):
                name = f"{prefix}_OFFSET{macro.removeprefix(prefix)}"
                offsets.append(f"#define {name} ({literal(level, 'double')})")
            offsets.append("")
        return self._filled(
            _HEADER,
            title=remark(title),
            period=literal(equations.period, "double"),
            offsets="\n".join(offsets),
            inputs=self._enumerated(step.inputs, equations.inputs, "INPUTS"),
            outputs=self._enumerated(step.outputs, equations.outputs, "OUTPUTS"),
            parameters=self._enumerated(self._macros, self._symbols.parameters, "PARAMETERS"),
            types=in_plain_signs("".join(f"{text.strip()}\n\n" for text, _ in step.embedded)),
            members=indented(arrays + step.storage.members),
        )

    def _source(self) -> str:
        step, coefficients, real = self._step, self._step.coefficients, self._real
        functions = step.rules.text() + "".join(f"{text.strip()}\n\n" for _, text in step.embedded)
        functions += f"{indented(step.tables, 0)}\n\n" if step.tables else ""
        given = dict(zip(coefficients.parameters, self._macros, strict=True))
        values = zip(self._macros, self._symbols.parameters.values(), strict=True)
        starts = [f"state->parameters[{macro}] = {literal(x, 'double')};" for macro, x in values]
        reads = [
            f"const {real} {name} = {self._narrow}state->parameters[{given[symbol]}];"
            for symbol, name in sorted(coefficients.used.items())
            if symbol in given
        ]
        setting = ["(void)state;", "(void)parameter;", "(void)value;", "return 0;"]
        getting = ["(void)state;", "(void)parameter;", "return NAN;"]
        if self._macros:
            count = len(coefficients.derived)
            setting, getting = [self._filled(_CHECK)], [self._filled(_GET)]
            if body := coefficients.derivation(self._macros, real):
                body = ["(void)c;"] * (not count) + body
                functions += self._filled(_DERIVE, body=indented(body))
                setting.append(self._filled(_TRIAL, count=max(count, 1)))
            if count:
                reads.append(f"const {real} *const c = state->coefficients;")
                copying = ["state->coefficients[k] = c[k];"]
                setting += braced(f"for (int k = 0; k < {count}; k++)", copying)
                starts.append(
                    self._filled("(void)${ctl}_derive(state->parameters, state->coefficients);")
                )
            setting += [self._filled("state->parameters[parameter] = ${widen}value;"), "return 1;"]
        return self._filled(
            _SOURCE,
            functions=in_plain_signs(functions),
            legend=_LEGEND * any("\0" in name for name in self._equations.system.signals),
            starts=indented(starts + step.storage.starts),
            step=indented(reads + step.lines).strip("\n"),
            set=indented(setting),
            get=indented(getting),
        )


def _apart(path: str) -> str:
    """A parameter's macro must not pass for one of the other kinds."""
    return (
        f"parameter {path}"
        if Names().new(path).startswith(("in_", "out_", "fault_", "offset_", "test_"))
        else path
    )
