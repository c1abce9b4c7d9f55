"""Scores from a treebank's running text, as the CoNLL 2018 shared task gives them."""

import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Optional

from more_itertools import flatten

from at_allennlp.decoding.labels import as_written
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
from at_allennlp.splitting.rules.characters import visible

Extent = tuple[int, int]  # of the text without its spaces
Tokens = Iterable[tuple[str, Sequence[str]]]  # a sentence's, each with its form and its words


class _Word(NamedTuple):
    extent: Extent  # its token's
    form: str


class Splitting:
    """Where a text's sentences, tokens and words lie."""

    def __init__(self, sentences: Iterable[Tokens]) -> None:
        self.sentences: list[Extent] = []
        self.tokens: list[Extent] = []
        self.multiwords: list[Extent] = []
        self.words: list[_Word] = []
        end = 0
        for tokens in sentences:
            first = end
            for form, words in tokens:
                start, end = end, end + len(visible(form))
                self.tokens.append((start, end))
                self.words += [_Word((start, end), word.lower()) for word in words]
                if len(words) > 1:
                    self.multiwords.append((start, end))
            self.sentences.append((first, end))


def f1(right: int, gold: int, found: int) -> float:
    return 2 * right / (gold + found) if gold + found else 0.0


def splitting_scores(gold: Splitting, found: Splitting, aligned: int) -> dict[str, float]:
    def of(wanted: list[Extent], given: list[Extent]) -> float:
        return f1(len(set(wanted) & set(given)), len(wanted), len(given))

    return {
        "Tokens": of(gold.tokens, found.tokens),
        "Sentences": of(gold.sentences, found.sentences),
        "Words": f1(aligned, len(gold.words), len(found.words)),
    }


def align(gold: Splitting, found: Splitting) -> list[tuple[int, int]]:
    """The places of the words that match, in each of the two.

    Words match if they cover the same characters. Where either side has a multiword token, they
    match by their forms instead.
    """
    regions = _merged(gold.multiwords + found.multiwords)
    wanted, given = _by_extent(gold, regions), _by_extent(found, regions)
    pairs = []
    for extent in sorted(wanted.keys() & given.keys()):
        left, right = wanted[extent], given[extent]
        forms = [gold.words[i].form for i in left], [found.words[i].form for i in right]
        matches = _common_subsequence(*forms) if extent in regions else [(0, 0)]
        pairs += [(left[i], right[j]) for i, j in matches]
    return pairs


def _merged(extents: list[Extent]) -> dict[Extent, None]:
    """Those that overlap become one. They are in order."""
    merged: list[Extent] = []
    for start, end in sorted(extents):
        if merged and start < merged[-1][1]:
            earlier = merged.pop()
            start, end = earlier[0], max(earlier[1], end)
        merged.append((start, end))
    return dict.fromkeys(merged)


def _by_extent(splitting: Splitting, regions: Iterable[Extent]) -> dict[Extent, list[int]]:
    """The words' places, by the region that holds them, or else by their own extent."""
    ordered, places = list(regions), defaultdict(list)
    for place, (extent, _) in enumerate(splitting.words):
        before = bisect_right(ordered, extent[0], key=lambda region: region[0])
        is_within = before and extent[1] <= ordered[before - 1][1]
        places[ordered[before - 1] if is_within else extent].append(place)
    return places


def _common_subsequence(left: list[str], right: list[str]) -> list[tuple[int, int]]:
    """The places of a longest one."""
    best: list[list[tuple[int, int]]] = [[]] * (len(right) + 1)  # for each end of `right`
    for i in reversed(range(len(left))):
        later = list(best)
        for j in reversed(range(len(right))):
            if left[i] == right[j]:
                best[j] = [(i, j), *later[j + 1]]
            else:
                best[j] = max(later[j], best[j + 1], key=len)
    return best[0]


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
    learnt = {column.name: column for column in network.record.columns}
    wanted, found = {}, {}
    for name in (column.name for column in gold.columns if gold.values(column.name)):
        given = [as_written(learnt[name], each.columns[name]) for each in gold.sentences]
        predicted: list[Tags] = [result[name].tags for result in results]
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
