"""The library functions that translated code may call."""

import math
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


def fill(a: Any, number: Any) -> None:
    for k in range(len(a)):
        a[k] = number


def convert(a: Any, source: Any) -> None:
    for k in range(len(a)):
        a[k] = source[k]


def add_to_rows(a: Any, row: Any) -> None:
    for i in range(len(a)):
        for j in range(len(row)):
            a[i, j] += row[j]


def raise_to(a: Any, floor: Any) -> None:
    for k in range(len(a)):
        a[k] = max(a[k], floor)


def inner_product(a: Any, b: Any) -> Any:
    total = a[0] * b[0]
    for k in range(1, len(a)):
        total += a[k] * b[k]
    return total


def matrix_product(a: Any, b: Any, out: Any) -> None:
    """The inner loop runs along rows, so that a compiler can vectorise it."""
    for i in range(len(a)):
        for j in range(len(b[0])):
            out[i, j] = a[i, 0] * b[0, j]
        for k in range(1, len(b)):
            for j in range(len(b[0])):
                out[i, j] += a[i, k] * b[k, j]
