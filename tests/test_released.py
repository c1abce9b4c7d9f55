"""What users stored with earlier releases still opens. See fixtures/archives/README.md."""

import ast
import json
import tarfile
from collections import Counter
from pathlib import Path

import pytest
import torch

from at_allennlp import Tagger

ROOT = Path(__file__).parents[1]
STORED = ROOT / "fixtures" / "archives"
STUDY = ROOT / "training_configs" / "studies" / "sample.jsonnet"
# How far a confidence may move. Products of integers and of bfloat16 differ between processors.
MODELS = {
    "format_2_pieces.tar.gz": 1e-4,
    "export_1_pieces.zip": 5e-3,
    "export_1_bottlenecks.zip": 5e-3,
    "format_2_context.tar.gz": 1e-2,
}


def assert_holds(found, wanted, tolerance, where=""):
    """`found` may have further keys."""
    if isinstance(wanted, dict):
        for key, value in wanted.items():
            assert_holds(found[key], value, tolerance, f"{where}/{key}")
    elif isinstance(wanted, list):
        assert len(found) == len(wanted), where
        for index, value in enumerate(wanted):
            assert_holds(found[index], value, tolerance, f"{where}/{index}")
    else:
        assert found == pytest.approx(wanted, abs=tolerance), where


def given_by(name):
    return json.loads((STORED / f"{name.partition('.')[0]}.json").read_bytes())


@pytest.fixture(autouse=True)
def encoder(monkeypatch, tmp_path):
    monkeypatch.setenv("AT_ALLENNLP_ENCODER", str(STORED / "encoder"))
    monkeypatch.setattr("allennlp.common.file_utils.CACHE_ROOT", tmp_path / "cache")


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_tags_and_splits_as_it_did(name):
    tagger, given = Tagger.load(STORED / name), given_by(name)
    found = {
        "tag": tagger.tag([sentence["tokens"] for sentence in given["tag"]]),
        "tag_text": tagger.tag_text(given["text"]),
    }
    for method, sentences in found.items():
        assert_holds([each.to_json() for each in sentences], given[method], MODELS[name], method)


@pytest.mark.parametrize("name", MODELS)
def test_the_command_tags_running_text_as_it_did(name, cli, tmp_path):
    given, text, output = given_by(name), tmp_path / "story.txt", tmp_path / "story.jsonl"
    text.write_text(given["text"], encoding="utf-8")
    status, _, errors = cli("tag", STORED / name, text, "-o", output, "--output-format", "jsonl")
    assert status == 0, errors
    wanted = [{key: each[key] for key in ("tokens", "tags")} for each in given["tag_text"]]
    assert_holds(list(map(json.loads, output.read_bytes().splitlines())), wanted, 0)


def test_a_stored_archive_is_exported_with_its_pieces_and_splitter(cli, tmp_path):
    status, _, errors = cli("export", STORED / "format_2_pieces.tar.gz", "-o", tmp_path / "new.zip")
    assert status == 0, errors
    given = given_by("format_2_pieces")
    found = Tagger.load(tmp_path / "new.zip").tag_text(given["text"])
    assert_holds([each.to_json() for each in found], given["tag_text"], 0.05)


@pytest.fixture
def study(tmp_path):
    with tarfile.open(STORED / "study_1.tar.gz") as archive:
        archive.extractall(tmp_path / "study")
    return tmp_path / "study"


def weights_in(study):
    return {path: path.read_bytes() for path in study.glob("runs/*/model.tar.gz")}


def test_a_stored_study_is_finished_and_reports_what_it_did(study, cli):
    results = study / "report" / "results.json"
    wanted, weights = json.loads(results.read_bytes()), weights_in(study)
    results.unlink()
    as_stored = {"base": str(STORED / "study_1_base.json"), "seeds": [1, 2]}
    status, _, errors = cli("study", STUDY, "-s", study, "-o", json.dumps(as_stored))
    assert status == 0 and "4 finished, 0 to train" in errors
    assert len(weights) == 4 and weights_in(study) == weights
    del wanted["cluster_points"]  # An axis of the picture may point either way.
    assert_holds(json.loads(results.read_bytes()), wanted, 0.01)


def test_a_stored_study_resumes_with_its_own_recipe(study, cli, metrics_of):
    """The stored runs have tiny sizes, as if an earlier release had shipped those."""
    [stopped] = study.glob("runs/*seed3*")
    first_epoch, weights = (stopped / "metrics_epoch_0.json").stat(), weights_in(study)
    command = ["study", STUDY, "-s", study]
    assert "6 runs, 4 finished, 1 new, 1 started" in cli(*command, "--dry-run")[1]
    status, _, errors = cli(*command, "--no-report", "--workers", 1)
    assert status == 0 and "keep the recipe" in errors and "resumed" in errors, errors
    assert (stopped / "metrics_epoch_0.json").stat().st_mtime == first_epoch.st_mtime
    assert metrics_of(stopped)["epoch"] == 2 and metrics_of(stopped)["test_accuracy"] > 0.5
    assert weights.items() < weights_in(study).items() and not (study / "superseded").exists()
    models = [metrics_of(run, "config.json")["model"] for run in study.glob("runs/*")]
    assert models == [metrics_of(STORED, "study_1_base.json")["model"]] * 6


@pytest.mark.parametrize("change", [{"model.dropout": 0.1}, {"base": "../sample_at.jsonnet"}])
def test_a_stored_study_is_not_retrained_with_other_settings(study, cli, change):
    files = sorted(study.rglob("*"))
    status, _, errors = cli("study", STUDY, "-s", study, "-o", json.dumps(change))
    assert status == 1 and "at-allennlp analyze" in errors
    assert sorted(study.rglob("*")) == files


def test_a_stored_results_file_is_plotted(study):
    from at_allennlp.report import plots

    results = json.loads((study / "report" / "results.json").read_bytes())
    assert plots.render(plots.draw(results, "curves", "sample"), "png").startswith(b"\x89PNG")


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

    from at_allennlp import plugin  # noqa: F401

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
