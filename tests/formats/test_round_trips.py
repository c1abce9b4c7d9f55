"""Whatever we write, we read back: with no flag, and from every format to every other."""

import json
import random
from itertools import product

import pytest

from at_allennlp.commands.file_tagging import tag_file
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import TaggedColumn, TaggedSpan
from at_allennlp.errors import InputError
from at_allennlp.formats.labels.schemes import Span, extract_spans, spans_to_tags
from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.tagged_text import Column
from at_allennlp.runtime.writer import OUTPUTS, PAGE
from at_allennlp.tagger import Tagger

FORMATS = [name for name in OUTPUTS if name != PAGE]
PLAIN_WORDS = "owls hunt at night the Oslo Zoé river 猫 naïve Ana and of mice".split()
ODD_WORDS = [*'# #tag " "ab" "" , ; | / 1/2 _ 1 2 7.5 = a=b \\ O word tag text { [ ( . US'.split()]
ODD_WORDS += "=1+1 @ana -5 -x '=x ''+y ' #N/A 007 1e3 😀 a😀".split()
LABELS = {
    "universal": ["NOUN", "VERB", "ADP", "X", "PUNCT"],
    "other": ["NN", "VBZ", "PRP$", ",", "``", "Nc-s", "-LRB-"],
    "spans": ["PER", "LOC", "creative-work"],
}
CASES = list(product(LABELS, range(3)))  # each kind of label, with each seed


def draw_tags(draw, kind, count):
    if kind != "spans":
        return draw.choices(LABELS[kind], k=count)
    starts = [start for start in range(0, count, 3) if draw.random() < 0.7]
    spans = [Span(draw.choice(LABELS[kind]), i, min(i + draw.randint(1, 3), count)) for i in starts]
    return spans_to_tags(spans, count, "IOB2")


def draw_corpus(seed, kind):
    draw = random.Random(seed)
    vocabulary = PLAIN_WORDS + draw.sample(ODD_WORDS, draw.choice([0, 4, len(ODD_WORDS)]))
    lengths = [draw.randint(1, 9) for _ in range(draw.choice([0, 2, 12]))]
    lengths.append(3)  # Lines of one word each would be a list of words.
    corpus = [(draw.choices(vocabulary, k=n), draw_tags(draw, kind, n)) for n in lengths]
    if kind == "spans":  # Without an O, a few labels need not be spans.
        corpus.append((["Ana", "and", "mice"], ["B-PER", "O", "O"]))
    return corpus


def as_json(corpus):
    return "".join(json.dumps({"tokens": words, "tags": tags}) + "\n" for words, tags in corpus)


def formats_for(kind):
    return [name for name in FORMATS if kind == "spans" or not OUTPUTS[name].needs_spans]


def content(corpus, through):
    """Formats with spans of characters have no words, so there the spans' texts are compared."""
    if not any(OUTPUTS[name].needs_spans for name in through):
        return corpus
    return [
        ("".join(words), [(label, "".join(words[i:j])) for label, i, j in extract_spans(tags)])
        for words, tags in corpus
    ]


def read_back(path, **options):
    return [(each.words, each.tags) for each in read_sentences(path, **options)]


@pytest.mark.parametrize("kind, seed", CASES)
def test_converting_through_any_two_formats_changes_nothing(kind, seed, write, convert, tmp_path):
    corpus = draw_corpus(seed, kind)
    original = write("original.jsonl", as_json(corpus))
    for first in formats_for(kind):
        once = "once" + OUTPUTS[first].extension
        convert(original, "--output-format", first, output=once)
        for second in formats_for(kind):
            twice = "twice" + OUTPUTS[second].extension
            convert(tmp_path / once, "--output-format", second, output=twice)
            pair = first, second
            assert content(read_back(tmp_path / twice), pair) == content(corpus, pair), pair


class Network:
    """Draws each sentence's tags from its words."""

    language, read_options, splitter = "xx", ReadOptions(), None
    reads_neighbours = is_exported = False

    def __init__(self, **kinds):
        self.kinds, self.labels = kinds, LABELS[next(iter(kinds.values()))]
        schemes = {name: "IOB2" if kind == "spans" else None for name, kind in kinds.items()}
        self.record = ModelRecord([Column(*each) for each in schemes.items()])

    def has_seen(self, word):
        return False

    def predict_each(self, batches, confidences, n_best):
        return (self.predict(texts, confidences, n_best) for texts in batches)

    def predict(self, texts, confidences, n_best):
        return [{n: self._column(words, kind) for n, kind in self.kinds.items()} for words in texts]

    def _column(self, words, kind):
        tags = draw_tags(random.Random(" ".join(words)), kind, len(words))
        spans = [TaggedSpan(*span, 1.0) for span in extract_spans(tags)]
        return TaggedColumn(tags, [1.0] * len(tags), spans if kind == "spans" else None)


@pytest.mark.parametrize("kind, seed", CASES)
def test_what_tag_writes_reads_back_as_the_models_tags(kind, seed, write, convert, tmp_path):
    tagger = Tagger(Network(tags=kind))
    original = write("original.jsonl", as_json(draw_corpus(seed, kind)))
    for first in formats_for(kind):
        given = tmp_path / ("given" + OUTPUTS[first].extension)
        convert(original, "--output-format", first, output=given.name)
        texts = [words for words, _ in read_back(given, tagged=False)]
        expected = [(result.tokens, result.tags) for result in tagger.tag(texts)]
        for second in formats_for(kind):
            tagged = tmp_path / ("tagged" + OUTPUTS[second].extension)
            tag_file(tagger, given, tagged, output_format=second)
            # A task keeps its annotations beside the predictions.
            has_both = first == second == "label-studio"
            found = read_back(tagged, tag_column="predictions" if has_both else None)
            assert content(found, [second]) == content(expected, [second]), (first, second)


@pytest.mark.parametrize("format", ["conllu", "jsonl", "csv", "xlsx"])
def test_named_columns_read_back_by_their_names(format, write, tmp_path):
    tagger = Tagger(Network(upos="universal", pos="other", ner="spans"))
    corpus = draw_corpus(0, "spans")
    tagged = tmp_path / f"tagged.{format}"
    tag_file(tagger, write("original.jsonl", as_json(corpus)), tagged, output_format=format)
    results = tagger.tag([words for words, _ in corpus])
    expected = [{name: column.tags for name, column in each.columns.items()} for each in results]
    assert [each.columns for each in read_sentences(tagged, columns=tagger.columns)] == expected


def test_xpos_is_read_only_where_there_is_no_upos(read):
    row = "1\towls\t_\t{}\t{}\t_\t_\t_\t_\t_\n\n".format
    unknown = row("_", "_") * 5_000
    assert read("a.conllu", unknown + row("_", "NNS"))[-1] == [("owls", "NNS")]
    assert read("a.conllu", row("_", "NNS") + row("NOUN", "NNS")) == [
        [("owls", None)],
        [("owls", "NOUN")],
    ]
    with pytest.raises(InputError, match="line 10003: .*--tag-column"):
        read("a.conllu", row("_", "NNS") + unknown + row("NOUN", "NNS"))


def test_a_word_in_quotes_is_kept_or_refused(write, convert, tmp_path):
    corpus = [(["a", '"b,c"', '""""'], ["X", "X", "X"])]
    original = write("original.jsonl", as_json(corpus))
    convert(original, output="a.conllu")
    assert read_back(tmp_path / "a.conllu") == corpus
    with pytest.raises(InputError, match="line 1: .*spreadsheet's. Use --output-format jsonl"):
        convert(original, output="a.tsv")


def test_conllu_plus_gains_its_own_columns_in_a_namespace(write, tmp_path):
    tagger = Tagger(Network(upos="universal", ner="spans"))
    path = write("a.conllup", "# global.columns = ID FORM\n1\towls\n\n")
    for name in ("once.conllup", "twice.conllup"):
        tag_file(tagger, path, path := tmp_path / name)
        assert path.read_text().startswith("# global.columns = ID FORM UPOS AT:NER\n")
    expected = tagger.tag([["owls"]])[0].columns["ner"].tags
    assert read_back(path, tag_column="ner") == [(["owls"], expected)]
