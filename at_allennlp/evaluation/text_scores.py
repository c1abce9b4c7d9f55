"""Scores from a treebank's running text, as the CoNLL 2018 shared task gives them."""

import io
from collections.abc import Sequence
from typing import NamedTuple, Optional

from more_itertools import flatten

from at_allennlp.evaluation.alignment import Splitting, align, f1, splitting_scores
from at_allennlp.evaluation.conll18 import METRICS, count_conll18
from at_allennlp.evaluation.scoring import Tags
from at_allennlp.formats.conllu.treebank_text import WrittenSentence, text_of
from at_allennlp.formats.options import TextSplitter
from at_allennlp.formats.passages import with_document_starts
from at_allennlp.formats.source import Source
from at_allennlp.formats.tagged_text import TaggedText
from at_allennlp.formats.text import read_text
from at_allennlp.runtime.tagger import Network, conllu_field, with_neighbours
from at_allennlp.sentence import ARCS, TAGS, Sentence, split_arc


class Resplit(NamedTuple):
    """A treebank's text split anew. `pairs` has each matching word's place in the old and new."""

    sentences: list[Sentence]
    pairs: list[tuple[int, int]]
    scores: dict[str, float]


def split_anew(
    written: Sequence[WrittenSentence], splitter: Optional[TextSplitter], language: str = "xx"
) -> Resplit:
    """By the splitter, or else by the language's rules."""
    source = Source(io.BytesIO(text_of(written).encode()), "The treebank's text")
    sentences = list(read_text(source, language, splitter))
    gold = Splitting([token[:2] for token in each.tokens] for each in written)
    found = Splitting(
        [(token.form, each.words[token.start : token.end]) for token in each.tokens()]
        for each in sentences
    )
    pairs = align(gold, found)
    return Resplit(sentences, pairs, splitting_scores(gold, found, len(pairs)))


def column_scores(network: Network, gold: TaggedText, resplit: Resplit) -> dict[str, float]:
    """The F1 of each of CoNLL-U's columns. A word that was split wrongly is wrong in all."""
    as_document = with_document_starts(resplit.sentences, is_one=True)
    words = [sentence.words for sentence in with_neighbours(network, as_document)]
    results = network.predict(words, confidences=False, n_best=0)
    wanted, found = {}, {}
    for name in (column.name for column in gold.columns if gold.values(column.name)):
        given = [network.respell(name, each.columns[name]) for each in gold.sentences]
        predicted = [result[name].tags for result in results]
        theirs, ours = list(flatten(given)), list(flatten(predicted))
        if name == ARCS:
            theirs = _renumbered(given, [place for place, _ in resplit.pairs], unmatched=-1)
            ours = _renumbered(predicted, [place for _, place in resplit.pairs], unmatched=-2)
        field = conllu_field(network) if name == TAGS else name
        wanted[field] = [[theirs[place] for place, _ in resplit.pairs]]
        found[field] = [[ours[place] for _, place in resplit.pairs]]
    counts = count_conll18(wanted, found, network.record.left_out)
    scores = {}
    for metric in filter(counts.get, METRICS):
        unknown = len(resplit.pairs) - counts[metric]
        totals = gold.count_words() - unknown, sum(map(len, words)) - unknown
        scores[metric] = f1(counts[f"{metric} right"], *totals)
    return scores


def _renumbered(
    sentences: Sequence[Tags], matched: list[int], unmatched: int
) -> list[Optional[str]]:
    """All the arcs, with heads counted among the `matched` words, alike in both splittings."""
    numbers = {place: number for number, place in enumerate(matched, 1)}
    renumbered: list[Optional[str]] = []
    for arcs in sentences:
        start = len(renumbered)
        for arc in arcs:
            if arc and (head := split_arc(arc)[0]):
                arc = f"{numbers.get(start + head - 1, unmatched)}:{split_arc(arc)[1]}"
            renumbered.append(arc)
    return renumbered
