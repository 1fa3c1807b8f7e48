"""The library functions that translated code may call."""

import math
from typing import Any

import numpy as np

LIBM: dict[Any, str] = {abs: "fabs", math.pow: "pow"}
LIBM |= {getattr(math, name): name for name in ("sqrt", "exp", "log", "copysign", "floor")}
TESTS = {math.isnan: "isnan", np.isnan: "isnan", math.isfinite: "isfinite"}


# C has nothing that means the same as these (fmin drops a NaN), so they too are translated.
def least(a: Any, b: Any) -> Any:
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
    """The inner loops run along rows, to be vectorised. Four terms at once save on stores."""
    for i in range(len(a)):
        x, y, k = a[i], out[i], 0
        y[:] = 0.0
        while k + 4 <= len(x):
            for j in range(len(y)):
                pair = x[k] * b[k, j] + x[k + 1] * b[k + 1, j]
                y[j] += pair + (x[k + 2] * b[k + 2, j] + x[k + 3] * b[k + 3, j])
            k += 4
        for rest in range(k, len(x)):
            for j in range(len(y)):
                y[j] += x[rest] * b[rest, j]
