"""Translated C is compiled and run beside the Python that it came from."""

import math
import shutil
import subprocess
from dataclasses import dataclass, field
from typing import Final

import numpy as np
import pytest

from deadtime.export.translation import TranslationError, Translator
from deadtime.export.translation.kinds import REAL, kind_of
from deadtime.model.primitives import switches

FLAGS = "-std=c99 -Wall -Wextra -pedantic -Werror -fsanitize=address,undefined"
INCLUDES = "".join(f"#include <{x}.h>\n" for x in ("math", "stdbool", "stdint", "stdio", "string"))


@pytest.fixture
def printed(tmp_path):
    """The numbers that some statements print, each given to `show`."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")

    def run(unit, statements):
        show = 'static void show(double x) { printf("%.17g\\n", x); }\n'
        main = "int main(void) {\n" + "\n".join(statements) + "\nreturn 0; }\n"
        (tmp_path / "t.c").write_text(INCLUDES + unit.types() + unit.definitions() + show + main)
        command = ["cc", *FLAGS.split(), "-fno-sanitize-recover", "t.c", "-lm"]
        subprocess.run(command, cwd=tmp_path, check=True)
        return np.array(subprocess.check_output(tmp_path / "a.out").split(), dtype=float)

    return run


SWITCHES = [
    switches.Polyline((-1.0, 0.0, 2.0), (3.0, 0.0, 1.0)),
    switches.Select(),
    switches.Round(),
    switches.Modulate(),
    switches.Require("no"),
    switches.Hysteresis(-0.5, 0.5),
    switches.Play(0.25, 0.0, 0.125),
    switches.Slew(-1.0, 2.0),
    switches.Grip(0.5, 0.75),
    switches.Clamp(-1.0, 1.0),
]


@pytest.mark.parametrize("real", ["double", "float"])
def test_the_switching_rules_give_the_same_modes_laws_and_guards(printed, real):
    unit, statements, expected = Translator("t", real), [], []
    rng = np.random.default_rng(0)
    for each in SWITCHES:
        choose, in_mode = unit.function(each.choose), unit.function(each.in_mode)
        numbers = ", ".join(unit.literal(x).text for x in (*each.numbers, 0.0))
        # Eighths are exact in single precision, and often tie with a limit.
        rows = (rng.integers(-20, 20, (40, 4)) / 8).tolist()
        statements.append(f"""{{
            const {real} k[] = {{{numbers}}};
            const {real} rows[] = {{{", ".join(map(str, np.ravel(rows)))}}};
            int64_t mode = {each.start[0]};
            for (const {real} *x = rows; x < rows + 160; x += 4) {{
                mode = {choose.name}(k, mode, x[0], x[1], x[2], x[3]);
                {unit.type_name(in_mode.returns)} m;
                m = {in_mode.name}(k, mode, x[0], x[1], x[2], x[3]);
        """)
        mode = each.start[0]
        for row in rows:
            mode = each.choose(each.numbers, mode, *row)
            parts = each.in_mode(each.numbers, mode, *row)
            expected += [mode, *(x for part in parts for x in part)]
        shown = [f"m.item{k}.{name}" for k, part in enumerate(parts) for name in part._fields]
        statements += [*(f"show({x});" for x in ["mode", *shown]), "}}"]
    np.testing.assert_array_equal(printed(unit, statements), expected)


def _pair(x, scale=2.0):
    return x * scale, -x


@dataclass
class Counter:
    count: int = 0

    def bump(self):
        self.count += 1
        return self.count


@dataclass
class Traps:
    """Each line is one where the same text would mean something else in C."""

    weights: Final[np.ndarray] = field(default_factory=lambda: np.arange(6.0).reshape(2, 3))
    line: list = field(default_factory=lambda: [0.0] * 3)
    counters: list = field(default_factory=lambda: [Counter(), Counter(-7)])
    records: np.ndarray = field(default_factory=lambda: np.ones(2, [("v", "f8", 2), ("n", "i8")]))
    absent: None = None
    double: float = 0.0

    @property
    def last(self):
        return self.line[-1]

    def step(self, x: float):
        count = self.counters[1].bump()
        self.line[count % 3] = count / 2
        self.line[0], self.line[1] = self.line[1], self.line[0]
        a, b = _pair(x)
        a, b = b, a - (b - x)
        if self.absent is not None:
            a = self.absent.missing
        if x > 0:
            late = min(math.nan, x)
        elif x < -1 or (x < 0 and not count):
            late = min(x, math.nan)
        else:
            late = float(-2 < x < -0.5) - -x
        record = self.records[count % 2]
        record["n"] += abs(count)
        record["v"][-1] /= 1 + x**2
        for k in range(1, len(self.line)):
            self.double += self.weights[1:][0, k] * self.line[k] + math.floor(x)
        return a, b, late, self.last, self.double, record["v"][1] * record["n"]


def test_an_object_keeps_its_state_and_pythons_meaning(printed):
    unit, traps = Translator("t"), Traps()
    start = Traps(traps.weights)
    step = unit.function(Traps.step, kind_of(traps), REAL)
    statements = [f"{unit.type_name(kind_of(traps))} state = {unit.instance(start)};"]
    inputs = np.random.default_rng(1).normal(size=12).tolist()
    for x in inputs:
        shown = "".join(f"show(r.item{k});" for k in range(6))
        statements += [
            f"{{ {unit.type_name(step.returns)} r = {step.name}(&state, {x}); {shown} }}"
        ]
    expected = [traps.step(x) for x in inputs]
    np.testing.assert_allclose(printed(unit, statements), np.ravel(expected), rtol=1e-15)
    assert "weights" not in unit.types()  # a constant takes no room in the state


def makes_a_list(traps):
    return [traps.double]


def narrows(traps):
    total = 0
    total += traps.double


def depends_on_order(traps):
    return traps.counters[0].count + traps.counters[0].bump()


def recurs(traps):
    return recurs(traps)


def calls_a_library(traps):
    return math.gamma(traps.double)


def may_give_none(traps):
    if traps.double:
        return 1.0
    return None


def gives_an_operand(traps):
    return traps.double or 1.0


def changes_a_constant(traps):
    traps.weights[0, 0] = 1.0


def moves_its_counter(traps):
    for k in range(3):
        k += 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (makes_a_list, r"(?s)List is outside the subset.*in makes_a_list, line \d+"),
        (narrows, "total would change its type"),
        (depends_on_order, "a statement of its own"),
        (recurs, "recurs calls itself"),
        (calls_a_library, "gamma.* is outside the subset"),
        (may_give_none, "must give numbers"),
        (gives_an_operand, "need bools"),
        (changes_a_constant, "cannot be changed"),
        (moves_its_counter, "k counts a loop"),
    ],
)
def test_what_is_outside_the_subset_is_refused(function, message):
    with pytest.raises(TranslationError, match=message):
        Translator("t").function(function, kind_of(Traps()))


def test_state_that_two_fields_share_is_refused():
    unit, traps = Translator("t"), Traps()
    traps.counters[0] = traps.counters[1]
    unit.function(Traps.step, kind_of(traps), REAL)
    unit.instance(traps)
    with pytest.raises(TranslationError, match="shares its memory"):
        unit.definitions()
