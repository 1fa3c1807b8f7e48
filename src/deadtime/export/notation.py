"""Users' names and numbers as C, in which a name can be nothing but a name."""

import math
import re
import textwrap
import unicodedata

import numpy as np

from deadtime.errors import DiagramError

WIDTH = 100
_LONGEST_NAME = 40
_LONGEST_REMARK = 300

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept
    const const_cast consteval constexpr constinit continue decltype default delete do double
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public
    register reinterpret_cast requires restrict return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename
    typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq
    co_await co_return co_yield
"""
_MACROS = """
    errno math_errhandling stdin stdout stderr complex imaginary noreturn linux unix i386 sun mips
    sparc near far small interrupt isfinite isnan isinf signgam
"""
_MATH = "pow atan2 hypot sin cos tan asin acos atan sinh cosh tanh exp expm1 log log10 sqrt fabs"
_MATH += " fmin fmax copysign"
_HEADERS = """
    assert complex ctype errno features fenv float inttypes limits locale math setjmp signal stdarg
    stdbool stddef stdint stdio stdlib string strings tgmath time wchar
"""
_RESERVED = frozenset(f"{_KEYWORDS} {_MACROS} {_MATH} {_MATH.replace(' ', 'f ')}f".split())
_C_FUNCTIONS = {"power": "pow", "absolute": "fabs"}


class Names:
    """Gives out identifiers that differ from each other, from C's own and from those `taken`."""

    def __init__(self, prefix: str = "", taken: str = "") -> None:
        self._prefix, self._taken = f"{prefix.lower()}_", {*_RESERVED, *taken.split()}

    def new(self, text: str) -> str:
        """In lower case, which leaves capitals to macros."""
        base = "_".join(re.findall("[a-z0-9]+", _in_ascii(text).lower()))[:_LONGEST_NAME]
        if not base[:1].isalpha() or f"{base}_".startswith(self._prefix):
            base = f"{'y' if self._prefix == 'x_' else 'x'}_{base}"
        base = base.rstrip("_")
        name, count = base + "_" * bool(re.fullmatch(r"(u?int|float|double|size).*_t", base)), 1
        while name in self._taken:
            name = f"{base}_{(count := count + 1)}"
        self._taken.add(name)
        return name


def _in_ascii(text: str) -> str:
    """Without accents, and with Greek letters spelt out."""
    letters = unicodedata.normalize("NFKD", text)
    names = [(letter, unicodedata.name(letter, "").split()) for letter in letters]
    spelt = [f"_{name[-1]}_" if name[:1] == ["GREEK"] else letter for letter, name in names]
    return "".join(spelt).encode("ascii", "ignore").decode()


def checked_prefix(name: object) -> str:
    is_word = isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,39}", name)
    if not is_word or str(name).lower() in _HEADERS.split():
        raise DiagramError(
            f"name is {name!r:.60}, which cannot name C files and functions. Give up to 40 "
            "letters, digits and underscores that start with a letter and name no standard header."
        )
    return str(name)


def stem_of(owner: str) -> str:
    """A block's name in a message's words for it, or else its kind."""
    named = re.match(r"""[\w ]+? (['"])(.*?)\1""", owner.partition(" in ")[0])
    if named:
        return named[2]
    kind = re.match(r"[A-Za-z][A-Za-z0-9]+(?= |$)", owner)
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", kind[0]) if kind else "linear"


def remark(text: str) -> str:
    """Text that can neither end a comment, open one, nor hold a trigraph or a line break."""
    plain = "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in text[:_LONGEST_REMARK])
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", plain)


def in_plain_signs(code: str) -> str:
    """The package's own comments in ASCII, which every compiler reads."""
    signs = {"→": "->", "≥": ">=", "≤": "<=", "½": "1/2", "−": "-", "×": "*"}
    return code.translate(str.maketrans(signs)).encode("ascii", "replace").decode()


def comment(text: str) -> str:
    return f"/* {remark(text)} */"


def quoted(text: str) -> str:
    """A string literal."""
    codes = text[:_LONGEST_REMARK].encode(errors="replace")
    safe = [chr(c) if 32 <= c < 127 and chr(c) not in '"\\?' else f"\\{c:03o}" for c in codes]
    return f'"{"".join(safe)}"'


def literal(value: float, real: str) -> str:
    """The shortest text that gives the number back, in the type `real`."""
    if math.isinf(value):
        return ("-" if value < 0 else "") + ("HUGE_VAL" if real == "double" else "INFINITY")
    with np.errstate(over="ignore"):
        number = np.float64(value) if real == "double" else np.float32(value)
    if not np.isfinite(number):
        raise DiagramError(
            f"The controller has the coefficient {value:g}, which a {real} cannot hold. Check its "
            "gains and its period, or scale its signals."
        )
    return str(number + 0) + "f" * (real == "float")


def call(function: str, operands: list[str], real: str) -> str:
    """A NumPy function of C expressions."""
    if function in ("multiply", "divide"):
        return f" {'*' if function == 'multiply' else '/'} ".join(map(enclosed, operands))
    if function == "positive":
        return operands[0]
    name = _C_FUNCTIONS.get(function, function.replace("arc", "a"))
    return f"{name}{'f' * (real == 'float')}({', '.join(operands)})"


def enclosed(expression: str) -> str:
    return f"({expression})" if " " in expression else expression


def weighted_sum(terms: list[tuple[float, str]], real: str) -> str:
    """Σ weight × text, where "" stands for 1. Terms of one size share their factor."""
    by_size: dict[float, list[tuple[float, str]]] = {}
    for weight, text in sorted(terms, key=lambda term: not term[1]):
        by_size.setdefault(abs(weight), []).append((weight, text))
    parts = []
    for size, members in by_size.items():
        number = literal(size, real)
        if size == 1 or not members[0][1]:
            parts += [(weight, text or number) for weight, text in members]
        else:
            sign = 1.0 if any(weight > 0 for weight, _ in members) else -1.0
            inner = _signed([(w * sign, text or literal(1, real)) for w, text in members])
            parts.append((sign, f"{number} * {f'({inner})' if members[1:] else inner}"))
    return _signed(parts) or literal(0, real)


def _signed(parts: list[tuple[float, str]]) -> str:
    """With a positive term first, if there is one."""
    first = next((k for k, (sign, _) in enumerate(parts) if sign > 0), 0)
    ordered = parts[first : first + 1] + parts[:first] + parts[first + 1 :]
    text = "".join(f" {'+' if sign > 0 else '-'} {part}" for sign, part in ordered)
    return text[3:] if text.startswith(" +") else f"-{text[3:]}" if text else ""


def indented(lines: list[str], depth: int = 1) -> str:
    """Long lines go on in further ones."""
    wrapped = []
    for line in "\n".join(lines).split("\n"):
        margin = "    " * depth + " " * (len(line) - len(line.lstrip()))
        wrapped += textwrap.wrap(
            line.strip(),
            WIDTH,
            initial_indent=margin,
            subsequent_indent=margin + "    ",
            break_long_words=False,
            break_on_hyphens=False,
        ) or [""]
    return "\n".join(wrapped)


def braced(head: str, lines: list[str]) -> list[str]:
    """The lines under `head`, as in an if or a for. With no head they stay as they are."""
    return [f"{head} {{", *(f"    {line}" for line in lines), "}"] if head else lines
