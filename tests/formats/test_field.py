"""Files from other tools and corpora: fixtures/cases/field, and others of their kinds."""

import bz2
import datetime
import gzip
import json
import lzma
import pickle
import sys
import zipfile
from pathlib import Path

import pytest

from at_allennlp.commands.file_tagging import tag_file
from at_allennlp.errors import InputError
from at_allennlp.formats.reading import read_sentences
from at_allennlp.tagger import Tagger

CASES = Path(__file__).parents[2] / "fixtures" / "cases" / "field"
NAMES = "O,B-PER,I-PER,B-ORG,I-ORG,B-LOC,I-LOC"
USUAL = [
    "[Marta Quill]PER moved to [Lisbon]LOC .",
    "She joined [Northwind Trading]ORG in May .",
    "[Tavin]PER stayed in [Leeds]LOC .",
]


def as_lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


@pytest.mark.parametrize(
    "name, flags",
    [
        ("entities_in_misc.conllu", ["--tag-column", "name"]),
        ("brat/note.ann", []),
        ("brat", []),
        ("spacy_pairs.json", []),
        ("docbin.spacy", []),
        ("table.parquet", ["--label-names", NAMES]),
        ("section_marks.tsv", []),
    ],
)
def test_the_usual_spans(name, flags, shown):
    assert " ".join(shown(CASES / name, *flags)) == " ".join(USUAL)


@pytest.mark.parametrize(
    "name, message",
    [
        ("nested_columns.tsv", "columns 2, 3 .*--tag-column"),
        ("slots/seq.in", "seq.out"),
        ("pubtator.txt", "PubTator"),
        ("brat/note.txt", "note.ann"),
        ("table.parquet", "row 1: .*--label-names"),
    ],
)
def test_refusals_name_the_kind(name, message):
    with pytest.raises(InputError, match=message):
        list(read_sentences(CASES / name))


@pytest.mark.parametrize(
    "rows, is_nested",
    [
        ("word outer_tag inner_tag|Leeds B-ORG B-LOC|College I-ORG O" + "|is O O" * 3, True),
        ("Ana B-PER O|is O O|here O O", True),
        ("Ana B-NP B-PER|left B-VP O|the B-NP O|city I-NP O|. O O", False),
        ("Ana B-PER B-PER|left O O|Lima B-LOC O|. O O", False),
    ],
)
def test_nested_columns_are_neither_chunks_nor_predictions(rows, is_nested, read, refusal):
    text = rows.replace("|", "\n")
    if is_nested:
        assert "--tag-column" in refusal("a.tsv", text)
    else:
        assert read("a.tsv", text)[0][0] == ("Ana", "B-PER")


@pytest.mark.parametrize(
    "name, warning",
    [
        ("section_marks.tsv", "line 1: '<HEADLINE>' has no tag"),
        ("position_digits.conll", "every word ends in a digit"),
        ("offsets_crlf_as_one.jsonl", "CRLF as one character"),
        ("doccano_half_done.jsonl", "line 2: from here on no text has a span"),
    ],
)
def test_warnings(name, warning, caplog):
    list(read_sentences(CASES / name))
    assert warning in caplog.text


def test_markup_of_sentences_ends_them_and_other_markup_does_not(read):
    text = '<doc id="1">\n<s>\nowls\tNOUN\n<g/>\n<b>\tSYM\n</s>\n<s>\nhunt\tVERB\n</s>\n</doc>\n'
    assert read("a.vert", text) == [[("owls", "NOUN"), ("<b>", "SYM")], [("hunt", "VERB")]]


def test_offsets_that_count_crlf_as_one(shown, write):
    assert shown(CASES / "offsets_crlf_as_one.jsonl") == [
        "Delivery note Sender : [Marta Quill]PER City : [Lisbon]LOC Carrier : "
        "[Northwind Trading]ORG Signed by [Tavin Okoro]PER today"
    ]
    for start in (7, 8, 5, 6):  # In code points or UTF-16, and with CRLF as two or as one.
        record = {"text": "😀\r\nab\r\nLugo", "label": [[start, start + 4, "LOC"]]}
        assert shown(write("a.jsonl", as_lines([record])))[0].endswith(" [Lugo]LOC")


def test_texts_that_nobody_has_looked_at_are_unknown_unless_asked(write):
    def known(path, **options):
        return [any(each.tags) for each in read_sentences(path, **options)]

    assert known(CASES / "doccano_half_done.jsonl") == [True, False, False, False]
    assert all(known(CASES / "doccano_half_done.jsonl", tag_column="label"))
    spans = [[[0, 3, "PER"]], [], [], [], []] * 5
    sparse = [{"id": n, "text": "Ana vive", "label": each} for n, each in enumerate(spans)]
    assert all(known(write("sparse.jsonl", as_lines(sparse))))


def test_webanno_keeps_backslashes():
    (sentence,) = read_sentences(CASES / "webanno_backslashes.tsv")
    assert sentence.words == ["See", r"C:\temp\new", "and", r"\alpha"]


def test_brat_with_gaps_relations_and_changed_line_ends(write, shown, caplog, tmp_path):
    write("c/a.txt", "\ufeffNew\nYork and\nleft or right ear")
    write(
        "c/a.ann",
        "T1\tLOC 1 4;5 9\tNew York\nT2\tPART 14 18;28 31\tleft ear\nR1\tIn Arg1:T2 Arg2:T1\n",
    )
    write("c/d/b.txt", "To\r\nold\r\nLugo")
    write("c/d/b.ann", "T1\tLOC 7 11\tLugo\r\n")
    write("c/e.txt", "To\nold\nLugo")
    write("c/e.ann", "T1\tLOC 9 13\tLugo\n")
    assert shown(tmp_path / "c") == [
        "[New York]LOC and [left]PART or right [ear]PART",
        *["To old [Lugo]LOC"] * 2,
    ]
    assert "a.ann, line 3: relations" in caplog.text


def test_brat_names_a_missing_text_and_a_bad_line(write, refusal):
    assert ".txt beside it" in refusal("a.ann", "T1\tLOC 0 4\tLugo\n")
    write("a.txt", "Lugo")
    assert "a.ann, line 2" in refusal("a.ann", "T1\tLOC 0 4\tLugo\nT2\tLOC 4\n")


PAIR = ["Ana vive", {"entities": [[0, 3, "PER"]]}]


@pytest.mark.parametrize("value", [PAIR, [PAIR], {"classes": ["PER"], "annotations": [PAIR, None]}])
def test_spacys_pairs(value, read):
    assert read("a.txt", json.dumps(value)) == [[("Ana", "B-PER"), ("vive", "O")]]


def test_docbin_has_sentences_unknown_tags_and_named_columns(tmp_path):
    from spacy.tokens import Doc, DocBin
    from spacy.vocab import Vocab

    doc = Doc(
        Vocab(),
        words=["Ana", "\n", "vive", "Sí"],
        ents=["B-PER", "O", None, "O"],
        pos=["PROPN", "SPACE", "VERB", "INTJ"],
        sent_starts=[True, False, False, True],
    )
    DocBin(docs=[doc]).to_disk(path := tmp_path / "a.spacy")
    assert [(each.words, each.tags) for each in read_sentences(path)] == [
        (["Ana", "vive"], ["B-PER", None]),
        (["Sí"], ["O"]),
    ]
    assert next(read_sentences(path, tag_column="upos")).tags == ["PROPN", "VERB"]
    long = Doc(Vocab(), ["Ana", "vive", "."] * 30, sent_starts=[True] + [False] * 89)
    DocBin(docs=[long]).to_disk(tmp_path / "b.spacy")
    assert len(list(read_sentences(tmp_path / "b.spacy"))) == 1
    assert list(read_sentences(path, columns=["upos", "ner"]))[1].columns["upos"] == ["INTJ"]


def test_parquet_has_hugging_faces_names(tmp_path):
    import pyarrow.parquet

    labels = {"feature": {"names": ["O", "B-PER"], "_type": "ClassLabel"}, "_type": "List"}
    stored = json.dumps({"info": {"features": {"ner_tags": labels, "id": {"_type": "Value"}}}})
    table = pyarrow.table({"tokens": [["Ana", "vive", "ya"]], "ner_tags": [[1, 0, -1]]})
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(table.replace_schema_metadata({"huggingface": stored}), path)
    assert next(read_sentences(path)).tags == ["B-PER", "O", None]
    assert next(read_sentences(path, label_names=["x", "y"])).tags == ["y", "x", None]


def test_a_sheet(shown):
    assert shown(CASES / "sheet.xlsx") == [
        "[Ana]PER vive en [São Paulo]LOC , desde 1998 .",
        "[Bo]PER pagó 1.5 euros en [Oslo]LOC .",
        "Nadie vino a [Lima]LOC .",
    ]


def test_a_sheets_cells_are_read_as_they_are_shown(tmp_path, caplog):
    from openpyxl import Workbook

    cells = {
        "1998": (1998, "General"),
        "1.50": (1.5, "0.00"),
        "12,000": (12000, "#,##0"),
        "25%": (0.25, "0%"),
        "007": (7, "000"),
        "TRUE": (True, "General"),
        'a;"b",c': ('a;"b",c', "@"),
        "'=x": ("'=x", "@"),
        "2020-03-01 00:00:00": (datetime.date(2020, 3, 1), "d-mmm"),
    }
    book = Workbook()
    book.active.append(["A note"])
    sheet = book.create_sheet("words")
    sheet.append(["word", "tag", "remark"])
    for value, number_format in cells.values():
        sheet.append([value, "X"])
        sheet.cell(sheet.max_row, 1).number_format = number_format
    book.create_sheet("more").append(["owls", "X"])
    book.save(path := tmp_path / "a.xlsx")
    assert [each.words for each in read_sentences(path)] == [list(cells)]
    assert "line 10: '2020-03-01 00:00:00'" in caplog.text and "'more'" in caplog.text


@pytest.mark.parametrize("suffix, library", [(".gz", gzip), (".bz2", bz2), (".XZ", lzma)])
@pytest.mark.parametrize("name", ["spacy_pairs.json", "section_marks.tsv"])
def test_compressed_files(name, suffix, library, write, shown, refusal):
    content = library.compress((CASES / name).read_bytes())
    assert shown(write(name + suffix, content)) == USUAL
    assert "damaged" in refusal(name + suffix, content[:-20])


def test_an_archive_of_one_file(tmp_path, shown):
    with zipfile.ZipFile(path := tmp_path / "export.zip", "w") as archive:
        archive.write(CASES / "spacy_pairs.json", "all.json")
    assert shown(path) == USUAL


def test_a_binary_file_is_refused_as_that(refusal):
    for content in (pickle.dumps([1, "a"]), (CASES / "sheet.xlsx").read_bytes(), b"%PDF-1.4\n"):
        assert "binary file" in refusal("a.dat", content)
    assert "--encoding" in refusal("a.tsv", "сова\tNOUN\n".encode("utf-16"))
    for name in ("a.xlsx", "a.parquet", "a.spacy"):
        assert "not what its extension says" in refusal(name, "owls\tNOUN\n")


def test_sentence_ids_are_not_taken_for_missing_words(refusal):
    assert "--word-column" in refusal("a.csv", "sentence_id,tag\n1,B-PER\n1,O\n2,O\n")


def test_a_missing_library_is_named(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "pip install openpyxl" in refusal("a.xlsx", b"")


def test_label_studios_bare_ids_are_no_predictions(refusal):
    task = {"data": {"text": "Ana vive"}, "annotations": [], "predictions": [286]}
    assert "only the ids" in refusal("a.json", json.dumps([task]), tag_column="predictions")


@pytest.mark.parametrize("text", ["owls/NOUN\n", "owls/NOUN\nhunt/VERB\nmice/NOUN\n"])
def test_lines_of_one_word_each_name_their_format(text, read, refusal):
    assert "--format lines" in refusal("a.txt", text)
    assert read("a.txt", text, format="lines")[0] == [("owls", "NOUN")]


@pytest.fixture
def tag(tmp_path):
    """What `tag` writes, with a stored export."""
    tagger = Tagger.load(CASES.parents[1] / "archives" / "export_1.zip")

    def run(path, output, **arguments):
        tag_file(tagger, path, tmp_path / output, **arguments)
        return tmp_path / output

    return run


@pytest.mark.parametrize("output", ["a.csv", "a.xlsx"])
def test_formulas_stay_text_and_read_back(output, tag, write):
    line = (CASES / "formula.txt").read_text()
    path = tag(write("in.jsonl", json.dumps({"tokens": line.split()})), output)
    assert next(read_sentences(path, tag_column="upos")).words == line.split()
    if output == "a.csv":
        assert "\n1,'=1+1," in path.read_text() and "\n1,'@SUM(A1)," in path.read_text()


def test_a_sheet_keeps_its_columns(tag):
    from openpyxl import load_workbook

    rows = list(load_workbook(tag(CASES / "sheet.xlsx", "a.xlsx")).active.values)
    assert rows[0][:4] == ("sentence_id", "word", "tag", "predicted_upos")
    assert rows[8][:3] == ("1", "1998", "O")


def test_the_extension_decides_the_format_or_is_refused(tag, write):
    path = write("in.txt", "owls/X hunt/Y\n")
    starts = {"a.csv": "sentence_id,", "a.tsv": "owls\t", "a.json": "{", "a.out": "owls/"}
    for name, start in starts.items():
        assert tag(path, name).read_text().startswith(start)
    assert tag(path, "a.txt", output_format="conllu").read_text().startswith("# sent_id")
    with pytest.raises(InputError, match="named as csv, but --output-format is jsonl"):
        tag(path, "b.csv", output_format="jsonl")
    with pytest.raises(InputError, match=".parquet files are not written"):
        tag(path, "b.parquet")


def test_training_warns_of_test_sentences_that_it_has_seen(caplog):
    from at_allennlp.data.corpora import CorpusFiles
    from at_allennlp.data.readers import ColumnReader
    from at_allennlp.training.splits import read_splits

    train, test = [CASES / "overlap_train.tsv"], [CASES / "overlap_test.tsv"]
    files = CorpusFiles(train, [CASES.parent / "crlf.tsv"], test, name="overlap")
    read_splits(files, ColumnReader(), ColumnReader(), None, 1.0, 0, lambda _: False)
    (message,) = caplog.messages
    assert message.startswith("2 of the 2 test sentences are also in training")


def test_a_tables_own_formula_words_become_text(tag, write):
    path = tag(write("in.csv", 'word;tag\n=1+1;X\n"@a;b";X\n\'=x;X\n-5;X\n'), "out.csv")
    rows = [row.rpartition(";X")[0] for row in path.read_text().splitlines()[1:]]
    assert rows == ["'=1+1", '"\'@a;b"', "'=x", "-5"]
    assert next(read_sentences(path)).words == ["=1+1", "@a;b", "=x", "-5"]


def test_doccano_gets_utf_16_offsets_and_entities_for_relations(convert, write):
    case = CASES / "emoji_before_span.jsonl"
    assert json.loads(convert(case, "--output-format", "doccano"))["label"] == [[10, 13, "PER"]]
    text = convert(case, "--output-format", "doccano-relations")
    expected = [{"id": 0, "start_offset": 10, "end_offset": 13, "label": "PER"}]
    assert json.loads(text)["entities"] == expected
    assert convert(write("b.jsonl", text), "--output-format", "doccano") == text


def test_label_studio_gets_no_bare_ids(convert, write):
    task = {"data": {"text": "Ana vive"}, "annotations": [{"result": []}], "predictions": [286]}
    path = write("a.json", json.dumps([task]))
    (written,) = json.loads(convert(path, "--output-format", "label-studio", output="b.json"))
    assert written["predictions"] == []


def test_doccanos_offsets_read_back_where_either_count_would_fit(convert, write):
    record = {"tokens": list("😀😀abcd"), "tags": ["O", "O", "B-PER", "O", "O", "O"]}
    text = convert(write("a.jsonl", json.dumps(record)), "--output-format", "doccano")
    assert next(read_sentences(write("b.jsonl", text))).tags == record["tags"]
