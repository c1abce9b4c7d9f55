"""Names that are on their way out."""

# ruff: noqa: F401
from contextlib import nullcontext as threads_lent_to_kernels

from at_allennlp.data.tensors import on_host


def keep_forks_on_one_thread() -> None:
    pass
