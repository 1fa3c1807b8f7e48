"""The members of a controller's state, and the counters that stand for its clocks."""

from collections import defaultdict
from typing import Any

from deadtime.export.notation import Names, braced, comment, literal
from deadtime.export.symbols import present
from deadtime.model import Clock


class Storage:
    """`members` declares the state and `starts` sets it.

    `opening` and `closing` have a step's first and last statements, by their `if` if any.
    """

    def __init__(self, names: Names, period: float) -> None:
        self._names, self._period = names, period
        self.members: list[str] = []
        self.starts: list[str] = []
        self.opening: dict[str, list[str]] = defaultdict(list, {"": []})
        self.closing: dict[str, list[str]] = defaultdict(list)
        self._due: dict[Clock, str] = {}
        self._time = ""

    def member(self, name: str, kind: str, initial: Any) -> str:
        """A member under a name that is already given out."""
        start = literal(present(initial), kind) if kind in ("float", "double") else initial
        self.members.append(f"{kind} {name};")
        self.starts.append(f"state->{name} = {start};")
        return f"state->{name}"

    def new(self, text: str, kind: str, initial: Any) -> str:
        return self.member(self._names.new(text), kind, initial)

    def buffer(self, text: str, real: str, length: int, initial: float) -> tuple[str, str]:
        """A ring buffer, and the place of its oldest value."""
        line = self._names.new(f"{text}_line")
        self.members.append(f"{real} {line}[{length}];")
        filling = [f"state->{line}[k] = {literal(present(initial), real)};"]
        self.starts += braced(f"for (uint32_t k = 0; k < {length}; k++)", filling)
        return f"state->{line}", self.new(f"{text}_at", "uint32_t", 0)

    def stopwatch(self, text: str, running: str = "1") -> str:
        """Seconds for which a condition has held. Ticks are counted, so no rounding gathers."""
        count = self.new(text, "uint64_t", 0)
        self.closing[""].append(f"{count} += {running};")
        return f"(double){count} * {literal(self._period, 'double')}"

    def time(self) -> str:
        self._time = self._time or self.stopwatch("ticks")
        return self._time

    def phase(self, clock: Clock, real: str) -> str:
        count, restart = self.new("phase", "uint64_t", 0), self.when(clock)
        self.opening[restart].append(f"{count} = 0;")
        self.closing[""].append(f"{count}++;")
        return f"({real}){count} / {literal(round(clock.period / self._period), real)}"

    def when(self, clock: Clock, first_pass: bool = False) -> str:
        """The `if` under which a sampled channel acts, or "" if it always does."""
        conditions = ["pass == 0"] * first_pass
        period, offset = (round(time / self._period) for time in clock)
        if (period, offset) != (1, 0):
            if clock not in self._due:
                self._due[clock] = self._counted(period, offset)
            conditions.append(self._due[clock])
        return f"if ({' && '.join(conditions)})" if conditions else ""

    def _counted(self, period: int, offset: int) -> str:
        kind = "uint32_t" if max(period, offset) < 2**32 else "uint64_t"
        wait, due = self.new(f"wait_{period}", kind, offset), self._names.new(f"due_{period}")
        about = comment(f"every {period * self._period:g} s, from {offset * self._period:g} s")
        self.opening[""].append(f"const int {due} = {wait} == 0; {about}")
        self.closing[""].append(f"{wait} = {due} ? {period - 1} : {wait} - 1;")
        return due


def under(statements: dict[str, list[str]]) -> list[str]:
    return [line for condition, lines in statements.items() for line in braced(condition, lines)]
