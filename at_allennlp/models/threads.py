"""A name that is on its way out."""

# ruff: noqa: F401
from contextlib import nullcontext as best_threading
