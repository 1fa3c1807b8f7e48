"""The library functions that translated code may call."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

LIBM: dict[Any, str] = {abs: "fabs", math.pow: "pow"}
LIBM |= {getattr(math, name): name for name in ("sqrt", "exp", "log", "copysign", "floor")}
TESTS = {math.isnan: "isnan", np.isnan: "isnan", math.isfinite: "isfinite"}


# C has nothing that means the same as these, so they are translated like any other source.
def least(a: Any, b: Any) -> Any:
    """Unlike fmin, it keeps a NaN that comes first."""
    return b if b < a else a


def greatest(a: Any, b: Any) -> Any:
    return b if b > a else a


def magnitude(a: int) -> int:
    return -a if a < 0 else a


STAND_INS: dict[Any, Callable[..., Any]] = {min: least, max: greatest}
