"""How every kernel is compiled."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numba

logger = logging.getLogger(__name__)

# Sums may be reordered and fused, but infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, cache on disk, and run without the interpreter lock."""
    options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        _warn_of_no_cache()
        return numba.njit(function, **options)


@cache
def _warn_of_no_cache() -> None:
    logger.warning(
        "Numba has nowhere to keep compiled code, so every start compiles it again. Set "
        "NUMBA_CACHE_DIR to a folder that you can write to."
    )


def uncached_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a closure, which Numba cannot cache but as a part of the kernels that call it."""
    return numba.njit(function, fastmath=_FAST_MATH, error_model="numpy")


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel's helper that allocates nothing: its array views skip reference counting."""
    return numba.njit(function, _nrt=False, fastmath=_FAST_MATH, error_model="numpy")


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a few operations on vectors, which a call would move out of their registers."""
    return numba.njit(function, _nrt=False, forceinline=True, error_model="numpy")
