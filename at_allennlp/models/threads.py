"""Who gets the cores while a model runs: torch, or the kernels."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from allennlp.models import Model

from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.compiled import bfloat16_where_faster, threads_lent_to_kernels
from at_allennlp.modules.lstm import FastLstmEncoder


@contextmanager
def best_threading(model: Model) -> Iterator[None]:
    """For a long run of passes: gives the cores to the kernels if they do the most work.

    It also lets them train with bfloat16 products, on a CPU where those are faster.
    """
    with ExitStack() as settings:
        if isinstance(model, SequenceTagger) and isinstance(model.encoder, FastLstmEncoder):
            settings.enter_context(bfloat16_where_faster())
            runs_encoder = model.context is not None and not model.context.keeps_states
            if model.text_field_embedder is None and not runs_encoder:
                settings.enter_context(threads_lent_to_kernels())
        yield
