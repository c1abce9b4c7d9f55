"""Tables, JSON and files of whole texts, tagged document by document."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest

from at_allennlp import Tagger
from at_allennlp.formats.reading import read_sentences
from at_allennlp.formats.writing import as_document
from at_allennlp.sentence import Sentence

ARCHIVES = Path(__file__).parents[2] / "fixtures" / "archives"
SPANS, SPLITTER = ARCHIVES / "export_1_bottlenecks.zip", ARCHIVES / "export_1_pieces.zip"
TEXTS = [
    ' Ada visits Lima, "they" say. Bo 😀 left Oslo.\n\nAda is near Oslo',
    "",
    "-Nobody came here at all",
    "Ada visits Oslo.\r\n# note = Bo visits Lima.",
]
ROWS = [{"id": str(n), "text": text, "label": "news"} for n, text in enumerate(TEXTS)]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def tagger():
    return Tagger.load(SPANS)


@pytest.fixture
def objects(cli):
    def run(*arguments, model=SPANS, format="documents"):
        status, out, err = cli("tag", model, *arguments, "--output-format", format)
        assert (status, err) == (0, "")
        Path("out.json").write_text(out, encoding="utf-8")
        return json.loads(out) if out[0] == "[" else list(map(json.loads, out.splitlines()))

    return run


def save(name, rows, **dialect):
    if name.endswith(".jsonl"):
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif name.endswith(".parquet"):
        parquet = pytest.importorskip("pyarrow.parquet")
        parquet.write_table(sys.modules["pyarrow"].Table.from_pylist(rows), name)
    elif name.endswith(".xlsx"):
        book = pytest.importorskip("openpyxl").Workbook()
        for cells in [rows[0], *(row.values() for row in rows)]:
            book.active.append(list(cells))
        book.save(name)
    else:
        with open(name, "w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, **dialect).writerows([rows[0], *(row.values() for row in rows)])
    return name


def spans_by_python(tagger, text):
    spans = (span for sentence in tagger.tag_text(text) for span in sentence.spans)
    return [
        {"start": s.start_char, "end": s.end_char, "text": s.text, "label": s.label}
        | {"probability": pytest.approx(s.probability, abs=1e-5)}
        for s in spans
    ]


def read_back(**settings):
    sentences = list(read_sentences("out.json", **settings))
    return [(w, t) for each in sentences for w, t in zip(each.words, each.tags)]


def words_and_tags(tagger, texts):
    sentences = (sentence for own in tagger.tag_texts(texts) for sentence in own)
    return [pair for each in sentences for pair in zip(each.tokens, each.tags)]


@pytest.mark.parametrize(
    "name, dialect",
    [
        ("a.csv", {}),
        ("a.csv", {"delimiter": ";", "quoting": csv.QUOTE_ALL}),
        ("a.tsv", {"delimiter": "\t"}),
        ("a.jsonl", {}),
        ("a.parquet", {}),
        ("a.xlsx", {}),
    ],
)
def test_each_row_keeps_its_fields_and_gains_pythons_spans(objects, tagger, name, dialect):
    rows = ROWS[:3] if name == "a.xlsx" else ROWS  # XML does not keep a CR.
    found = objects(save(name, rows, **dialect))
    assert found == [row | {"entities": spans_by_python(tagger, row["text"])} for row in rows]
    assert len(found[0]["entities"]) > 2


@pytest.mark.parametrize("format", ["documents", "jsonl", "doccano", "label-studio"])
def test_a_text_is_one_object_that_reads_back(objects, tagger, format):
    rows = [row for row in ROWS if row["text"]]
    assert len(objects(save("a.csv", rows), format=format)) == len(rows)
    assert read_back() == words_and_tags(tagger, TEXTS)


def test_a_table_of_texts_needs_no_flag(cli):
    Path("a.csv").write_text('id,text\n7,"Ada visits Oslo, Lima. Bo left."\n8,Nobody came here.\n')
    first, second = map(json.loads, cli("tag", SPANS, "a.csv")[1].splitlines())
    assert first["tokens"] == "Ada visits Oslo , Lima . Bo left .".split()
    assert (first["id"], first["sentence_starts"], second["id"]) == ("7", [0, 6], "8")
    span = first["spans"][0]
    assert first["text"][span["start_char"] : span["end_char"]] == "Ada"
    treebank = cli("tag", SPANS, "a.csv", "--output-format", "conllu")[1]
    assert treebank.count("# sent_id") == 3 and treebank.count("# newdoc id = ") == 2


@pytest.mark.parametrize(
    "name, content, text",
    [
        ("a.csv", "author,body\nAna Ruiz,Ada visits Lima today\n", "Ada visits Lima today"),
        ("a.csv", "text\nAda visits Lima\nBo left\n", "Ada visits Lima"),
        ("a.csv", 'id, text\n1, "Ada, Bo left"\n', "Ada, Bo left"),
        (
            "a.csv",
            "编号,内容\n1,艾达今天上午去了利马的老城区参观。\n",
            "艾达今天上午去了利马的老城区参观。",
        ),
        ("a.tsv", 'id\ttext\n1\t"Go," said Ada\n', '"Go," said Ada'),
    ],
)
def test_the_column_of_texts_is_found(objects, name, content, text):
    Path(name).write_text(content, encoding="utf-8")
    assert objects(name)[0]["text"] == text


@pytest.mark.parametrize(
    "content, message",
    [
        ("title,body\nAda in Lima,She came on foot today\n", "'title', 'body' could hold"),
        ("1,Ada visits Lima today\n2,Bo has left\n", "has no headings"),
        ("Ada visits Lima today\nBo has left\nNobody came here at all\nSo it goes on\n", "no head"),
        ("id,text\n1,Ada visits Lima\n2,Bo left, they say\n", "line 3: this row cannot be read"),
        ('id,text\n1,Ada visits Lima\n2,"Bo has left\n3,Ada came\n', "line 3: this row cannot"),
        ("id,id,text\n1,2,Ada visits Lima\n", "no heading of its own"),
        (f'id,text\n1,a b\n2,b c\n3,"a\n{"x" * 10_001}"\n4,a b\n', "line 4: its text, line 2"),
    ],
    ids=range(7),
)
def test_a_table_in_doubt_is_refused(cli, content, message):
    Path("a.csv").write_text(content)
    status, _, err = cli("tag", SPANS, "a.csv", "-o", "out.jsonl")
    assert status == 1 and message in err and not Path("out.jsonl").exists()


def test_fields_whose_names_are_needed_are_kept(objects):
    row = {"title": "Ada in Lima", "text": "She came on foot.", "entities": {"urls": ["a"]}}
    (found,) = objects(save("a.jsonl", [row | {"tags": ["news"]}]), "--word-column", "title")
    assert (found["text"], found["input_text"]) == (row["title"], row["text"])
    assert (found["input_entities"], found["tags"]) == (row["entities"], ["news"])
    (found,) = objects(save("a.csv", [{"text": "Ada came", "tags": "news"}]), format="jsonl")
    assert (found["input_tags"], len(found["tags"])) == ("news", 2)


@pytest.mark.parametrize("name, format", [("a.csv", "documents"), ("a.jsonl", "jsonl")])
def test_a_document_may_be_longer_than_any_sentence(cli, objects, tagger, name, format):
    text = "Ada visits Lima near Oslo, and Bo thereafter leaves immediately.\n" * 2_200
    assert len(objects(save(name, [{"id": 1, "text": text}]), format=format)) == 1
    expected = words_and_tags(tagger, [text])
    assert read_back() == expected and len(expected) > 25_000
    assert cli("convert", "out.json", "-o", "again.jsonl")[0] == 0
    assert sum(len(each.words) for each in read_sentences("again.jsonl")) == len(expected)


@pytest.mark.parametrize("format", ["documents", "doccano"])
def test_a_folder_of_text_files_may_go_to_one_file(cli, objects, tagger, format):
    Path("in/deep").mkdir(parents=True)
    texts = {"in/a.txt": TEXTS[3], "in/deep/b.txt": TEXTS[0]}
    for name, text in texts.items():
        Path(name).write_bytes(text.encode())
    found = objects("in", format=format)
    assert {each["file"]: each["text"] for each in found} == texts
    assert found[:1] == objects("in/a.txt", format=format)
    before = Path(save("in/own.jsonl", ROWS)).read_text()
    status, _, err = cli("tag", SPANS, "in", "-o", "in/own.jsonl", "--output-format", format)
    assert status == 1 and "is also an input" in err and Path("in/own.jsonl").read_text() == before


def test_files_share_a_batch_and_a_late_fault_spoils_only_its_own(cli, monkeypatch):
    Path("in").mkdir()
    line = '{"tokens": ["Ada", "visits", "Lima"]}\n'
    contents = {"a.jsonl": line, "b.jsonl": line * 300 + "{\n", "c.jsonl": "", "d.txt": "Ada came."}
    for name, content in contents.items():
        Path("in", name).write_text(content)
    batches, tag = [], Tagger.tag_batches

    def counted(self, given, *others):
        return tag(self, (batches.append(1) or each for each in given), *others)

    monkeypatch.setattr(Tagger, "tag_batches", counted)
    status, _, err = cli("tag", SPANS, "in", "-o", "out")
    assert status == 1 and "1 of the 4 files failed" in err and len(batches) == 1
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.jsonl", "c.jsonl", "d.conllu"]
    assert Path("out/a.jsonl").read_text() == cli("tag", SPANS, "in/a.jsonl")[1]
    assert Path("out/d.conllu").read_text() == cli("tag", SPANS, "in/d.txt")[1]


def test_a_splitter_cuts_each_text_as_if_it_were_alone(objects):
    texts = ["The owl hunts. It sleeps", "and the cat doesn't.", "", "\n\nBirds sing!"] * 3
    found = objects(save("a.jsonl", [{"text": t} for t in texts]), model=SPLITTER, format="jsonl")
    alone = map(Tagger.load(SPLITTER).tag_text, texts)
    expected = [[list(pair) for each in own for pair in each.offsets] for own in alone]
    assert [each["offsets"] for each in found] == expected


def test_each_column_of_entities_reads_back():
    spans = {"chunk": [("NP", 0, 2, 0.5)], "ner": [("PER", 1, 2, 0.25)]}
    line = as_document(Sentence(["Old", "Ada"], [None, None]), spans)
    found = [(each["column"], each["text"]) for each in json.loads(line)["entities"]]
    assert found == [("chunk", "Old Ada"), ("ner", "Ada")]
    Path("out.json").write_text(line)
    assert read_back() == [("Old", "O"), ("Ada", "B-PER")]
    assert read_back(tag_column="chunk") == [("Old", "B-NP"), ("Ada", "I-NP")]


class Arrivals(io.RawIOBase):
    """A pipe that notes how much had been answered whenever it was asked for more."""

    def __init__(self, pieces, capsys):
        self.pieces, self.capsys, self.answered = iter(pieces), capsys, []

    def readable(self):
        return True

    def readinto(self, buffer):
        self.answered.append(self.capsys.readouterr().out.count("\n"))
        piece = next(self.pieces, "").encode()
        buffer[: len(piece)] = piece
        return len(piece)


ROW = "1\tAda" + "\t_" * 8 + "\n"


@pytest.mark.parametrize(
    "format, pieces",
    [
        ("lines", ["Ada\nBo\nLi", "ma\n"]),
        ("jsonl", ['{"text": "Ada. Bo."}\n{"tokens": ["Bo"]}\n\n', '{"text": ""}\n']),
        ("conllu", [f"{ROW}\n# a = b\n{ROW}\n\n# a = c\n{ROW}", "\n"]),
    ],
)
def test_a_stream_answers_what_has_arrived_as_one_batch(cli, capsys, monkeypatch, format, pieces):
    pipe, calls, tag = Arrivals(pieces, capsys), [], Tagger.tag
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(pipe)))
    monkeypatch.setattr(Tagger, "tag", lambda *given: calls.append(given[1]) or tag(*given))
    cli("tag", SPANS, "-", "--stream", "--format", format, "--output-format", "jsonl")
    assert pipe.answered == [0, 2, 1] and len(list(filter(None, calls))) == 2
