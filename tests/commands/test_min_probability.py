"""`--min-probability`. tests/decoding/test_likely_spans.py checks the spans themselves."""

import json
import pickle
import random
from pathlib import Path

import pytest

from at_allennlp import Tagger

WORDS = "Cape Verde Rio de Jo March near Ada Nuuk Ida".split()
PLAIN = Path(__file__).parents[2] / "fixtures" / "archives" / "export_1.zip"


@pytest.fixture
def gold(span_run, tmp_path):
    """Sentences that leave the model in doubt, with its best path as their tags."""
    draw, path = random.Random(0), tmp_path / "gold.jsonl"
    results = Tagger.load(span_run).tag([draw.choices(WORDS, k=5) for _ in range(60)])
    path.write_text("\n".join(json.dumps({"tokens": r.tokens, "tags": r.tags}) for r in results))
    return path


@pytest.mark.parametrize("name", ["tagger.zip", "model.tar.gz"])
def test_every_door_makes_the_same_trade(name, cli, span_run, gold, tmp_path):
    model, scores = span_run / name, tmp_path / "scores.json"
    out = cli("evaluate", model, gold, "--min-probability", 0.85, "--output-file", scores)[1]
    table = out.partition("Least probability")[2].strip().splitlines()[1:]
    rows = {float(row[0]): row[1:] for row in map(str.split, table)}
    tagger = Tagger.load(model)
    assert tagger.with_min_probability(0.85).evaluate(gold) == json.loads(scores.read_text())
    assert int(rows[0.05][0]) > int(rows[0.5][0]) > int(rows[0.85][0])
    for least in (0.05, 0.5, 0.85):
        sent = pickle.loads(pickle.dumps(tagger.with_min_probability(least)))
        own = sent.evaluate(gold)
        assert rows[least][1:] == [f"{100 * own[key]:.2f}" for key in ("precision", "recall", "f1")]
        tagged = cli("tag", model, gold, "--min-probability", least)[1].splitlines()
        chances = [span["probability"] for line in tagged for span in json.loads(line)["spans"]]
        assert len(chances) == int(rows[least][0]) and min(chances) >= least
    assert tagger.evaluate(gold)["f1"] > 0.95  # The tagger that was copied has not changed.


@pytest.mark.parametrize("least", ["0", "80", "nan"])
def test_what_is_no_probability_is_refused(least, cli, span_run, gold):
    for command in ("tag", "evaluate"):
        status, _, err = cli(command, span_run, gold, "--min-probability", least)
        assert status == 1 and "Give 0.001 to 1" in err


def test_a_model_without_spans_is_refused(cli, gold):
    status, _, err = cli("tag", PLAIN, gold, "--min-probability", 0.5)
    assert status == 1 and "this model has none" in err
