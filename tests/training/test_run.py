"""Whole runs of the shipped configs."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from allennlp.common import Params

from at_allennlp import Tagger
from at_allennlp.data.fields import SentenceBatch
from at_allennlp.errors import InputError

CONFIGS = Path(__file__).parents[2] / "training_configs"
OWN_TESTS = ("ud_transformer_at", "ud_crf_tagger_at")
NAMES = sorted(
    str(path.relative_to(CONFIGS).with_suffix(""))
    for path in CONFIGS.rglob("*.jsonnet")
    if "studies" not in path.relative_to(CONFIGS).parts and path.stem not in OWN_TESTS
)


def sentences_of(run, split):
    lines = (run / "splits" / f"{split}.jsonl").read_text().splitlines()
    return [tuple(json.loads(line)["tokens"]) for line in lines]


def weights_of(run):
    return torch.load(run / "best.th")


def allennlp(*arguments):
    program = Path(sys.executable).with_name("allennlp")
    return [str(program), *map(str, arguments), "--include-package", "at_allennlp"]


@pytest.fixture
def numbered(tmp_path):
    path = tmp_path / "numbered.tsv"
    path.write_text("".join(f"w{n}\tN\nis\tV\n\n" for n in range(40)))
    return str(path)


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("context/")])
def test_contextual_configs_keep_the_margin_that_they_were_measured_with(name):
    assert Params.from_file(CONFIGS / f"{name}.jsonnet")["model"]["span_margin"] == 0.75


@pytest.mark.parametrize("name", NAMES)
def test_every_config_trains_on_given_paths(name, train, tmp_path, metrics_of, monkeypatch):
    for variable in ("UD_DIR", "UD_LANG"):
        monkeypatch.delenv(variable, raising=False)
    spans = "conll200" in name
    if "ptb" in name:
        path, text = tmp_path / "a.mrg", "( (S (NNS Owls) (VBP hunt)))\n"
    elif spans or "columns" in name:
        path, text = tmp_path / "a.txt", f"Oslo NNP {'B-LOC' if spans else 'N'}\nfroze VBD O\n\n"
    else:
        rows = ["1\tOwls\t_\tNOUN", "2\thunt\t_\tVERB"]
        path, text = tmp_path / "a.conllu", "".join(row + "\t_" * 6 + "\n" for row in rows) + "\n"
    path.write_text(text * 3)
    paths = {f"{split}_data_path": str(path) for split in ("train", "validation", "test")}
    metrics = metrics_of(train(name, {**paths, "trainer.num_epochs": 1}))
    assert "test_accuracy" in metrics and ("test_f1" in metrics) == spans
    assert ("training_adversarial_loss" in metrics) == (not name.endswith("_baseline"))


def test_the_sample_is_learnt_and_both_losses_are_logged(sample_run, metrics_of):
    assert metrics_of(sample_run)["test_accuracy"] > 0.6
    for epoch in range(2):
        metrics = metrics_of(sample_run, f"metrics_epoch_{epoch}.json")
        assert metrics["training_clean_loss"] == pytest.approx(metrics["training_loss"])
        assert metrics["training_adversarial_loss"] > metrics["training_clean_loss"]
    (source,) = metrics_of(sample_run, "data.json")["files"]["train"]
    assert source["sha256"] == hashlib.sha256(Path(source["path"]).read_bytes()).hexdigest()


def test_a_training_file_alone_holds_dev_out_of_the_vocabulary(train, numbered, metrics_of):
    run = train("ud_fr_at", {"train_data_path": numbered, "dataset_reader": "column_tags"})
    kept, held = sentences_of(run, "train"), sentences_of(run, "validation")
    assert (len(kept), len(held)) == (36, 4) and "test_accuracy" not in metrics_of(run)
    vocabulary = (run / "vocabulary" / "words.txt").read_text().split()
    assert set(vocabulary) == {"@@UNKNOWN@@", "is", *(words[0] for words in kept)}
    assert weights_of(run)["word_lexicon.counts"].sum() == 72


def test_folds_divide_the_file_whatever_the_seed(train, numbered):
    tested = []
    for index in range(3):
        settings = {"fold": {"index": index, "count": 3}, "random_seed": index, "train_share": 0.5}
        run = train("columns_baseline", {"train_data_path": numbered, **settings})
        parts = [sentences_of(run, split) for split in ("train", "validation", "test")]
        assert len(parts[0]) == 12 and len(set().union(*parts)) == sum(map(len, parts))
        tested += parts[2]
    assert len(tested) == len(set(tested)) == 40


def test_span_tags_are_recognised_and_f1_picks_the_epoch(span_run, metrics_of):
    scores = [metrics_of(span_run, f"metrics_epoch_{n}.json")["validation_f1"] for n in range(6)]
    assert metrics_of(span_run)["best_epoch"] == scores.index(max(scores))
    state = torch.load(next(span_run.glob("training_state_*.th")))
    assert state["metric_tracker"]["best_so_far"] == max(scores)
    assert metrics_of(span_run)["test_f1"] > 0.9


def test_unseen_labels_are_misses_and_ill_formed_spans_are_counted(
    train, span_file, tmp_path, metrics_of
):
    (tmp_path / "test.tsv").write_text(
        "Oslo\tB-LOC\nand\tO\nAda\tB-SHIP\nLima\tB-LOC\nthe\tO\nAda\tI-PER\n"
    )
    paths = {"train_data_path": str(span_file), "test_data_path": str(tmp_path / "test.tsv")}
    run = train("columns_baseline", {**paths, "trainer.num_epochs": 8})
    assert metrics_of(run)["test_recall"] == 3 / 4
    log = (run / "out.log").read_text()
    assert "'SHIP' was not seen in training" in log
    assert "test.tsv: 1 spans are not well-formed IOB2" in log


@pytest.mark.parametrize(
    "name, words, scheme",
    [
        ("multiword_token.conllu", 4, None),
        ("space_in_form.conllu", 4, None),
        ("underscore_form.conllu", 3, None),
        ("missing_gold_tags.conllu", 7, None),
        ("docstart.conll2003", 4, "IOB1"),
        ("hash_token.tsv", 7, "IOB2"),
        ("scheme_bioes.tsv", 7, "BIOES"),
        ("long_sentence.tsv", 304, None),
        ("zero_gradient.tsv", 4, None),
    ],
)
def test_awkward_files_train(train, name, words, scheme):
    path = str(CONFIGS.parent / "fixtures" / "cases" / name)
    run = train("columns_at", {"train_data_path": path, "validation_data_path": path})
    weights = weights_of(run)
    assert weights["word_lexicon.counts"].sum() == words
    assert all(weight.isfinite().all() for weight in weights.values())
    assert Tagger.load(run).scheme == scheme


def test_a_file_with_no_tag_is_refused(train, tmp_path):
    (tmp_path / "bare.tsv").write_text("Owls\t_\nhunt\t_\n")
    with pytest.raises(InputError, match="bare.tsv.*no word has a tag"):
        train("columns_at", {"train_data_path": str(tmp_path / "bare.tsv")})


def test_odd_words_survive_the_archive(train, tmp_path):
    words = [
        "12 500",
        "#",
        "_",
        "a\u2028b",
        "\u00a0",
        "\x85",
        "x\x1c",
        "@@NEWLINE@@",
        "c\r",
        "d\ne",
    ]
    record = json.dumps({"tokens": words, "tags": list("ABCDEFGHJK")})
    (tmp_path / "odd.jsonl").write_text(f"{record}\n" * 9)
    run = train(
        "columns_at",
        dict.fromkeys(["train_data_path", "validation_data_path"], str(tmp_path / "odd.jsonl")),
    )
    model = Tagger.load(run / "model.tar.gz").network.model
    rows = model.word_lexicon(model.word_embedding, SentenceBatch([[*words, "unseen"]]).words, 0)
    assert len(rows.unique(dim=0)) == len(words) + 1


def test_plain_text_is_mixed_in_up_to_the_ratio(train, numbered, tmp_path):
    (tmp_path / "text.txt").write_text("Owls hunt at night. Mice hide by day.\n\n" * 200)
    settings = {"train_data_path": numbered, "dataset_reader": "column_tags"}
    mixed = train(
        "adversaries/virtual", {**settings, "unlabeled_data_path": str(tmp_path / "text.txt")}
    )
    assert "Mixing in 108 unlabelled" in (mixed / "out.log").read_text()
    assert "Owls" not in (mixed / "vocabulary" / "words.txt").read_text()


def test_a_seed_reproduces_a_run(train, numbered):
    def weights(seed):
        run = train("columns_at", {"train_data_path": numbered, "pytorch_seed": seed})
        return torch.cat([weight.flatten() for weight in weights_of(run).values()])

    assert torch.equal(weights(1), weights(1))
    assert not torch.equal(weights(1), weights(2))


@pytest.mark.parametrize("change", [{"trainer.optimizer": "adam"}, {"trainer.grad_norm": 1.0}])
def test_the_sparse_table_does_not_stop_an_override(train, numbered, change, metrics_of):
    assert metrics_of(train("columns_at", {"train_data_path": numbered, **change}))["epoch"] == 1


def test_training_and_tagging_on_a_gpu(train, device, metrics_of):
    if device.type == "cpu":
        pytest.skip("other tests cover the CPU")
    for mixed in (False, True):
        settings = {"trainer.cuda_device": 0, "trainer.use_amp": mixed, "trainer.num_epochs": 6}
        run = train("sample_at", settings)
        assert metrics_of(run)["test_accuracy"] > 0.6
    on_gpu, on_cpu = (Tagger.load(run, number).tag([["Il", "dort"]])[0] for number in (0, -1))
    assert on_gpu.confidences == pytest.approx(on_cpu.confidences, abs=1e-4)


def test_recovery_mends_half_written_files_and_refuses_changed_data(train, numbered):
    run = train("columns_at", {"train_data_path": numbered, "trainer.num_epochs": 1})
    expected = weights_of(run)
    (run / "best.th").write_bytes(b"PK half")
    (run / "model_state_e2_b0.th").write_bytes(b"PK half")
    train("columns_at", {"train_data_path": numbered, "trainer.num_epochs": 1}, run, recover=True)
    torch.testing.assert_close(dict(weights_of(run)), dict(expected))
    Path(numbered).write_text(Path(numbered).read_text().replace("w1", "v1"))
    before = {path: path.read_bytes() for path in run.glob("*.*") if path.suffix != ".log"}
    with pytest.raises(InputError, match="data has changed"):
        train("columns_at", {"train_data_path": numbered, "trainer.num_epochs": 1}, run, True)
    assert run / "tagger.zip" in before and before == {path: path.read_bytes() for path in before}


def test_the_adversary_works_under_allennlps_own_trainer(train, numbered, metrics_of):
    settings = {"train_data_path": numbered}
    ours = train("columns_at", settings)
    theirs = train("columns_at", {**settings, "trainer.type": "gradient_descent"})
    assert "training_adversarial_loss" in metrics_of(theirs)
    torch.testing.assert_close(dict(weights_of(ours)), dict(weights_of(theirs)), rtol=0, atol=0)


def test_allennlp_recovers_from_a_kill_and_the_archive_stands_alone(
    tmp_path, sample_paths, metrics_of
):
    run, corpus = tmp_path / "run", shutil.copy(sample_paths["train_data_path"], tmp_path)
    overrides = json.dumps({"trainer.num_epochs": 8, "train_data_path": corpus})
    command = allennlp("train", CONFIGS / "sample_at.jsonnet", "-s", run, "-o", overrides)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None and not (run / "metrics_epoch_2.json").exists():
            time.sleep(0.01)
        child.kill()
    assert child.returncode == -signal.SIGKILL and not (run / "model.tar.gz").exists()
    first_epoch = (run / "metrics_epoch_0.json").stat().st_mtime_ns
    subprocess.run([*command, "--recover"], check=True, capture_output=True)
    assert metrics_of(run)["epoch"] == 7
    assert (run / "metrics_epoch_0.json").stat().st_mtime_ns == first_epoch

    archive = shutil.move(run / "model.tar.gz", tmp_path / "moved.tar.gz")
    shutil.rmtree(run)
    Path(corpus).unlink()
    output = ["--output-file", tmp_path / "scores.json"]
    command = allennlp("evaluate", archive, sample_paths["test_data_path"], *output)
    subprocess.run(command, check=True, capture_output=True)
    assert metrics_of(tmp_path, "scores.json")["accuracy"] > 0.6


def test_two_processes_make_the_update_of_one(
    train, sample_paths, tmp_path, metrics_of, monkeypatch
):
    monkeypatch.setenv("AT_ALLENNLP_FLOAT32", "1")
    overrides = {
        **sample_paths,
        "model.dropout": 0.0,
        "model.character_dropout": 0.0,
        "model.unknown_smoothing": 0.0,
        "model.word_embedding.sparse": False,
        "model.encoder.hidden_size": 24,
        "trainer.num_epochs": 1,
        "trainer.optimizer": {"type": "sgd", "lr": 0.1},
        "trainer.moving_average": None,
        "trainer.num_gradient_accumulation_steps": 2,
        "trainer.callbacks.0.alpha": 0.3,
        "trainer.callbacks.0.edits": [
            {"type": "accents", "rate": 1}
        ],  # It leaves nothing to chance.
        "trainer.callbacks.0.perturbation": {"type": "projected_ascent", "steps": 2},
        "train_share": 40
        / len(Path(sample_paths["train_data_path"]).read_text().strip().split("\n\n")),
    }
    single = train("sample_at", {**overrides, "data_loader": {"batch_size": 8}})
    overrides |= {"data_loader": {"batch_size": 4}, "distributed": {"cuda_devices": [-1, -1]}}
    double = tmp_path / "double"
    command = allennlp(
        "train", CONFIGS / "sample_at.jsonnet", "-s", double, "-o", json.dumps(overrides)
    )
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    torch.testing.assert_close(
        dict(weights_of(double)), dict(weights_of(single)), atol=1e-4, rtol=0
    )
    for key in ("test_accuracy", "validation_accuracy", "training_adversarial_loss"):
        assert metrics_of(double)[key] == pytest.approx(metrics_of(single)[key], abs=0.005)
