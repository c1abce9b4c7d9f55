"""Run folders written by hand, with the predictions already in their caches."""

import gzip
import itertools
import json

import pytest

from at_allennlp import report
from at_allennlp.evaluation.scoring import reliability, score_counts
from at_allennlp.report import collect, plots, probes
from at_allennlp.report.runs import find_runs


def write_split(folder, split, words, tags):
    lines = [json.dumps({"tokens": w, "tags": t}) + "\n" for w, t in zip(words, tags, strict=True)]
    (folder / "splits" / f"{split}.jsonl").write_text("".join(lines))


@pytest.fixture
def make_run(tmp_path):
    """Sentences are strings: of words with spaces between them, and likewise of tags."""
    numbers = itertools.count()

    def make(
        predicted=("N V", "N V"),
        gold=("N V", "N V"),
        words=None,
        *,
        adversary=None,
        seed=1,
        split="test",
        train="dogs bark",
        config=None,
        study=None,
        dev=0.5,
        epochs=((2.0, 3.0),),
        last_epoch=1,
        clusters=None,
        **data,
    ):
        folder = tmp_path / "runs" / f"run{next(numbers):02}"
        (folder / "splits").mkdir(parents=True)
        tags = [sentence.split() for sentence in predicted]
        gold = [[None if tag == "_" else tag for tag in sentence.split()] for sentence in gold]
        words = [s.split() for s in words] if words else [["word"] * len(s) for s in gold]
        write_split(folder, "train", [train.split()], [["N"] * len(train.split())])
        for name in {"validation", split}:
            write_split(folder, name, words, gold)
        callbacks = [] if adversary is None else [{"type": "adversarial", **adversary}]
        defaults = {"name": "toy", "language": None, "release": None, "scheme": None, "fold": None}
        sources = {"train": [{"path": "toy.tsv", "sha256": "0"}], "validation": [], "test": []}
        files = {
            "config": {
                "dataset_reader": {},
                "trainer": {"callbacks": callbacks},
                "random_seed": seed,
                **(config or {}),
            },
            "data": {**defaults, "train_share": 1.0, "files": sources, **data},
            "metrics": {"best_epoch": 0, "epoch": last_epoch, "best_validation_accuracy": dev},
        }
        for epoch, (train_loss, dev_loss) in enumerate(epochs):
            files[f"metrics_epoch_{epoch}"] = {
                "training_loss": train_loss,
                "training_adversarial_loss": 99,
                "validation_loss": dev_loss,
                "validation_accuracy": dev,
            }
        if study:
            files["study_run"] = {"dataset": "toy", "baseline": "plain", "seed": seed, **study}
        for name, content in files.items():
            (folder / f"{name}.json").write_text(json.dumps(content))
        (folder / "model.tar.gz").write_bytes(b"not a model")
        counts = score_counts(gold, tags, spans=bool(data.get("scheme"))).tolist()
        ruined = [[0, total] for _, total in counts]
        observation = {
            "key": collect.cache_key(find_runs([folder], [])[0]),
            "tags": tags,
            "reliability": reliability(gold, tags, [[0.9] * len(t) for t in tags]).tolist(),
            "attack": [counts] * len(probes.ATTACK_SIZES) + [ruined],
            "noise": {"none": counts, "typos": ruined},
            "changed": {"none": 0, "typos": 0.25},
            "clusters": clusters,
        }
        cache = gzip.compress(json.dumps(observation).encode())
        (folder / "analysis_cache.json.gz").write_bytes(cache)
        return folder

    return make


@pytest.fixture
def results_of(tmp_path, monkeypatch):
    """What `analyze` would write for these runs (or all that were made), without the drawing."""

    def results(*runs, **options):
        with monkeypatch.context() as patch:
            patch.setattr(plots, "draw", lambda *_: None)
            report.analyze(runs or [tmp_path / "runs"], tmp_path / "report", **options)
        return json.loads((tmp_path / "report" / "results.json").read_bytes())

    return results


@pytest.fixture
def pick():
    return lambda rows, *keys: [tuple(row[key] for key in keys) for row in rows]
