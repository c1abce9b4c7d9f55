"""What earlier releases offered is still there."""

import ast
from collections import Counter
from pathlib import Path

import torch

ROOT = Path(__file__).parents[1]


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text()) for path in (ROOT / "at_allennlp").rglob("*.py"))
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert len(names) > 50 and [name for name, count in names.items() if count > 1] == []


def test_a_run_that_format_1_left_unfinished_resumes(train, span_file, tmp_path, metrics_of):
    settings = {"train_data_path": str(span_file), "trainer.num_epochs": 2}
    run = train("columns_at", {**settings, "trainer.checkpointer.keep_most_recent_by_count": 2})
    expected = dict(torch.load(run / "best.th"))

    def as_format_1(value):
        if not isinstance(value, dict):
            return value
        return {
            key.removeprefix("heads.tags.") if isinstance(key, str) else key: as_format_1(item)
            for key, item in value.items()
        }

    for path in [*run.glob("*_e2_*"), run / "metrics.json", run / "model.tar.gz"]:
        path.unlink()
    for path in run.glob("*_e1_*"):
        torch.save(as_format_1(torch.load(path)), path)
    assert "projection.weight" in torch.load(run / "model_state_e1_b0.th")
    (run / "at_allennlp.json").write_text('{"format_version": 1}')
    (run / "vocabulary" / "scheme_labels.txt").write_text("IOB2\n")

    train(
        "columns_at", {**settings, "trainer.checkpointer.keep_most_recent_by_count": 2}, run, True
    )
    torch.testing.assert_close(dict(torch.load(run / "best.th")), expected)
    assert metrics_of(run, "at_allennlp.json")["format_version"] == 2


def test_allennlps_default_training_loop_still_gives_a_span_tagger(span_file, tmp_path):
    from allennlp.commands.train import train_model
    from allennlp.common import Params

    from at_allennlp import Tagger, plugin  # noqa: F401

    config = {
        "dataset_reader": {"type": "column_tags"},
        "train_data_path": str(span_file),
        "model": {
            "type": "sequence_tagger",
            "word_embedding": {"type": "word_table", "embedding_dim": 16},
        },
        "data_loader": {"batch_size": 16},
        "trainer": {"num_epochs": 6, "optimizer": {"type": "adam", "lr": 0.05}, "cuda_device": -1},
    }
    config["trainer"]["run_confidence_checks"] = False
    train_model(Params(config), tmp_path)
    (result,) = Tagger.load(tmp_path).tag([["the", "Cape", "Verde"]])
    assert result.tags == ["O", "B-LOC", "I-LOC"]
