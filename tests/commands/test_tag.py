import io
import json
import os
import stat
import subprocess
import sys
import tracemalloc
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import conllu
import pytest
from allennlp.commands import parse_args

import at_allennlp.plugin  # noqa: F401
from at_allennlp.commands.file_tagging import check_spans, for_model, tag_file
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.decoding.results import TaggedSentence
from at_allennlp.errors import InputError
from at_allennlp.formats.options import ReadOptions, TagUse
from at_allennlp.formats.reading import read_sentences
from at_allennlp.tagger import Tagger

CASES = Path(__file__).resolve().parents[2] / "fixtures" / "cases"


class LengthTagger:
    """Tags a word with its length, so that a test can tell where each tag went."""

    language, columns, has_spans = "xx", ["tags"], False

    def __init__(self, labels=("NOUN",), **settings):
        self.network = SimpleNamespace(
            labels=labels,
            read_options=ReadOptions(**settings),
            record=ModelRecord(),
            splitter=None,
            has_seen=lambda word: False,
            reads_neighbours=False,
            is_exported=False,
        )
        self.asked_for_confidences = set()

    def tag_batches(self, batches, n_best, confidences):
        return (self.tag(batch, n_best, confidences) for batch in batches)

    def tag(self, sentences, n_best, confidences):
        self.asked_for_confidences.add(confidences)
        return [TaggedSentence(words, [f"L{len(word)}" for word in words]) for words in sentences]


@pytest.fixture
def tagged(tmp_path):
    def run(name, content, tagger=None, encoding="utf-8", output_format=None, n_best=0, **flags):
        (tmp_path / name).write_bytes(content.encode(encoding))
        output = tmp_path / "out"
        tagger = tagger or LengthTagger()
        options = for_model(
            ReadOptions(encoding=encoding, tag_use=TagUse.UNWANTED, **flags), tagger
        )
        check_spans(tagger, output_format)
        tag_file(tagger, tmp_path / name, output, options, output_format, n_best)
        return output.read_bytes().decode(encoding)

    return run


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["at-allennlp", "tag", *map(str, arguments)])
        _, args = parse_args()
        capsys.readouterr()
        args.func(args)
        return capsys.readouterr().out

    return run


CONLLU = (
    "\ufeff# c\r\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\r\n1\tde\tde\t{}\t{}\t_\t_\t_\t_\t_\r\n"
    "1.1\te\t_\tX\tx\t_\t_\t_\t_\t_\r\n\r\n\r\n# end"
)


@pytest.mark.parametrize(
    "tagger, options, expected",
    [
        (LengthTagger(["NN"], tag_column="upos"), {}, ("L2", "P")),
        (LengthTagger(tag_column="xpos"), {}, ("ADP", "L2")),
        (LengthTagger(["NOUN", "VERB"], tag_column=2), {}, ("L2", "P")),
        (LengthTagger(["NN", "SYM", "DT"]), {}, ("ADP", "L2")),
        (LengthTagger(["O", "B-LOC"]), {}, ("ADP", "L2")),
        (LengthTagger(tag_column="upos"), {"tag_column": "xpos"}, ("ADP", "L2")),
    ],
)
def test_conllu_changes_only_in_the_models_column(tagged, tagger, options, expected):
    assert tagged("a.conllu", CONLLU.format("ADP", "P"), tagger, **options) == CONLLU.format(
        *expected
    )
    assert tagger.asked_for_confidences == {False}


@pytest.mark.parametrize(
    "template",
    [
        "\ufeffZoé\tB-PER{0}\tL3{1}\r\n \tO{0}\tL1{1}\r\n\t\r\n# id = 2\r\n#\t_{0}\tL1{1}",
        "-DOCSTART- -X- O\n\nOslo  NNP I-LOC{0} L4{1}\nis VBZ O{0} L2{1}\n\n\n",
        "Owls{0}\tL4{1}\nNew York{0}\tL8{1}\n\nx{0}\tL1{1}\n",
        "\ufeff",
        "",
    ],
)
def test_a_column_file_gains_a_last_column(tagged, template):
    content = "".join(template.format("|", "|").split("|")[::2])
    assert tagged("a.tsv", content) == template.format("", "")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_output_has_the_inputs_encoding(tagged, encoding, monkeypatch):
    monkeypatch.setattr("at_allennlp.runtime.tagger.BATCH_WORDS", 1)
    assert tagged("a.tsv", "Zoé\n\nà\n", encoding=encoding) == "Zoé\tL3\n\nà\tL1\n"


def test_the_models_word_column_is_used_where_it_fits(tagged):
    tagger = LengthTagger(word_column=2, tag_column=3, encoding="cp1252")
    assert tagged("a.iob2", "1\tZoé\tO\t-\n", tagger) == "1\tZoé\tO\t-\tL3\n"
    assert tagged("a.tsv", "Oslo\tB-LOC\n", tagger) == "Oslo\tB-LOC\tL4\n"
    assert tagged("a.tsv", "Oslo\n", tagger) == "Oslo\tL4\n"


def test_raw_text_gives_conllu_with_offsets(tagged):
    first, second = conllu.parse(tagged("a.txt", "Owls\nhunt.  Go"))
    assert first.metadata == {"sent_id": "1", "text": "Owls hunt."}
    assert [(token["form"], token["upos"], token["misc"]) for token in [*first, *second]] == [
        ("Owls", "L4", {"TokenRange": "0:4"}),
        ("hunt", "L4", {"SpaceAfter": "No", "TokenRange": "5:9"}),
        (".", "L1", {"TokenRange": "9:10"}),
        ("Go", "L2", {"TokenRange": "12:14"}),
    ]


def test_json_keeps_other_keys_and_stays_on_one_line(tagged):
    content = '{"id": "\\ud83e", "tokens": ["a\u2028"], "spans": 1}\n{"sentence": " Go"}\n'
    assert list(map(json.loads, tagged("a.jsonl", content).splitlines())) == [
        {"id": "\ud83e", "tokens": ["a\u2028"], "tags": ["L2"]},
        {"sentence": " Go", "tokens": ["Go"], "tags": ["L2"], "offsets": [[1, 3]]},
    ]


@pytest.mark.parametrize(
    "name, content, expected",
    [
        (
            "a.csv",
            'Notes;\r\nWord;Tag\r\n";";O\r\nZoé\r\n;\r\nWord;Tag\r\na;O',
            'Notes;\r\nWord;Tag;predicted_tags\r\n";";O;L1\r\nZoé;;L3\r\n;\r\n'
            "Word;Tag;predicted_tags\r\na;O;L1",
        ),
        ("a.tsv", '"a"\t"O"\n"bc"\t"O"\n', '"a"\t"O"\t"L1"\n"bc"\t"O"\t"L2"\n'),
        (
            "a.conllup",
            "# global.columns = ID UPOS FORM\n1-2\t_\tdu\n1\tX\tde\n",
            "# global.columns = ID UPOS FORM\n1-2\t_\tdu\n1\tL2\tde\n",
        ),
        (
            "a.conllup",
            "# global.columns = ID FORM\r\n1-2\tdu\r\n1\tde\r\n",
            "# global.columns = ID FORM UPOS\r\n1-2\tdu\t_\r\n1\tde\tL2\r\n",
        ),
        ("a.txt", "1/2/NUM cup/NOUN\n", "1/2/L3 cup/L3\n"),
        ("a.tsv", "a bc\tX Y\n", "a\tL1\nbc\tL2\n\n"),
    ],
)
def test_tables_keep_their_form_and_read_back(tagged, tmp_path, name, content, expected):
    assert tagged(name, content) == expected
    (tmp_path / name).write_bytes(expected.encode())
    sentences = list(read_sentences(tmp_path / name))
    assert sentences and all(s.tags == [f"L{len(word)}" for word in s.words] for s in sentences)


def test_plain_tags_make_no_character_spans(tagged):
    with pytest.raises(InputError, match="plain tags. Use --output-format jsonl"):
        tagged("a.tsv", "a\n", output_format="doccano")


def test_entities_come_back_as_spans_of_the_inputs_own_text(span_run, tagged):
    tagger, text = Tagger.load(span_run), "the  Cape Verde\nferries"
    content = json.dumps({"id": 7, "text": text, "label": [[0, 3, "OLD"]]})
    written = json.loads(tagged("a.jsonl", content, tagger, output_format="doccano"))
    assert written == {"id": 7, "text": text, "label": [[5, 15, "LOC"]]}
    [task] = json.loads(tagged("a.jsonl", content, tagger, output_format="label-studio"))
    [result] = task["predictions"][0]["result"]
    assert task["data"] == {"id": 7, "text": text} and 0 < result["score"] <= 1
    assert result["value"] == {"start": 5, "end": 15, "text": "Cape Verde", "labels": ["LOC"]}


def test_other_output_formats(tagged, caplog):
    assert tagged("a", "Owls hunt\n\nGo\n", format="lines") == "Owls/L4 hunt/L4\n\nGo/L2\n"
    assert tagged("a.conllu", CONLLU.format("_", "_"), output_format="columns") == "de\tL2\n\n"
    assert not caplog.messages
    assert tagged("a", "a\n\nb\n", format="lines", output_format="columns") == "a\tL1\n\nb\tL1\n\n"
    assert "Empty sentences left out" in caplog.text
    converted = tagged("a.tsv", "a\tX\n", output_format="conllu", tag_column="xpos")
    assert conllu.parse(converted)[0][0]["xpos"] == "L1"


@pytest.mark.parametrize(
    "word, output_format", [("a\\tb", "conllu"), ("a\\nb", "columns"), ("a b", "lines")]
)
def test_a_word_that_the_output_cannot_hold_is_refused(tagged, word, output_format):
    with pytest.raises(InputError, match="line 2: .*--output-format jsonl"):
        tagged("a.jsonl", f'\n{{"tokens": ["{word}"]}}', output_format=output_format)


def test_n_best_needs_json(tagged):
    with pytest.raises(InputError, match="--output-format jsonl"):
        tagged("a.tsv", "a\n", n_best=2)


@pytest.mark.parametrize("old", [None, "old"])
def test_a_failure_leaves_no_half_output(tagged, tmp_path, monkeypatch, old):
    monkeypatch.setattr("at_allennlp.runtime.tagger.BATCH_WORDS", 1)
    if old:
        (tmp_path / "out").write_text(old)
    with pytest.raises(InputError, match="line 5"):
        tagged("a.tsv", "a\tO\n\nb\tO\n\nc\n")
    left = {path.name: path.read_text() for path in tmp_path.iterdir() if path.name != "a.tsv"}
    assert left == ({"out": old} if old else {})


def test_the_input_is_never_overwritten(tmp_path, monkeypatch):
    path = tmp_path / "a.tsv"
    path.write_text("a\n")
    (tmp_path / "soft").symlink_to(path)
    os.link(path, tmp_path / "hard")
    with path.open() as reading, path.open("a") as appending, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", reading)
        patch.setattr(sys, "stdout", appending)
        for output in (path, tmp_path / "soft", tmp_path / "hard", "-"):
            for source in (path, "-"):
                with pytest.raises(InputError, match="also an input"):
                    tag_file(LengthTagger(), source, output)
    assert path.read_text() == "a\n"


def test_links_permissions_and_pipes_survive(tagged, tmp_path):
    real = tmp_path / "real"
    real.touch(0o600)
    (tmp_path / "out").symlink_to(real)
    tagged("a.tsv", "a\n")
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("a\tL1\n", 0o600)

    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        tag_file(LengthTagger(), tmp_path / "a.tsv", tmp_path / "pipe")
        assert pipe.read() == "a\tL1\n"


@pytest.mark.parametrize("output, cause", [(".", "is a folder"), ("no/out", "does not exist")])
def test_an_impossible_output_is_refused(tmp_path, output, cause):
    with pytest.raises(InputError, match=cause):
        tag_file(LengthTagger(), CASES / "crlf.tsv", tmp_path / output)


@pytest.mark.parametrize(
    "format, piece",
    [
        ("conllu", "1\towls\t_\t_\t_\t_\t_\t_\t_\t_\n\n"),
        ("columns", "uncharacteristically\n" * 9 + "\n"),
        ("columns", " " * 30 + "\n"),
        ("jsonl", '{"tokens": ["uncharacteristically"]}\n'),
        ("jsonl", '{\n"tokens": ["uncharacteristically"]},\n'),
        ("csv", "uncharacteristically,O\n" * 9 + ",\n"),
        ("lines", "uncharacteristically " * 9 + "\n"),
        ("text", "uncharacteristically "),
    ],
)
def test_standard_input_streams_in_bounded_memory(monkeypatch, tmp_path, format, piece):
    monkeypatch.setattr("at_allennlp.runtime.tagger.BATCH_WORDS", 100)
    monkeypatch.setattr("at_allennlp.formats.source._BLOCK_CHARACTERS", 4096)
    monkeypatch.setattr("at_allennlp.formats.text._BLOCK", 4096)

    first = "owls\n" * piece.isspace()

    def peak(characters):
        content = (first + piece * (characters // len(piece))).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        tracemalloc.start()
        try:
            tag_file(
                LengthTagger(), "-", tmp_path / "out", ReadOptions(format, tag_use=TagUse.UNWANTED)
            )
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    tag_file(LengthTagger(), CASES / "empty_sentences.jsonl", tmp_path / "out")  # Loads spaCy.
    # The shorter input must fill all the batches that are read ahead.
    limit = peak(100_000) + 100_000
    # One of the interpreter's own tables may grow during a try, where a leak would show in both.
    assert any(peak(200_000) < limit for _ in range(2))


def test_progress_shows_on_a_terminal_only(tagged, monkeypatch, capsys):
    tagged("a.tsv", "a\n")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    tagged("a.tsv", "a\n")
    assert "Tagging: 1.00 words" in capsys.readouterr().err


def test_every_case_with_a_trained_model(sample_run, tmp_path):
    tagger = Tagger.load(sample_run)
    cases = [path for path in CASES.iterdir() if path.suffix not in ("", ".md", ".vec")]
    assert len(cases) == 16
    for case in cases:
        words = [sentence.words for sentence in read_sentences(case, tagged=False)]
        tag_file(tagger, case, tmp_path / case.name)
        written = list(read_sentences(tmp_path / case.name, tagged=False))
        assert [sentence.words for sentence in written] == words
        assert [sentence.tags for sentence in written] == [r.tags for r in tagger.tag(words)]


def test_decomposed_accents_get_the_same_tags_and_keep_their_spelling(sample_run, tagged):
    tagger = Tagger.load(sample_run)
    text = "L'été a été long à Orléans. Il a mangé."
    composed, decomposed = (
        tagged("a.txt", unicodedata.normalize(form, text), tagger, output_format="columns")
        for form in ("NFC", "NFD")
    )
    assert decomposed == unicodedata.normalize("NFD", composed) != composed


def test_the_command_gives_spans_confidences_and_n_best(span_run, command):
    model, case = span_run / "model.tar.gz", CASES / "scheme_bioes.tsv"
    record = json.loads(command(model, case, "--output-format", "jsonl", "--n-best", 3))
    [expected] = Tagger.load(model).tag([record["tokens"]], n_best=3)
    assert record == expected.to_json()
    assert list(record) == ["tokens", "tags", "confidences", "spans", "n_best"]
    with pytest.raises(InputError, match="also an input"):
        command(span_run, case, "-o", model)
    with pytest.raises(InputError, match="absent.tsv"):
        command("absent.tar.gz", "absent.tsv")


def test_a_closed_pipe_ends_the_program_quietly(sample_run, tmp_path):
    path = tmp_path / "a.tsv"
    path.write_text("Le\nchat\ndort\n\n" * 10_000)
    program = [sys.executable, "-c", "from at_allennlp.commands.main import main; main()"]
    with (
        path.open() as stdin,
        subprocess.Popen(
            [*program, "tag", sample_run, "-"],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as process,
    ):
        first = process.stdout.readline()
        process.stdout.close()
        errors = process.stderr.read()
    assert (first[:3], errors, process.returncode) == (b"Le\t", b"", 141)
