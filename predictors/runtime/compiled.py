"""Compiling the predictors' inner loops."""

from collections.abc import Callable
from typing import Any

import numba

from deadtime.errors import no_place_for_compiled_code


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached on disk."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError as error:
            raise no_place_for_compiled_code(error) from error

    return decorate


per_tick = compiled(_nrt=False, forceinline=True)
"""For one tick's work, which a stream calls and a batch loops over. It may allocate nothing."""
