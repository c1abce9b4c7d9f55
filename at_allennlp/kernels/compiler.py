"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered and fused, but infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, cache on disk, and run without the interpreter lock."""
    return numba.njit(function, cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")


def inner_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a kernel's helper that allocates nothing: its array views skip reference counting."""
    return numba.njit(function, _nrt=False, fastmath=_FAST_MATH, error_model="numpy")
