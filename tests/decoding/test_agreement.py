"""UPOS, XPOS and features that fit one another."""

import random
import shutil

import numpy
import pytest

from at_allennlp import Tagger
from at_allennlp.data.readers import ConlluReader
from at_allennlp.decoding.agreement import AGREEING, Agreement
from at_allennlp.decoding.decoder import best_labels
from at_allennlp.decoding.labels import LabelSet
from at_allennlp.words.packing import Packing

LABELS = {"upos": LabelSet(["NOUN", "VERB"]), "xpos": LabelSet(["N", "V"])}


@pytest.mark.parametrize(
    "upos, xpos, expected",
    [
        ([0.6, 0.4], [0.1, 0.9], [("VERB", 0.4), ("V", 0.9)]),
        ([0.9, 0.1], [0.4, 0.6], [("NOUN", 0.9), ("N", 0.4)]),
        ([0.9999, 0.0001], [0.0001, 0.9999], [("NOUN", 0.9999), ("V", 0.9999)]),
    ],
)
def test_the_surer_head_wins_unless_both_are_sure(upos, xpos, expected):
    packing, plain = Packing([1, 2]), [0.8, 0.2]
    scores = {"upos": numpy.log([plain, plain, upos]), "xpos": numpy.log([plain, plain, xpos])}
    results = {name: best_labels(scores[name], packing, LABELS[name], True) for name in LABELS}
    entries = [["NOUN", "N", None, 9], ["VERB", "V", None, 1], ["NOUN", None, None, 5]]
    agreement = Agreement(entries, LABELS)
    agreement.mend(results, packing, lambda name, words, _: (scores[name][words], None))
    for (_, second), (tag, share), usual in zip(results.values(), expected, ["NOUN", "N"]):
        assert second.tags == [usual, tag]
        assert second.confidences == pytest.approx([0.8, share])


def test_new_models_keep_to_trainings_combinations(full_run, treebank, tmp_path):
    draw = random.Random(0)
    words = ["The", "bapoken", "gedutikt", "Mulak", ".", "rudoks", "geMulaken", "Thes", "x"]
    texts = [draw.choices(words, k=draw.randint(1, 9)) for _ in range(200)]

    def combinations(path):
        results = Tagger.load(path).tag(texts)
        return [tags for r in results for tags in zip(*(r.columns[n].tags for n in AGREEING))]

    text = ConlluReader(columns=list(AGREEING)).read_text([treebank["train_data_path"]])
    seen = {
        (upos, xpos, "|".join(sorted(features.split("|"))))
        for sentence in text.sentences
        for upos, xpos, features in zip(*sentence.columns.values())
    }
    archive, export = (combinations(full_run / name) for name in ("model.tar.gz", "tagger.zip"))
    assert {*archive, *export} <= seen
    assert numpy.mean([a == b for a, b in zip(archive, export)]) > 0.99

    ignored = shutil.ignore_patterns("tag-combinations", "tagger.zip", "model.tar.gz")
    earlier = combinations(shutil.copytree(full_run, tmp_path / "earlier", ignore=ignored))
    assert set(earlier) - seen
    assert all(old == new for old, new in zip(earlier, archive) if old in seen)
