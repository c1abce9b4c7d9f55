"""Held-out sentences are new to the model, and a score says how sure it is."""

import json
from pathlib import Path

import numpy
import pytest

from at_allennlp.evaluation.tagger_scores import Scored, estimates
from at_allennlp.formats.tagged_text import Column, TaggedText
from at_allennlp.sentence import Sentence

CONFIG = Path(__file__).parents[2] / "training_configs" / "columns_baseline.jsonnet"


@pytest.fixture
def splits_of(cli, tmp_path):
    def divide(text, **overrides):
        (tmp_path / "corpus.tsv").write_text(text)
        overrides |= {
            "train_data_path": str(tmp_path / "corpus.tsv"),
            "model.subword_vectors": None,
        }
        flags = "-s", tmp_path / "run", "--force", "--dry-run", "-o", json.dumps(overrides)
        status, _, err = cli("train", CONFIG, *flags)
        assert status == 0, err
        return {
            path.stem: [json.loads(line)["tokens"] for line in path.read_text().splitlines()]
            for path in (tmp_path / "run" / "splits").iterdir()
        }

    return divide


def documents(count, length):
    """Each has its number as every first word, and ends with the same greeting."""
    return "".join(
        "-DOCSTART-\tO\n\n"
        + "".join(f"d{document}\tN\ns{n}\tV\n\n" for n in range(length))
        + "Thanks\tN\n!\tP\n\n"
        for document in range(count)
    )


def are_apart(splits, key):
    sides = [set(map(key, sentences)) for sentences in splits.values()]
    return sum(map(len, sides)) == len(set().union(*sides))


def test_copies_stay_on_one_side(splits_of):
    text = "".join(f"w{n}\tN\nis\tV\n\n" for n in range(100))
    splits = splits_of(text + text.upper())
    assert len(splits["validation"]) == 20 and are_apart(splits, lambda words: words[0].lower())


def test_each_of_many_documents_stays_on_one_side_and_in_one_fold(splits_of):
    text, tested = documents(30, 5) * 2, []
    for index in range(3):
        splits = splits_of(text, fold={"index": index, "count": 3})
        assert len(splits) == 3 and are_apart(splits, lambda words: words[0])
        tested += splits["test"]
    assert len(tested) == 360


def test_a_few_long_documents_are_divided(splits_of):
    held_out = splits_of(documents(3, 100))["validation"]
    assert {"d0", "d1", "d2"} <= {words[0] for words in held_out} and len(held_out) < 35


def test_one_sentence_repeated_cannot_be_held_out(splits_of):
    with pytest.raises(AssertionError, match="too few distinct"):
        splits_of("Owls\tN\nhunt\tV\n\n" * 50)


def test_spans_with_no_word_known_to_be_outside_are_refused(splits_of):
    text = "".join(f"Ada{n}\tB-PER\nsails\t_\nhome\t_\n\n" for n in range(20))
    with pytest.raises(AssertionError, match="corpus.tsv, line 1: .* none is O"):
        splits_of(text)
    assert len(splits_of(text + "She\tO\nsails\tO\n")["train"]) == 19


def test_chunks_may_have_a_few_unknown_tags_and_no_outside(splits_of):
    text = "".join(f"Ada{n}\tB-NP\nsails\tB-VP\nhome\t_\n\n" for n in range(20))
    assert len(splits_of(text)["train"]) == 18


def estimate(right, copies=1):
    """`right` says of each span in each sentence whether it was found."""
    gold = [["B-X"] * len(row) for row in right] * copies
    found = [["B-X" if each else "B-Y" for each in row] for row in right] * copies
    sentences = [Sentence([str(n % len(right))], tags) for n, tags in enumerate(gold)]
    scored = Scored([Column(scheme="IOB2")], {"tags": gold}, {"tags": found})
    return estimates(TaggedText(sentences, "IOB2"), scored)[0]


def test_the_interval_holds_the_true_score_although_errors_cluster():
    draw, covered = numpy.random.default_rng(0), 0
    for _ in range(300):
        chances = draw.beta(0.7, 0.3, size=(40, 1))  # 0.7 on average
        result = estimate(draw.random((40, 4)) < chances)
        covered += result.low < 0.7 < result.high
    assert 0.91 < covered / 300 < 0.99


def test_a_perfect_score_is_not_certain_and_copies_add_nothing():
    once, twice = (estimate([[True]] * 20, copies) for copies in (1, 2))
    assert str(once) == "F1 100.00  (95% interval 83.9 to 100.0; 20 spans)"
    assert twice.low == pytest.approx(once.low)
