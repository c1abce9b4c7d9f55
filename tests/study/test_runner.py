"""Real trainings of a tiny tagger on the sample corpus."""

import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import time
from pathlib import Path

import pytest
import torch

import at_allennlp.plugin  # noqa: F401
from at_allennlp import Tagger
from at_allennlp.files import read_json
from at_allennlp.study import grid
from at_allennlp.study.definition import read_study
from at_allennlp.study.folder import StudyFolder, locked
from at_allennlp.study.worker import is_finished

SAMPLE = Path(__file__).parents[2] / "training_configs" / "studies" / "sample.jsonnet"
TINY = {"seeds": [1], "train_share": 0.2, "trainer.num_epochs": 3, "model.encoder.hidden_size": 16}
TINY["trainer.validation_metric"] = "-loss"  # so that the last epoch is the best
ONE_RUN = {"variants": {"adversarial": {}}, "baseline": "adversarial"}


def study(overrides):
    return read_study(SAMPLE, json.dumps({**TINY, **overrides}))


def jobs(path, overrides):
    return StudyFolder(path).place(grid.expand(study(overrides)))


@pytest.fixture
def run(cli, tmp_path):
    """The command on the sample study, with no report. It gives what it said on stderr."""

    def command(overrides, *flags, status=0):
        settings = ["-s", tmp_path, "-o", json.dumps({**TINY, **overrides}), "--no-report"]
        ended, _, errors = cli("study", SAMPLE, *settings, "--workers", 2, *flags)
        assert ended == status, errors
        return errors

    return command


def written(paths):
    return {path: path.stat().st_mtime_ns for path in paths}


def cut_short(path):
    content = path.read_bytes()
    path.unlink()  # best.th can be a hard link to a checkpoint.
    path.write_bytes(content[: len(content) // 2])


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_study_survives_kill_9(tmp_path, run):
    overrides = {"trainer.num_epochs": 12, "trainer.patience": None}
    first, second = jobs(tmp_path, overrides)
    command = [sys.executable, "-c", "from at_allennlp.commands.main import main; main()", "study"]
    command += [SAMPLE, "-s", tmp_path, "--workers", "1", "-o", json.dumps({**TINY, **overrides})]
    with subprocess.Popen(command, env={**os.environ, "OMP_NUM_THREADS": "1"}) as process:
        third_epoch = second.folder / "metrics_epoch_2.json"
        try:
            wait_until(lambda: third_epoch.exists() or process.poll() is not None)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL

    # Nobody killed the worker. It must let go of the run by itself, not by training to the end.
    with locked(second.lock):
        assert not (second.folder / "metrics.json").exists()
    kept = written([first.folder / "model.tar.gz", second.folder / "metrics_epoch_0.json"])

    assert "1 finished, 1 to train" in run(overrides)
    assert written(kept) == kept
    assert read_json(second.folder / "metrics.json")["epoch"] == 11
    assert not list(tmp_path.rglob("*_state_e*"))
    assert read_json(second.folder / "study_run.json") == {
        "format_version": 1,
        "dataset": "sample",
        "variant": "adversarial",
        "baseline": "baseline",
        "seed": 1,
        "fold": None,
        "sweep": {},
        "selected": True,
    }


def test_a_failed_run_is_reported_and_stops_no_other(tmp_path, run):
    overrides = {"variants.a_typo": {"overrides": {"trainer.callbacks.0.embeddings": ["wrods"]}}}
    progress, _, summary = run(overrides, status=1).partition("1 runs failed")
    assert "sample a_typo seed=1" in summary and "wrods" in summary
    assert "Only 2 of the 3 runs can be compared" in progress
    finished = [job.run.variant for job in jobs(tmp_path, overrides) if is_finished(job.folder)]
    assert finished == ["baseline", "adversarial"]


def test_cross_validation_tests_each_sentence_once_with_its_copies(tmp_path, cli):
    data = tmp_path / "my words.tsv"
    data.write_text(
        "".join(f"1\tété{n}\tN\tx\n2\tva\tV\tx\n\n" for n in [*range(20)] * 2), "latin-1"
    )
    overrides = json.dumps({**TINY, "model.subword_vectors": None, "trainer.num_epochs": 1})
    flags = "--folds 2 --word-column 2 --tag-column 3 --encoding latin-1 --no-report".split()
    assert cli("study", "--data", data, "-s", tmp_path, "-o", overrides, *flags)[0] == 0

    tested = {"baseline": [], "adversarial": []}
    for folder in sorted(tmp_path.glob("runs/*")):
        lines = (folder / "splits" / "test.jsonl").read_text().splitlines()
        trained_on = (folder / "splits" / "train.jsonl").read_text().splitlines()
        assert set(lines).isdisjoint(trained_on)
        variant = read_json(folder / "study_run.json")["variant"]
        tested[variant] += [json.loads(line)["tokens"][0] for line in lines]
        assert not (folder / "tagger.zip").exists()
    assert tested["baseline"] == tested["adversarial"]
    assert sorted(tested["baseline"]) == sorted(f"été{n}" for n in [*range(20)] * 2)


@pytest.mark.parametrize("shard", ["0/4", "5/4", "2"])
def test_shards_count_from_one(run, shard):
    assert "I from 1 to N" in run({}, "--shard", shard, status=2)


def test_the_last_shard_selects(tmp_path, run):
    overrides = {**ONE_RUN, "sweep.alpha": [0.01, 5]}
    assert "the last shard to end will report" in run(overrides, "--shard", "2/2")
    assert "the last shard" not in run(overrides, "--shard", "1/2")
    folders = [job.folder for job in jobs(tmp_path, overrides)]
    scores = [read_json(each / "metrics.json")["best_validation_accuracy"] for each in folders]
    selected = [read_json(each / "study_run.json")["selected"] for each in folders]
    assert selected == [scores[0] >= scores[1], scores[0] < scores[1]]


def test_a_run_that_another_process_holds_is_left_alone_until_it_is_free(tmp_path, run):
    [job] = jobs(tmp_path, ONE_RUN)
    StudyFolder(tmp_path).create()
    seen = []

    def hold():
        with locked(job.lock):
            seen.append("held")
            wait_until(multiprocessing.active_children)
            time.sleep(0.5)
            seen.append(job.folder.exists())

    threading.Thread(target=hold, daemon=True).start()
    wait_until(lambda: seen)
    run(ONE_RUN)
    assert seen == ["held", False] and is_finished(job.folder)


def test_data_edited_during_a_study_fails_the_run(tmp_path, monkeypatch, run):
    data = Path(shutil.copy(SAMPLE.parents[2] / "fixtures/sample/train.conllu", tmp_path))
    create = StudyFolder.create

    def edit_and_create(folder):
        data.write_bytes(data.read_bytes().replace(b"NOUN", b"VERB"))
        create(folder)

    monkeypatch.setattr(StudyFolder, "create", edit_and_create)
    overrides = {**ONE_RUN, "datasets.sample": {"train": str(data), "folds": 2}}
    assert "train.conllu changed after the study began" in run(overrides, status=1)
    assert not list(tmp_path.rglob("model.tar.gz"))


def test_without_archives_runs_are_analysed_and_can_be_archived_later(tmp_path, run, cli):
    run(ONE_RUN, "--no-archives")
    assert not list(tmp_path.rglob("model.tar.gz"))
    [folder] = tmp_path.glob("runs/*")
    epochs, words = written(folder.glob("metrics_epoch_*")), [["Le", "chat", "dort"]]
    tagged = Tagger.load(folder).tag(words)
    assert cli("analyze", folder, "-o", tmp_path / "report")[0] == 0

    assert "1 finished, 0 to train" in run(ONE_RUN, "--no-archives")
    assert "archived again" in run(ONE_RUN)
    assert written(epochs) == epochs
    assert Tagger.load(folder / "model.tar.gz").tag(words) == tagged


def test_runs_store_a_table_that_they_share_once(tmp_path, run, trained):
    StudyFolder(tmp_path).create()
    for job in jobs(tmp_path, {}):
        shutil.copytree(trained, job.folder)
    first, second = (job.folder / "vectors" / "table" for job in jobs(tmp_path, {}))
    for folder, own in ((first, b"a"), (second, b"b")):
        folder.mkdir(parents=True)
        for name, content in (("same", b"x"), ("again", b"x"), ("own", own)):
            (folder / name).write_bytes(bytes(200_000) + content)

    run({})
    assert (first / "same").samefile(second / "same")
    assert not (first / "same").samefile(first / "again")
    assert (second / "own").read_bytes().endswith(b"b")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run as `allennlp train` leaves it, with its checkpoints."""
    from allennlp.commands.train import train_model
    from allennlp.common import Params

    folder = tmp_path_factory.mktemp("trained")
    config = grid.expand(study(ONE_RUN))[0].config
    train_model(Params(config), folder)
    assert read_json(folder / "metrics.json")["best_epoch"] == 2
    return folder


def unfinish(folder):
    for name in ("metrics.json", "model.tar.gz"):
        (folder / name).unlink()


def archive_cut_short(folder):
    cut_short(folder / "model.tar.gz")


def archived_when_interrupted(folder):
    (folder / "metrics.json").unlink()


def checkpoint_cut_short(folder):
    unfinish(folder)
    (folder / "training_state_e4_b0.th").write_bytes(b"PK")
    shutil.copy(folder / "model_state_e3_b0.th", folder / "model_state_e4_b0.th")


def best_weights_cut_short(folder):
    unfinish(folder)
    cut_short(folder / "best.th")


def no_checkpoint_yet(folder):
    for path in [*folder.glob("*.th"), *folder.glob("metrics*"), folder / "model.tar.gz"]:
        path.unlink()
    cut_short(folder / "config.json")


@pytest.mark.parametrize(
    "damage, epochs_kept",
    [
        (archive_cut_short, 3),
        (archived_when_interrupted, 3),
        (checkpoint_cut_short, 3),
        (best_weights_cut_short, 3),
        (no_checkpoint_yet, 0),
    ],
)
def test_a_run_recovers_wherever_it_was_killed(tmp_path, run, trained, damage, epochs_kept):
    [job] = jobs(tmp_path, ONE_RUN)
    StudyFolder(tmp_path).create()
    shutil.copytree(trained, job.folder)
    assert is_finished(job.folder)
    damage(job.folder)
    assert not is_finished(job.folder)
    before = written(job.folder.glob("metrics_epoch_*"))

    run(ONE_RUN)
    assert len(before.items() & written(before).items()) == epochs_kept
    assert "test_accuracy" in read_json(job.folder / "metrics.json")
    with tarfile.open(job.folder / "model.tar.gz") as archive:
        archived = torch.load(archive.extractfile("weights.th"))
    torch.testing.assert_close(archived, torch.load(job.folder / "best.th"))
    if epochs_kept:
        torch.testing.assert_close(archived, torch.load(trained / "best.th"))
