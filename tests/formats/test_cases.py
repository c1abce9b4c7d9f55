"""The results that fixtures/cases/README.md and the corpora's README state."""

from pathlib import Path

import conllu
import pytest

from at_allennlp.errors import InputError
from at_allennlp.formats.labels.schemes import extract_spans, recognize_scheme
from at_allennlp.formats.ptb import read_ptb
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.vectors import read_vectors

CASES = Path(__file__).resolve().parents[2] / "fixtures" / "cases"


@pytest.mark.parametrize(
    "name, expected",
    [
        ("multiword_token.conllu", ["Vamos/VERB|a/ADP|el/DET|río/NOUN"]),
        ("space_in_form.conllu", ["Học sinh/NOUN|trồng/VERB|12 500/NUM|cây/NOUN"]),
        ("underscore_form.conllu", ["Type/VERB|_/SYM|twice/ADV"]),
        ("bom.conllu", ["Owls/NOUN|hunt/VERB", "\ufeffMice/NOUN|hide/VERB"]),
        (
            "missing_gold_tags.conllu",
            ["Old/None|owls/NOUN|rarely/None|hunt/VERB", "Mice/NOUN|hide/None", "Hush/None"],
        ),
        ("hash_token.tsv", ["#ferrylife/O|in/O|Bergen/B-LOC", "#/O|4/O|docks/O|here/O"]),
        ("crlf.tsv", ["Quito/B-LOC|wakes/O", "Visit/O|Quito/B-LOC"]),
        ("docstart.conll2003", ["Oslo/I-LOC|froze/O", "Lima/I-LOC|thawed/O"]),
        ("zero_gradient.tsv", ["la/X|la/X|la/X", "la/X"]),
    ],
)
@pytest.mark.parametrize("tagged", [True, False])
def test_words_and_tags(name, expected, tagged):
    sentences = read_sentences(CASES / name, tagged=tagged)
    assert ["|".join(map("{}/{}".format, s.words, s.tags)) for s in sentences] == expected


@pytest.mark.parametrize(
    "name, lengths",
    [
        ("long_sentence.tsv", [2, 300, 2]),
        ("empty_sentences.jsonl", [2, 0, 0, 2]),
        ("batch_padding.tsv", [1, 2, 12]),
    ],
)
def test_lengths(name, lengths):
    assert [len(s.words) for s in read_sentences(CASES / name, tagged=False)] == lengths


@pytest.mark.parametrize("scheme", ["IOB1", "IOB2", "BIOES", "BIOUL"])
def test_every_scheme_gives_the_same_spans(scheme):
    [sentence] = read_sentences(CASES / f"scheme_{scheme.lower()}.tsv")
    assert recognize_scheme([sentence.tags]) == scheme
    assert extract_spans(sentence.tags) == [("LOC", 2, 4), ("LOC", 4, 5), ("LOC", 6, 7)]


def test_vector_files():
    header = dict(read_vectors(CASES / "header.vec"))
    assert list(header) == ["owls", "3", "hunt"]
    assert header["3"].tolist() == [0.5, 0.5, -0.5, 0]
    spaced = dict(read_vectors(CASES / "spaced_entries.vec"))
    assert list(spaced) == ["ice", "ice rink", "\xa0", "9\xa0km", "route 66"]
    assert spaced["ice"].tolist() == pytest.approx([0.1, 0.2, 0.3])


CORPORA = {
    "ud-1.2/el": [(1929, 47449), (241, 5668)],
    "ud-1.2/et": [(1066, 7687), (131, 956)],
    "ud-1.2/ga": [(720, 16701), (150, 3821)],
    "ud-1.2/hu": [(1032, 20764), (138, 2725)],
    "ud-1.2/ro": [(481, 9291), (76, 1381)],
    "ud-1.2/ta": [(400, 6329), (120, 1989)],
    "ud-1.2/eu": [(5396, 72974), (1799, 24374)],
    "ud-1.2/da": [(4868, 88979), (322, 5884)],
    "ud-1.2/fr": [(298, 7018)],
    "ud-1.3/en": [(12543, 204586), (2077, 25096)],
    "ud-2/UD_French-GSD": [(14450, 354661), (416, 10019)],
    "ud-2/UD_French-Sequoia": [(2231, 50502), (456, 10044)],
    "ud-2/UD_English-EWT": [(12544, 204577), (2077, 25094)],
    "ud-2/UD_Vietnamese-VTB": [(1400, 20215), (800, 11692)],
    "conll2000": [(8936, 211727), (2012, 47377)],
    "wnut17": [(3394, 62730), (1287, 23394)],
    "uner-da": [(4383, 80378), (565, 10023)],
}


def counts(sentences):
    lengths = [len(sentence.words) for sentence in sentences]
    return len(lengths), sum(lengths)


@pytest.mark.parametrize("corpus", CORPORA)
def test_corpus_counts(shared, corpus):
    folder = shared / "data" / corpus
    options = {"word_column": 2, "tag_column": 3} if corpus == "uner-da" else {}
    files = [*folder.glob("*train*"), *folder.glob("*test*")]
    assert [counts(read_sentences(file, **options)) for file in files] == CORPORA[corpus]


@pytest.mark.parametrize("options", [{}, {"word_column": 2}])
def test_five_columns_are_not_guessed(shared, options):
    with pytest.raises(InputError, match="line 3: .*--tag-column"):
        list(read_sentences(shared / "data/uner-da/da_ddt-ud-test.iob2", **options))


@pytest.mark.parametrize("column", ["upos", "xpos"])
def test_conllu_package_agrees(shared, column):
    path = shared / "data/ud-2/UD_English-EWT/en_ewt-ud-test.conllu"
    expected = [
        [(token["form"], token[column]) for token in tokens if isinstance(token["id"], int)]
        for tokens in conllu.parse(path.read_text(encoding="utf-8"))
    ]
    assert [list(zip(s.words, s.tags)) for s in read_sentences(path, tag_column=column)] == expected


def test_penn_treebank_sample(shared):
    folder = shared / "data" / "ptb-sample"
    parsed = list(read_ptb(folder))
    assert counts(parsed) == (3914, 94084)
    assert counts(read_ptb(folder, "0"))[0] + counts(read_ptb(folder, "1-24"))[0] == 3914

    # The .pos files do not mark sentences, and have some words that the trees lack.
    tagged = list(read_ptb(folder / "tagged"))
    assert counts(tagged)[1] == 94200
    known = {tuple(sentence.words) for sentence in parsed}
    assert sum(tuple(sentence.words) in known for sentence in tagged) > 0.95 * len(parsed)
    assert {tag for s in tagged for tag in s.tags} == {tag for s in parsed for tag in s.tags}
