import pickle

import pytest

from at_allennlp.formats.passages import WordsInPassage, in_passages
from at_allennlp.formats.reading import read_sentences

CONLLU = "{}1\t{}\t_\tX\t_\t_\t_\t_\t_\t_\n\n"


def passages(path, **options):
    sentences = in_passages(read_sentences(path, **options))
    return [" ".join(getattr(each.words, "passage", ["alone"])) for each in sentences]


@pytest.mark.parametrize(
    "name, content",
    [
        ("a.tsv", "-DOCSTART-\tO\n\na\tO\n\nb\tO\n\n-DOCSTART-\tO\n\nc\tO\n"),
        ("a.tsv", "\ufeff-DOCSTART- O\r\n\r\na O\r\n\r\nb O\r\n-DOCSTART- O\r\nc O\r\n"),
        ("a.tsv", "# newdoc id = 1\na\tO\n\nb\tO\n\n# newdoc id = 2\nc\tO\n"),
        ("a.conllu", (CONLLU * 3).format("# newdoc\n", "a", "# newpar\n", "b", "# newdoc\n", "c")),
    ],
)
def test_a_passage_ends_with_its_document(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert passages(tmp_path / name) == ["a b", "a b", "c"]


def test_sentences_of_a_file_without_markers_stand_alone(tmp_path):
    (tmp_path / "a.tsv").write_text("a\tO\n\nb\tO\n")
    assert passages(tmp_path / "a.tsv") == ["alone", "alone"]


def test_running_text_is_one_document_in_passages_of_bounded_size(tmp_path):
    (tmp_path / "a.txt").write_text(" ".join(f"This is w{n}." for n in range(120)))
    sentences = list(in_passages(read_sentences(tmp_path / "a.txt", tagged=False)))
    assert [each.words for each in sentences] == [["This", "is", f"w{n}", "."] for n in range(120)]
    assert [len(each.words.passage) for each in sentences] == [200] * 100 + [80] * 20


def test_words_keep_their_passage_in_another_process():
    words = pickle.loads(pickle.dumps(WordsInPassage(("a", "b", "c"), 1, 2)))
    assert (words, words.passage, words.start) == (["b", "c"], ("a", "b", "c"), 1)
