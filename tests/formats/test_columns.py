import pytest

from at_allennlp.sentence import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS

CLEAN = "Zoé\tB-PER\nsails\tO\n\n#\tO\nOslo\tB-LOC\n"
SENTENCES = [[("Zoé", "B-PER"), ("sails", "O")], [("#", "O"), ("Oslo", "B-LOC")]]

SAME_CONTENT = {
    "spaces": CLEAN.replace("\t", " "),
    "aligned with spaces": CLEAN.replace("\t", "    "),
    "aligned with tabs": CLEAN.replace("Zoé\t", "Zoé\t\t"),
    "one row typed with a space": CLEAN.replace("#\t", "# "),
    "padded fields": CLEAN.replace("\t", " \t ").replace("O\n", "O \n"),
    "indented": "  " + CLEAN.replace("\t", " ").replace("\n", "\n  "),
    "trailing tabs": CLEAN.replace("\n", "\t\t\n"),
    "some trailing tabs": CLEAN.replace("O\n", "O\t\n"),
    "trailing tabs after spaces": CLEAN.replace("\t", " ").replace("\n", "\t\n"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crlf converted twice": CLEAN.replace("\n", "\r\r\n"),
    "bom": "\ufeff" + CLEAN,
    "no final line end": CLEAN.rstrip(),
    "extra blank lines": "\n\n" + CLEAN.replace("\n\n", "\n\n\n\n") + "\n\n",
    "lone tab": CLEAN.replace("\n\n", "\n\t\n"),
    "blanks": CLEAN.replace("\n\n", "\n \t \n"),
    "no-break space": CLEAN.replace("\n\n", "\n\xa0\n"),
    "document markers": "-DOCSTART-\n" + CLEAN.replace("\n\n", "\n-DOCSTART-\tO\n"),
    "comments": "# made in 2020\n# text = a\tb\n" + CLEAN.replace("\n\n", "\n\n# sent_id = 2\n"),
    "comments among spaces": "# id=1\n# remark\n# two words\n" + CLEAN.replace("\t", " "),
    "headings": "Token\tNER_tag\n" + CLEAN,
    "all quoted": '"Zoé"\t"B-PER"\n"sails"\t"O"\n\n"#"\t"O"\n"Oslo"\t"B-LOC"\n',
    "a middle column": CLEAN.replace("\t", "\tNN\t"),
    "an empty middle column": CLEAN.replace("\t", "\t\t"),
}


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.parametrize("variant", SAME_CONTENT)
def test_same_content_same_result(read, variant, tagged):
    assert read("a.tsv", SAME_CONTENT[variant], tagged=tagged) == SENTENCES


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(
    "word",
    [" ", "\xa0", "\u3000", "\u2028", "a\x85b", "a\x0cb", "\x1c", "New York", "#", "# 1", "#a=b"]
    + ["_", '"', '"a"', "-", "-DOCSTART-s", "1", "word"],
)
def test_any_word_between_tabs(read, word, position):
    rows = [("sails", "O"), ("to", "O")]
    rows.insert(position, (word, "B-X"))
    assert read("a.tsv", "".join(f"{w}\t{t}\n" for w, t in rows)) == [rows]


@pytest.mark.parametrize("word", ["\xa0", "9\xa0km", "\u2028", "#", "#tag", "_"])
def test_only_ascii_spaces_separate(read, word):
    assert read("a.conll", f"{word} # B-NP\nup IN O\n") == [[(word, "B-NP"), ("up", "O")]]


def test_underscore_is_an_unknown_tag(read):
    assert read("a.tsv", "_\t_\nb\tX\n") == [[("_", None), ("b", "X")]]


def test_chosen_columns(read):
    content = "1\tZoé\tB-PER\t-\tanna\n2\tsails\tO\t-\tanna\n"
    assert read("a.iob2", content, word_column=2, tag_column=3) == SENTENCES[:1]
    assert read("a.tsv", "B-PER Zoé\nO sails\n", word_column=2, tag_column=1) == SENTENCES[:1]
    assert read("a.tsv", "1 Zoé B-PER\n2 sails O\n", word_column=2) == SENTENCES[:1]


def test_words_alone(read):
    content = "Học sinh\n#\n\xa0\n\n# sent_id = 2\n#tag\ncây\n"
    words = [[word for word, _ in each] for each in read("a.tsv", content, tagged=False)]
    assert words == [["Học sinh", "#", "\xa0"], ["#tag", "cây"]]


def test_txt_is_columns_where_tags_are_needed(read):
    assert read("train.txt", CLEAN) == SENTENCES
    assert read("train.pos", CLEAN) == SENTENCES


def test_a_spreadsheets_quoting_is_undone_unless_quotes_stand_alone(read):
    rows = 'a\tO\n""""\tO\n"1,5"\tO\n'
    assert [word for word, _ in read("a.tsv", rows)[0]] == ["a", '"', "1,5"]
    assert [word for word, _ in read("a.tsv", rows + '"\tO\n')[0]] == ["a", '""""', '"1,5"', '"']


@pytest.mark.parametrize(
    "content, options, line, cause",
    [
        ("a DT O\nb O\nc NN O\n", {}, 2, "has 2 fields, but other rows have 3"),
        ("b O\na DT O\nc NN O\n", {}, 1, "has 2 fields"),
        ("a DT O\nc NN O\n\n# #\n", {}, 4, "has 2 fields"),
        ("a O\nNew York O\nc O\n", {}, 2, "has 3 fields"),
        ("a\tO\nNew York\nc\tO\n", {}, 2, "has 1 field"),
        ("a\tO\n\n#tag\nc\tO\n", {}, 3, "has 1 field"),
        ("a O\nb\nc\n", {"tagged": False}, 2, "has 1 field"),
        ("a\tO\nb\t\n", {}, 2, "the tag, column 2 of 'b\\t', is empty"),
        ("a\tO\n\tO\nb\tO\n", {}, 2, "the word in '\\tO' is empty"),
        ("a\tO\n# note = 1\nb\tO\n", {}, 2, "comment inside a sentence"),
        ("a\nb\n", {}, 1, "2 are needed"),
        ("a\tO\n", {"tag_column": 3}, 1, "3 are needed"),
        ("a\tO\n", {"word_column": 2}, 1, "both word and tag"),
        ("a,O\nb,B-X\n", {"tagged": False}, 1, "commas between"),
        ("a;O\nNew York;B-X\nc;O\n", {}, 1, "semicolons between"),
        ("a/O\nb/B-X\n", {"tagged": False}, 1, "slashes between"),
        ("7\ta\tO\n7\tb\tO\n", {}, 1, "holds numbers"),
        ("1\tI\tPRON\n2\t!\tPUNCT\n", {}, 1, "column 2, where the word is expected"),
        ("NOUN\towls\nVERB\thunt\n", {}, 1, "seems to hold tags"),
        ("doc\towl\tO\n" * 5, {}, 1, "identifiers"),
        ("owls\tNNS\towl\nhunt\tVBP\thunt\n", {}, 1, "--tag-column"),
        ("a\tDET\tJS\nb\tNOUN\tJS\n" * 2, {}, 1, "any of the columns 2, 3"),
    ],
)
def test_refusals_name_line_and_cause(refusal, content, options, line, cause):
    message = refusal("a.tsv", content, **options)
    assert f"a.tsv, line {line}: " in message and cause in message


@pytest.mark.parametrize("content", ["Le chat dort .\n", "Owls hunt\nMice hide\n", "Go NOW\n"])
def test_sentences_are_not_taken_for_rows(refusal, content):
    assert "--format" in refusal("input", content, tagged=False)


@pytest.mark.parametrize("content", [CLEAN, CLEAN.replace("\t", " NN ")])
def test_columns_are_not_taken_for_text(refusal, content):
    assert "--format columns" in refusal("test.txt", content, tagged=False)


@pytest.mark.parametrize("column", [0, -1, "upos"])
def test_columns_count_from_one(refusal, column):
    assert "number from 1 up" in refusal("a.tsv", CLEAN, tag_column=column)


def test_limits(read, refusal):
    longest = "a" * MAX_WORD_CHARACTERS
    assert len(read("a.tsv", f"{longest}\tO\n" + "b\tO\n" * (MAX_SENTENCE_WORDS - 1))[0]) == 10_000
    assert "line 3: the sentence has more" in refusal("a.tsv", "a\tO\n\n" + "b\tO\n" * 10_001)
    assert "line 1: word 2" in refusal("a.tsv", f"a\tO\n{longest}a\tO\n")
