"""`at_allennlp.train` and `Tagger.evaluate`."""

import datetime
import json
import logging
import sys

import pytest
from datasets import ClassLabel, Dataset, Features, Sequence, Value

import at_allennlp
from at_allennlp.errors import InputError

SMALL = {"model.subword_vectors": None, "model.encoder.hidden_size": 24, "trainer.num_epochs": 4}
NAMES = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]


@pytest.fixture(scope="module")
def pairs(span_file):
    blocks = span_file.read_text().strip().split("\n\n")
    return [tuple(zip(*map(str.split, block.splitlines()))) for block in blocks]


def data_set(pairs):
    words, tags = zip(*pairs)
    kinds = {"tokens": Sequence(Value("string")), "ner_tags": Sequence(ClassLabel(names=NAMES))}
    numbers = [list(map(NAMES.index, own)) for own in tags]
    return Dataset.from_dict({"tokens": words, "ner_tags": numbers}, Features(kinds))


def test_a_notebook_trains_and_scores(pairs, span_file, tmp_path, monkeypatch, capsys, cli):
    monkeypatch.chdir(tmp_path)
    root = logging.getLogger()
    before = root.handlers[:], root.level, sys.excepthook
    tagger = at_allennlp.train(data_set(pairs[30:]), dev=iter(pairs[:30]), overrides=SMALL)
    assert (root.handlers, root.level, sys.excepthook) == before
    out, err = capsys.readouterr()
    assert "Training on 120 sentences" in err and "Epoch 4/4" in err and "Dev:" in out
    run = tmp_path / "runs" / "columns_at"
    assert set(tagger.labels) == set(NAMES) and (run / "model.tar.gz").is_file()

    assert cli("evaluate", run / "tagger.zip", span_file, "--output-file", "scores.json")[0] == 0
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["f1"] > 0.8
    today = datetime.date.today()
    records = [{"tokens": words, "tags": tags, "added": today} for words, tags in pairs]
    for data in (span_file, pairs, records, data_set(pairs).with_format("numpy")):
        assert tagger.evaluate(data) == scores
    with pytest.raises(InputError, match="is not empty"):
        at_allennlp.train(pairs, folder=run)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"data": [(["a"], ["X"]), (["a", "b"], ["X"])]}, "^data, item 2: .* each of the 2 tokens"),
        ({"dev": {"train": []}}, "^dev, item 1: .* one split"),
        ({"overrides": {"trainer.num_epoch": 1}}, "num_epochs"),
        ({"config": "column_at"}, "column_at"),
    ],
)
@pytest.mark.usefixtures("cli")  # It saves importing all of allennlp-models.
def test_bad_arguments_are_named(arguments, message, pairs, tmp_path):
    with pytest.raises(InputError, match=message):
        at_allennlp.train(**{"data": pairs, "folder": tmp_path, **arguments})
