import pytest

from at_allennlp.formats.options import ReadOptions
from at_allennlp.formats.reading import open_reading, read_sentences
from at_allennlp.formats.writing import retag_conllu


def row(word_id, form, upos="_", xpos="_"):
    return f"{word_id}\t{form}\t_\t{upos}\t{xpos}\t_\t_\t_\t_\t_\n"


FIRST = "# text = du\u2028x\n" + row("1-2", "du") + row(1, "de", "ADP", "P") + row(2, "le", "DET")
SECOND = row("0.1", "is", "AUX") + row(1, "#  \x85a", "SYM", "S") + row("1.1", "is", "AUX")
CLEAN = f"{FIRST}\n{SECOND}\n"
SENTENCES = [[("de", "ADP"), ("le", "DET")], [("#  \x85a", "SYM")]]

SAME_CONTENT = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "two files joined": f"\ufeff{FIRST}\n\ufeff{SECOND}\n",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crlf converted twice": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": FIRST.replace("\n", "\r\n") + "\n" + SECOND,
    "no final line end": CLEAN.rstrip("\n"),
    "extra blank lines": f"\n\n{FIRST}\n \n\t\n{SECOND}\n\n\n",
    "comments alone": f"# newdoc\n\n{CLEAN}# the end",
    "spreadsheet padding": CLEAN.replace("\n\n", "\n" + "\t" * 9 + "\n"),
    "trailing blanks": CLEAN.replace("\n", "\t \n"),
    "standard columns declared": "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL "
    "DEPS MISC\n" + CLEAN,
}


def rewritten(path, change=lambda tag: tag):
    with open_reading(path, ReadOptions()) as reading:
        pieces = [
            retag_conllu(each, {reading.tag_field: [change(tag or "_") for tag in each.tags]})
            for each in reading.sentences
        ]
        return (reading.source.bom + "".join(pieces)).encode()


@pytest.mark.parametrize("variant", SAME_CONTENT)
def test_same_content_and_exact_round_trip(read, write, variant):
    content = SAME_CONTENT[variant]
    assert read("a.conllu", content) == SENTENCES
    expected = content.replace("ADP", "adp").replace("DET", "det").replace("SYM", "sym")
    assert rewritten(write("a.conllu", content), str.lower) == expected.encode()


def test_round_trip_of_every_treebank(shared):
    files = sorted((shared / "data").rglob("*.conllu"))
    assert files
    assert [file for file in files if rewritten(file) != file.read_bytes()] == []


def test_xpos_and_line_numbers(write):
    sentences = read_sentences(write("a.conllu", CLEAN), tag_column="xpos")
    assert [(each.line, each.tags) for each in sentences] == [(3, ["P", None]), (7, ["S"])]


def test_padded_fields_and_a_word_that_is_a_space(read):
    content = row(1, "owls ", " NOUN") + row(2, " ", "X")
    assert read("a.conllu", content) == [[("owls", "NOUN"), (" ", "X")]]


@pytest.mark.parametrize(
    "content, line, cause",
    [
        (row(1, "a") + row(1, "b"), 2, "blank line between sentences"),
        (row(1, "a") + "\n" + row(2, "b"), 3, "blank line inside"),
        (row(1, "a") + row(3, "b"), 2, "word 2 should come next"),
        (row(1, "a") + row(2, "b")[:9], 2, "10 fields"),
        (row(1, "a").replace("\t", "    "), 1, "separated by tabs"),
        (row(1, "a\tb"), 1, "has 11"),
        (row(1, "a") + row(2, ""), 2, "word is empty"),
        ("# c\n" + row(1, "a", ""), 2, "tag is empty"),
        ("# c\n# global.columns = ID UPOS FORM\n", 2, "CoNLL-U Plus"),
        (row(1, "a" * 10_001), 1, "10,000 characters"),
        ("".join(row(n, "a") for n in range(1, 10_002)), 1, "10,000 words"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals_name_line_and_cause(refusal, content, line, cause):
    message = refusal("a.conllu", content)
    assert f"a.conllu, line {line}: " in message and cause in message


def test_settings_that_do_not_apply_are_refused(refusal):
    assert "upos or xpos" in refusal("a.conllu", CLEAN, tag_column=3)
    assert "--word-column" in refusal("a.conllu", CLEAN, word_column=3)
