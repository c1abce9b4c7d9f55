import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from allennlp.commands import Subcommand, parse_args, train
from allennlp.common import util
from allennlp.common.checks import ConfigurationError

from at_allennlp.commands import main
from at_allennlp.errors import InputError

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "training_configs" / "sample_at.jsonnet"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def training_raises(monkeypatch):
    def arrange(error):
        def fail(*arguments, **options):
            raise error

        monkeypatch.setattr(train, "train_model", fail)

    return arrange


def test_help_leads_with_our_commands_and_has_allennlps_others_on_one_line(cli):
    status, out, _ = cli()
    assert status == 0
    assert tuple(re.findall(r"^    (\w+) ", out, re.MULTILINE)) == tuple(main.OWN_COMMANDS)
    others = out.splitlines()[-1].partition(": ")[2].split(", ")
    theirs = {
        name
        for name in Subcommand.list_available()
        if Subcommand.by_name(name).__module__.startswith("allennlp.")
    }
    assert set(others) == theirs - {*main.OWN_COMMANDS, "build-vocab", "count-instances", "find-lr"}


@pytest.mark.parametrize("command", ["train", "evaluate", "predict"])
def test_our_version_of_a_command_has_all_of_allennlps_flags(command, cli, monkeypatch, capsys):
    def flags(text):
        return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text.partition("\n\n")[0]))

    ours = flags(cli(command, "--help")[1])
    with pytest.raises(SystemExit):
        parse_args()
    theirs = flags(capsys.readouterr().out)
    assert len(theirs) > 6 and theirs <= ours


@pytest.mark.parametrize(
    "arguments, status",
    [
        (["--help"], 0),
        (["train"], 2),
        (["trian"], 2),
        (["tag", "--no-such-flag"], 2),
        (["study", "--help"], 0),
        (["init", "new"], 0),
        (["inspect", ROOT / "fixtures/sample/dev.conllu"], 0),
        (["convert", ROOT / "fixtures/cases/annotators/comma.csv", "-o", "a.jsonl"], 0),
    ],
)
def test_quick_answers_import_nothing_heavy(arguments, status):
    program = Path(sys.executable).with_name("at-allennlp")
    command = [sys.executable, "-X", "importtime", program, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status
    imported = set(re.findall(r"^import time:.*\| +(\w+)", result.stderr, re.MULTILINE))
    assert "at_allennlp" in imported
    assert not imported & {"torch", "allennlp", "numba", "spacy", "numpy"}


def test_version_names_both(cli):
    status, out, _ = cli("--version")
    assert status == 0 and out.endswith("(allennlp 2.10.1)\n")


@pytest.mark.parametrize("missing", ["allennlp", "allennlp_models"])
def test_without_allennlp_it_prints_the_readmes_install_line(missing, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    second_step = "&& pip install --no-deps allennlp==2.10.1 allennlp-models==2.10.1"
    assert second_step in cli("train", "a.jsonnet")[0]
    assert second_step in (ROOT / "README.md").read_text(encoding="utf-8")


def test_train_gets_a_run_folder_and_its_workers_get_the_plugin(cli, monkeypatch):
    calls = []
    monkeypatch.setattr(
        train, "train_model", lambda _, folder, **options: calls.append((folder, options))
    )
    assert [cli("train", SAMPLE)[0], cli("train", SAMPLE)[0]] == [0, 0]
    assert [folder for folder, _ in calls] == ["runs/sample_at", "runs/sample_at-2"]
    assert calls[0][1]["include_package"] == ["at_allennlp.plugin"]


def test_training_prints_a_line_an_epoch_and_a_summary(cli, metrics_of):
    Path("my.tsv").write_text("".join(f"owl{n}\tN\nhunts\tV\n\n" for n in range(11)))
    settings = {"train_data_path": "my.tsv", "test_data_path": "my.tsv", "trainer.num_epochs": 3}
    settings["dataset_reader"] = "column_tags"
    status, out, err = cli("train", SAMPLE, "-s", "my run", "-o", json.dumps(settings))
    assert status == 0
    overlap, first, dev, test, *epochs = err.splitlines()
    assert "10 of the 11 test sentences are also in training" in overlap
    assert first.startswith("Training on 10 sentences (20 words) of ") and len(epochs) == 3
    assert dev.endswith("held out.") and test.startswith("Test set: 11 sentences")
    assert re.fullmatch(
        r"Epoch 1/3  loss +[\d.]+  dev accuracy [\d.]+  best  \d\d:\d\d left", epochs[0]
    )
    summary = dict(map(str.strip, line.split(":", 1)) for line in out.splitlines())
    accuracy = f"{100 * metrics_of(Path('my run'))['test_accuracy']:.2f}"
    interval = r"95% interval [\d.]+ to [\d.]+"
    assert re.fullmatch(rf"accuracy {accuracy}  \({interval}; 22 words\)", summary["Test"])
    assert summary["Dev"].endswith("; 2 words)") and "study --data" in summary["Note"]
    assert summary["To tag"] == "at-allennlp tag 'my run/tagger.zip' FILE"
    assert Path(summary["Model"]).is_file()
    assert len(Path(summary["Log"]).read_text().splitlines()) > 100


def test_a_dry_run_says_what_it_would_train_on(cli):
    status, out, err = cli("train", SAMPLE, "-s", "run", "--dry-run")
    assert status == 0 and "nothing was trained" in out
    assert re.match(r"Training on \d+ sentences .* of .*train.conllu, for up to \d+ epochs", err)
    assert "dev.conllu" in err and "test.conllu" in err
    assert Path("run/vocabulary/words.txt").is_file() and not Path("run/best.th").exists()


@pytest.mark.parametrize(
    "arguments", [["build-vocab", "out.tar.gz"], ["count-instances"], ["find-lr", "-s", "out"]]
)
def test_commands_that_cannot_use_our_configs_say_so(arguments, cli):
    status, out, err = cli(arguments[0], SAMPLE, *arguments[1:])
    assert (status, out) == (1, "") and 'cannot use a config of type "tagging"' in err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "error, message",
    [
        (InputError("a.tsv, line 3: no tag"), "a.tsv, line 3: no tag"),
        (ConfigurationError("key x is required"), "key x is required"),
        (PermissionError(13, "Permission denied", "out"), "out: Permission denied"),
    ],
)
def test_a_users_error_is_one_line(error, message, cli, training_raises):
    training_raises(error)
    assert cli("train", SAMPLE, "-s", "out") == (1, "", f"at-allennlp: error: {message}\n")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["missing.jsonnet"], "missing.jsonnet: there is no such file"),
        (["broken.jsonnet"], "broken.jsonnet:1"),
        (["empty.jsonnet", "-o", "{unclosed"], "STATIC ERROR"),
        (["empty.jsonnet", "-o", "{'trainer.num_epochs': 1}"], "trainer.num_epochs"),
        (["empty.jsonnet", "--include-package", "no_such_package"], "no_such_package"),
        ([SAMPLE, "-o", "{'trainr.num_epochs': 1}"], "Did you mean 'trainer.num_epochs'?"),
        ([SAMPLE, "-o", "{'trainer.num_epoch': 1}"], "nearest real key is trainer.num_epochs"),
        ([SAMPLE, "--recover"], "Add -s DIR"),
    ],
)
def test_a_bad_config_or_flag_is_a_users_error(arguments, message, cli):
    Path("broken.jsonnet").write_text("{a: b}")
    Path("empty.jsonnet").write_text("{}")
    status, _, err = cli("train", *arguments)
    assert status == 1 and message in err
    assert not Path("runs").exists()


def test_a_bug_keeps_its_traceback_and_so_does_debugging(cli, training_raises, monkeypatch):
    training_raises(RuntimeError("shapes differ"))
    with pytest.raises(RuntimeError):
        cli("train", SAMPLE)
    monkeypatch.setenv("ALLENNLP_DEBUG", "1")
    training_raises(InputError("bad"))
    with pytest.raises(InputError):
        cli("train", SAMPLE)


@pytest.mark.parametrize(
    "kind, number", [(KeyboardInterrupt, signal.SIGINT), (util.SigTermReceived, signal.SIGTERM)]
)
def test_a_signal_ends_it_with_the_shells_status(kind, number, cli, training_raises):
    training_raises(kind())
    assert cli("train", SAMPLE)[0] == 128 + number
