import json
import re
from pathlib import Path

import pytest

from at_allennlp import Tagger
from at_allennlp.formats.reading import read_sentences


def table_of(output, heading):
    """The rows of the table with that first heading, by their first cell."""
    (table,) = (part for part in output.split("\n\n") if part.startswith(f"{heading}  "))
    rows = [re.split(r"  +", line) for line in table.splitlines()[1:]]
    return {row[0]: row[1:] for row in rows}


def test_the_scores_are_those_of_training_and_the_file_keeps_its_keys(
    cli, sample_run, sample_paths, metrics_of, tmp_path
):
    path, output = sample_paths["test_data_path"], tmp_path / "scores.json"
    status, out, err = cli("evaluate", sample_run / "model.tar.gz", path, "--output-file", output)
    assert (status, err) == (0, "")
    expected = {k[5:]: v for k, v in metrics_of(sample_run).items() if k.startswith("test_")}
    assert json.loads(output.read_text()) == pytest.approx(expected)
    assert expected.keys() == {"accuracy", "sentence_accuracy", "loss"}

    gold = list(read_sentences(path))
    seen = {word for s in read_sentences(sample_paths["train_data_path"]) for word in s.words}
    results = Tagger.load(sample_run).tag([sentence.words for sentence in gold])
    words = [word for s, r in zip(gold, results) for word in zip(s.words, s.tags, r.tags)]
    unseen = [tag == guess for word, tag, guess in words if word not in seen]
    assert table_of(out, "Score (%)") == {
        "UPOS": [f"{100 * expected['accuracy']:.2f}", f"{100 * sum(unseen) / len(unseen):.2f}"]
    }
    nouns = [guess == "NOUN" for _, tag, guess in words if tag == "NOUN"]
    count, _, recall, _ = table_of(out, "Label")["NOUN"]
    assert (count, recall) == (str(len(nouns)), f"{100 * sum(nouns) / len(nouns):.2f}")
    assert "Confused with" in out


@pytest.mark.parametrize("name", ["gold.tsv", "gold.txt", "gold.jsonl", "a,b.conll"])
def test_the_same_sentences_score_the_same_in_any_format(
    cli, sample_run, sample_paths, tmp_path, name
):
    original = Path(sample_paths["test_data_path"])
    sentences = list(read_sentences(original))
    if name.endswith("jsonl"):
        text = "".join(json.dumps({"tokens": s.words, "tags": s.tags}) + "\n" for s in sentences)
    elif name.endswith("conll"):
        text = original.read_text()
    else:
        text = "\n".join("".join(map("{}\t{}\n".format, s.words, s.tags)) for s in sentences)
    (tmp_path / name).write_text(text)
    outputs = [cli("evaluate", sample_run, path)[1] for path in (original, tmp_path / name)]
    assert table_of(outputs[0], "Score (%)") == table_of(outputs[1], "Score (%)")


def test_every_column_is_scored(cli, full_run, treebank, metrics_of):
    _, out, _ = cli("evaluate", full_run, treebank["test_data_path"])
    metrics, names = metrics_of(full_run), ["UPOS", "XPOS", "UFeats", "AllTags", "Lemmas"]
    scores = {name: row[0] for name, row in table_of(out, "Score (%)").items()}
    assert scores == {name: f"{100 * metrics[f'test_{name}']:.2f}" for name in names}
    assert table_of(out, "Label (feats)")["Case=Nom"][0] == "20"


@pytest.mark.parametrize(
    "name, content, flags, scores",
    [
        ("a.tsv", "The\tDET\nbapoken\tVERB\n", [], {"UPOS": "50.00"}),
        (
            "a.jsonl",
            '{"tokens": ["The"], "tags": ["X"], "lemma": ["the"]}',
            [],
            {"UPOS": "0.00", "Lemmas": "100.00"},
        ),
        (
            "a.tsv",
            "The\tthe\n",
            ["-o", '{"dataset_reader.columns": {lemma: 2}}'],
            {"Lemmas": "100.00"},
        ),
    ],
)
def test_a_file_with_fewer_columns_scores_those(
    cli, full_run, tmp_path, name, content, flags, scores
):
    (tmp_path / name).write_text(content)
    table = table_of(cli("evaluate", full_run, tmp_path / name, *flags)[1], "Score (%)")
    assert {key: row[0] for key, row in table.items()} == scores


def test_the_predictions_can_be_written(cli, full_run, treebank, tmp_path):
    flag = "--predictions-output-file", tmp_path / "out.jsonl"
    assert cli("evaluate", full_run, treebank["test_data_path"], *flag)[0] == 0
    batch = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert batch["columns"][0]["upos"] == batch["tags"][0] == "DET NOUN VERB PROPN PUNCT".split()


def test_a_misspelt_override_is_not_ignored(cli, full_run, treebank):
    override = '{"validation_data_loader.batchsize": 1}'
    status, _, err = cli("evaluate", full_run, treebank["test_data_path"], "-o", override)
    assert status == 1 and "validation_data_loader.batch_size" in err


def test_spans_in_other_columns_and_another_scheme(cli, span_run, tmp_path):
    rows = ["1 Oslo S-LOC x", "2 and O x", "3 Cape B-LOC x", "4 Verde E-LOC x", "5 the S-PER x"]
    (tmp_path / "gold.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    flags = "--word-column", 2, "--tag-column", 3
    scores = table_of(cli("evaluate", span_run, tmp_path / "gold.tsv", *flags)[1], "Score (%)")
    assert scores == {"F1": ["80.00"], "precision": ["100.00"], "recall": ["66.67"]}


@pytest.mark.parametrize(
    "content, message",
    [
        ("Oslo\tO\n\nthe\tO\nAda\tPER\n", "line 4: the label 'PER' does not fit"),
        ("the\t_\nAda\t_\n", "nothing to score"),
    ],
)
def test_a_file_that_cannot_be_scored_gets_no_score(cli, span_run, tmp_path, content, message):
    (tmp_path / "gold.tsv").write_text(content)
    status, out, err = cli("evaluate", span_run, tmp_path / "gold.tsv")
    assert (status, out) == (1, "") and message in err


def test_predict_writes_every_column(cli, full_run, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"sentence": "The bapoken gedutikt Mulak."}\n')
    files = tmp_path / "in.jsonl", "--output-file", tmp_path / "out.jsonl"
    assert cli("predict", full_run / "model.tar.gz", *files, "--silent") == (0, "", "")
    columns = json.loads((tmp_path / "out.jsonl").read_text())["columns"]
    assert columns["lemma"]["tags"] == ["the", "bapok", "dutike", "Mulak", "."]
