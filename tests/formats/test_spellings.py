import pytest

from at_allennlp.errors import InputError
from at_allennlp.formats.labels.file_labels import FileLabels


def settled(text, scheme=None):
    labels, tags = FileLabels("a.tsv"), [None if tag == "_" else tag for tag in text.split(" ")]
    labels.add(tags, lambda position: position + 1)
    labels.settle(scheme)
    return labels, " ".join(tag or "_" for tag in tags)


@pytest.mark.parametrize(
    "own, standard, scheme",
    [
        ("B_WORK_OF_ART I_WORK_OF_ART O", "B-WORK_OF_ART I-WORK_OF_ART O", "IOB2"),
        ("geo-loc-B geo-loc-I 0", "B-geo-loc I-geo-loc O", "IOB2"),
        ("b-per m-per e-per o s-loc", "B-per I-per E-per O S-loc", "BIOES"),
        ("人名_B 人名_M 人名_E O 地名_W", "B-人名 I-人名 E-人名 O S-地名", "BIOES"),
        ("B:X L:X O U:X", "B-X L-X O U-X", "BIOUL"),
        ("b i o", "B I O", "IOB2"),
    ],
)
def test_a_spelling_is_read_and_written_back(own, standard, scheme, caplog):
    labels, tags = settled(own)
    assert (tags, labels.scheme, caplog.text) == (standard, scheme, "")
    assert " ".join(map(labels.spelling.write, standard.split())) == own


def test_without_a_prefix_any_label_is_a_kind():
    labels, tags = settled("L L 0 E-mail PER PER", "IO")
    assert tags == "I-L I-L O I-E-mail I-PER I-PER"
    assert [labels.spelling.write(tag) for tag in ("B-L", "O")] == ["L", "0"]


@pytest.mark.parametrize(
    "tags", ["NOUN VERB", "N V O A N V", "S_SG E_PL", "B M E S", "I---- B----"]
)
def test_plain_tags_stay_as_they_are(tags, caplog):
    labels, read = settled(tags)
    assert (read, labels.scheme, caplog.text) == (tags, None, "")


@pytest.mark.parametrize(
    "tags, scheme, warning",
    [
        ("B-PER O B-PER\u200b", None, "kept apart: 'PER', 'PER\\u200b'"),
        ("NOUN Noun VERB", None, "kept apart: 'NOUN', 'Noun'"),
        ("B-X _ _ B-Y", None, "If _ means outside"),
        ("0 0 1 2", None, "--label-names"),
        ("none none PER", "IO", "If 'none' is for the words outside"),
    ],
)
def test_doubts_get_one_warning(tags, scheme, warning, caplog):
    settled(tags, scheme)
    assert [warning in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    "tags, line, strays",
    [
        ("B-X - - B-Y", 2, "'-' does not\\."),
        ("B-X O O B_Y O", 4, "'B_Y' does not\\."),
        ("B-LOC I-LOC O O PER O B O", 5, "'PER' does not, and nor do 'B'\\."),
        ("B-X I-X O O Re\u0301 O Ré O", 5, "'Ré' does not\\."),
    ],
)
def test_a_slip_among_spans_is_refused_unless_the_tags_are_called_plain(tags, line, strays):
    with pytest.raises(InputError, match=f"a.tsv, line {line}: .*{strays}.*--scheme plain"):
        settled(tags)
    assert settled(tags, "plain")[0].scheme is None


def test_a_decomposed_accent_is_the_same_label(caplog):
    assert settled("B-Ré I-Re\u0301 O")[1] == "B-Ré I-Ré O" and not caplog.text


def test_convert_writes_the_scheme_that_is_asked_for(write, convert):
    path = write("a.tsv", "a\t1\nb\t2\nc\t0\n")
    flags = "--label-names", "O,B-X,I-X", "--output-scheme", "BIOUL"
    assert convert(path, *flags, output="a.conll") == "a\tB-X\nb\tL-X\nc\tO\n\n"
