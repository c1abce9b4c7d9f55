"""Looking inside a trained tagger, for the analyses of robustness and word clusters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Optional

import numpy
import torch
from allennlp.modules import Embedding

from at_allennlp.adversarial.ball import Ball
from at_allennlp.adversarial.taps import find_embeddings, tapped
from at_allennlp.data.fields import normalize
from at_allennlp.decoding.labels import Tags
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.run_files import load_tensors
from at_allennlp.modules.site import EmbeddingSite
from at_allennlp.sentence import TAGS
from at_allennlp.tagger import Tagger
from at_allennlp.training.building import INITIAL_WORD_TABLE

_BATCH_SENTENCES = 50


def _attackable(model: torch.nn.Module) -> dict[str, torch.nn.Module]:
    """The model's embedding sites; or without any, its word, character and subword tables."""
    if any(isinstance(module, EmbeddingSite) for module in model.modules()):
        return find_embeddings(model, None)
    return {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, Embedding) or name.endswith("word_embeddings")
    }


def share_states(tagger: Tagger, sentences: Sequence[Sequence[str]]) -> None:
    """Every run of a study is shown the same sentences, so an encoder need read them only once."""
    network: Any = tagger.network
    if isinstance(getattr(network, "model", None), SequenceTagger):
        network.model.keep_states(sentences)


def attacked_tags(
    tagger: Tagger,
    sentences: Sequence[Sequence[str]],
    gold_tags: Sequence[Tags],
    alphas: Sequence[float],
    column: str = TAGS,
) -> list[list[list[str]]]:
    """For each alpha, the sentences' tags after the paper's one-step attack on all embeddings."""
    network: Any = tagger.network
    model = network.model
    results: list[list[list[str]]] = [[] for _ in alphas]
    embeddings = _attackable(model)
    for start in range(0, len(sentences), _BATCH_SENTENCES):
        part = slice(start, start + _BATCH_SENTENCES)
        inputs = network.inputs(sentences[part], {column: gold_tags[part]})
        # cuDNN has no backward pass outside training.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            with tapped(embeddings, inputs) as taps:
                loss = model(**inputs)["loss"]
            gradient = torch.autograd.grad(loss, [tap.offset for tap in taps])
        direction = Ball(taps, alpha=1.0).steepest(list(gradient))
        for alpha, tags in zip(alphas, results, strict=True):
            with tapped(embeddings, inputs, [alpha * offset for offset in direction]):
                with torch.no_grad():
                    tags.extend(each.tags for each in network.predict_batch(inputs)[column])
    model.get_metrics(reset=True)
    return results


def word_vectors(
    tagger: Tagger, words: Sequence[str], run_dir: Path, initial: bool = False
) -> Optional[numpy.ndarray]:
    """The words' rows of the trainable word table, standardised as the model sees them."""
    network: Any = tagger.network
    model = network.model
    table = model.word_embedding if isinstance(model, SequenceTagger) else None
    if table is None or not table.weight.requires_grad:
        return None
    trained = table.weight.data
    if initial:
        table.weight.data = load_tensors(run_dir / INITIAL_WORD_TABLE).to(trained.device)
    try:
        with torch.no_grad():
            return model.word_lexicon(table, list(map(normalize, words)), 0).cpu().numpy()
    finally:
        table.weight.data = trained
