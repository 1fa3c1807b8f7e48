"""Sums as C expressions, with weights that may follow the run-time parameters."""

from collections.abc import Mapping
from typing import Any

from deadtime.export.notation import Names, call, enclosed, literal, weighted_sum
from deadtime.export.symbols import Symbols, formula_of
from deadtime.model import ONE, Wire


class Coefficients:
    """A weight is a number times a parameter, or times a coefficient that `set` works out."""

    def __init__(self, symbols: Symbols, names: Names) -> None:
        self._symbols = symbols
        self.parameters = {k: names.new(path) for k, path in enumerate(symbols.parameters, 1)}
        """The C name of each parameter's symbol."""
        self.used: dict[int, str] = {}
        """The symbols that the step reads."""
        self.derived: list[int] = []

    def formulas(self) -> list[Wire]:
        """What the step reads."""
        return [Wire(dict.fromkeys(self.used, 1.0))]

    def _text(self, symbol: int) -> str:
        if symbol != ONE and symbol not in self.used:
            self.used[symbol] = self.parameters.get(symbol, f"c[{len(self.derived)}]")
            self.derived += [symbol] * (symbol not in self.parameters)
        return self.used.get(symbol, "")

    def _formula(self, constant: Any) -> Wire:
        """Terms that may cancel are added in `set`, in double precision."""
        formula = formula_of(constant)
        return self._symbols.applied("positive", formula) if len(formula.terms) > 1 else formula

    def number(self, value: Any, real: str) -> str:
        terms = self._formula(value).terms
        return weighted_sum([(weight, self._text(k)) for k, weight in terms.items()], real)

    def sum(self, wire: Wire, names: Mapping[int, str], real: str) -> str:
        by_symbol: dict[int, list[tuple[float, str]]] = {}
        for variable, weight in wire.terms.items():
            formula = self._formula(weight) if variable == ONE else formula_of(weight)
            for symbol, factor in formula.terms.items():
                by_symbol.setdefault(symbol, []).append((factor, names.get(variable, "")))
        terms = by_symbol.pop(ONE, [])
        for symbol, members in by_symbol.items():
            sizes = {abs(factor) for factor, _ in members}
            scale = members[0][0] if len(sizes) == 1 else 1.0
            inner = weighted_sum([(factor / scale, name) for factor, name in members], real)
            times = "" if inner == literal(1, real) else f" * {enclosed(inner)}"
            terms.append((scale, self._text(symbol) + times))
        return weighted_sum(terms, real)

    def derivation(self, macros: list[str], real: str) -> list[str]:
        """Statements that fill `c` from `p`, and return if the blocks would take them."""
        symbols = self._symbols
        sides = [side for left, _, right in symbols.conditions for side in (left, right)]
        needed = symbols.behind([*sides, Wire(dict.fromkeys(self.derived, 1.0))])
        texts = {k: f"p[{macro}]" for k, macro in enumerate(macros, 1)}

        def written(formula: Wire) -> str:
            return weighted_sum([(w, texts.get(k, "")) for k, w in formula.terms.items()], "double")

        lines: list[str] = []
        for symbol in (k for k in needed if k in symbols.operations):
            function, operands = symbols.operations[symbol]
            value = call(function, [*map(written, operands)], "double")
            texts[symbol] = f"t{len(lines)}"
            lines.append(f"const double {texts[symbol]} = {value};")
        cast = "(float)" * (real == "float")
        lines += [f"c[{k}] = {cast}{texts[symbol]};" for k, symbol in enumerate(self.derived)]
        checks = [f"{written(a)} {relation} {written(b)}" for a, relation, b in symbols.conditions]
        checks += [f"isfinite(c[{k}])" for k in range(len(self.derived))]
        joined = "\n    && ".join(dict.fromkeys(checks))
        return [*lines, f"return {joined};"] if checks else []
