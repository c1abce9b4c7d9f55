"""Giving a deep LSTM bottlenecks, if the run's dev sentences show that few tags change."""

import logging
from pathlib import Path
from typing import Any, Optional

import torch

from at_allennlp.decoding.results import TaggedColumn
from at_allennlp.evaluation.scoring import count_totals, scores_of_totals
from at_allennlp.export.bottleneck import Narrowing
from at_allennlp.export.calibration import gate_usage
from at_allennlp.export.members import encoder_members, is_rounded
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.tagged_text import Column
from at_allennlp.models.network import TorchNetwork
from at_allennlp.modules.compiled import threads_lent_to_kernels
from at_allennlp.runtime.exported.container import MANIFEST
from at_allennlp.runtime.exported.network import ExportedNetwork
from at_allennlp.runtime.exported.opening import SENTENCEPIECE, sentencepiece_of

logger = logging.getLogger(__name__)

_TOLERANCE = 0.08  # With less, a model would change tags for little speed.
_LEAST_AGREEMENT = 0.9975  # New text should keep 99.7% of its tags, though it is not this sample.
_FEWEST_WORDS, _ENOUGH_WORDS = 5_000, 40_000

_Results = list[dict[str, TaggedColumn]]


@torch.no_grad()
def thinned(members: dict[str, Any], network: TorchNetwork, run: Path) -> dict[str, Any]:
    """An export with bottlenecks, if it then agrees with its model, and otherwise as it was."""
    model = network.model
    lstm = model.encoder and model.encoder._module
    # One layer is quick as it is, and bottlenecks save little of it.
    is_deep = lstm is not None and is_rounded(lstm) and lstm.num_layers > 1
    texts = _dev_sentences(run) if is_deep else None
    if texts is None:
        return members
    with threads_lent_to_kernels():  # torch rounds differently on each number of threads.
        narrowing = Narrowing(gate_usage(model, lstm), _TOLERANCE)
        thin = members | encoder_members(model, members, narrowing)
    sentencepiece = sentencepiece_of(members.get(SENTENCEPIECE))
    wanted, found = (
        each.predict(texts, confidences=False, n_best=0)
        for each in (network, ExportedNetwork(thin, lambda: sentencepiece))
    )
    agreement = min(_agreement(wanted, found, column) for column in network.record.columns)
    is_kept = agreement >= _LEAST_AGREEMENT
    verdict = "keeps them" if is_kept else "does without"
    logger.info("Bottlenecks agree with the model at %.4f, so the export %s.", agreement, verdict)
    check = {"dev_words": sum(map(len, texts)), "agreement": agreement, "kept": is_kept}
    return (thin if is_kept else members) | {MANIFEST: members[MANIFEST] | {"bottlenecks": check}}


def _dev_sentences(run: Path) -> Optional[list[list[str]]]:
    """None if they are gone, or too few to judge by."""
    path = run / "splits" / "validation.jsonl"
    if not path.is_file():
        return None
    texts, words = [], 0
    for sentence in read_sentences(path, tagged=False):
        texts.append(sentence.words)
        words += len(sentence.words)
        if words >= _ENOUGH_WORDS:
            break
    return texts if words >= _FEWEST_WORDS else None


def _agreement(wanted: _Results, found: _Results, column: Column) -> float:
    """The share of the same tags, or for spans the F1 of the one against the other."""
    own, others = ([result[column.name].tags for result in each] for each in (wanted, found))
    spans = column.scheme is not None
    totals = count_totals(own, others, spans)
    return scores_of_totals(totals, spans)["f1" if spans else "accuracy"]
