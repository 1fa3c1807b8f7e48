"""Translates the package's own scalar Python into C99, so that no rule is written twice.

A function is translated once for each set of argument types. The subset is:

- numbers: `bool`, `int` (64 bits), `float` and `np.float32`, with arithmetic, comparisons, `and`,
  `or`, `not`, conditional expressions, and the functions in `library`;
- tuples and NamedTuples of numbers, which are passed by value;
- objects, NumPy records, arrays and lists, whose types and sizes are read off a live instance.
  They are passed by reference, and none is made, returned or resized;
- indices, and slices of the first axis with known ends. Only a constant index may be negative, no
  index is checked, and the arrays given to one call must not overlap;
- on whole arrays, `a[:] = b`, `a += row`, `np.dot(a, b, out)`, `np.maximum(a, x, out=a)`, and `@`
  between vectors;
- assignment, `if`, `while`, `for` over a `range`, `break`, `continue` and `return`;
- calls of functions, Numba functions, methods and properties in the subset, with no recursion.

None, strings, a module's constants, and all that lies in a field declared `Final` are known at
translation. A branch that they rule out is left out, and their arrays become read-only tables, so
the state holds no pointer. Other syntax raises `TranslationError`. Where Python would raise, as on
division by zero, C does not.
"""

from deadtime.export.translation.kinds import TranslationError
from deadtime.export.translation.translator import Translator

__all__ = ["TranslationError", "Translator"]
