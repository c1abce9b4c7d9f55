"""Analysis of models that were really trained."""

import json
import shutil

import pytest

from at_allennlp.report import collect
from at_allennlp.report.runs import find_runs


@pytest.fixture
def copy_of(tmp_path):
    def copy(run, name):
        without = shutil.ignore_patterns("analysis_cache*", "*_state_e*")
        return shutil.copytree(run, tmp_path / name, ignore=without)

    return copy


def test_the_command_agrees_with_allennlps_scores(cli, sample_run, copy_of, metrics_of, tmp_path):
    assert cli("analyze", copy_of(sample_run, "a"), "-o", tmp_path / "b")[0] == 0
    tables = json.loads((tmp_path / "b/results.json").read_bytes())["tables"]
    metrics = metrics_of(sample_run)
    assert tables["scores"][0]["mean"] == pytest.approx(100 * metrics["test_accuracy"])
    assert tables["sentences"][0]["mean"] == pytest.approx(100 * metrics["test_sentence_accuracy"])
    assert tables["curves"][-1]["train_loss"] == pytest.approx(metrics["training_clean_loss"])
    assert tables["attack"][-1]["mean"] < tables["attack"][0]["mean"] == tables["scores"][0]["mean"]
    noise = {row["noise"]: row["mean"] for row in tables["noise"]}
    assert min(noise.values()) < noise["none"] == tables["scores"][0]["mean"]
    initial, trained = tables["tightness"]
    assert initial["mean"] < trained["mean"]


def test_spans_agree_too_from_the_archive(span_run, copy_of, metrics_of, results_of):
    folder = copy_of(span_run, "a")
    (folder / "best.th").unlink()
    tables = results_of(folder)["tables"]
    assert tables["scores"][0]["mean"] == pytest.approx(100 * metrics_of(span_run)["test_f1"])
    assert {row["tag"] for row in tables["tightness_by_tag"]} == {"LOC", "PER"}


def test_workers_see_what_one_process_sees(sample_run, copy_of, tmp_path, monkeypatch):
    monkeypatch.setattr(collect, "RUNS_PER_WORKER", 1)
    runs = find_runs([copy_of(sample_run, f"copy{number}") for number in range(2)], [])
    alone = collect.observe(runs[0])
    for found in collect.observe_runs(runs, tmp_path / "spare", workers=2).values():
        assert (found["tags"], found["noise"]) == (alone["tags"], alone["noise"])


def test_the_cache_lasts_until_the_model_changes(make_run, monkeypatch, tmp_path):
    folder, calls = make_run(), []
    monkeypatch.setattr(collect, "observe", lambda run, _: calls.append(run) or {"tags": []})

    def observations():
        collect.observe_runs(find_runs([folder], []), tmp_path / "spare", workers=1)
        return len(calls)

    assert observations() == 0
    (folder / "model.tar.gz").write_bytes(b"trained anew")
    assert (observations(), observations()) == (1, 1)
    (folder / "analysis_cache.json.gz").write_bytes(b"\x1f\x8b cut short")
    assert (observations(), observations()) == (2, 2)
    monkeypatch.setattr(collect, "CACHE_VERSION", -1)
    monkeypatch.setattr(collect.os, "access", lambda *_: False)  # A read-only run folder.
    assert (observations(), observations()) == (3, 3)
    assert len(list((tmp_path / "spare").iterdir())) == 1
