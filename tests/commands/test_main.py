import logging
import signal
import sys
from pathlib import Path

import pytest
from allennlp.commands import train
from allennlp.common import plugins, util
from allennlp.common.checks import ConfigurationError

from at_allennlp.commands import main
from at_allennlp.errors import InputError


@pytest.fixture
def run(tmp_path, tmp_path_factory, monkeypatch):
    """Run `at-allennlp` in this process, undoing what it sets globally; give what it exits with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NLTK_DATA", "")
    monkeypatch.delenv("ALLENNLP_DEBUG", raising=False)
    monkeypatch.setattr(plugins, "DEFAULT_PLUGINS", ())
    monkeypatch.setattr(util, "install_sigterm_handler", lambda: None)
    monkeypatch.setattr(logging, "basicConfig", lambda **settings: None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(main.startup.atexit, "register", lambda *arguments, **keywords: None)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp("temporary")))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["at-allennlp", *arguments])
        try:
            main.main()
        except SystemExit as stop:
            return stop.code
        return 0

    return run


@pytest.fixture
def training_raises(monkeypatch):
    def arrange(error):
        def fail(args):
            raise error

        monkeypatch.setattr(train, "train_model_from_args", fail)

    return arrange


def test_help_lists_our_commands_beside_allennlps(run, capsys):
    assert run() == 0
    first_words = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line.strip()}
    assert {*main.OWN_COMMANDS, "train", "predict"} <= first_words


def test_version_names_both(run, capsys):
    assert run("--version") == 0
    assert capsys.readouterr().out.endswith("(allennlp 2.10.1)\n")


@pytest.mark.parametrize("missing", ["allennlp", "allennlp_models"])
def test_without_allennlp_it_prints_the_readmes_install_line(missing, run, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    second_step = "&& pip install --no-deps allennlp==2.10.1 allennlp-models==2.10.1"
    assert second_step in run("train", "a.jsonnet")
    assert second_step in (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")


def test_train_gets_a_run_folder_and_its_workers_get_the_plugin(run, monkeypatch):
    calls = []
    monkeypatch.setattr(train, "train_model_from_args", calls.append)
    assert [run("train", "configs/a.jsonnet"), run("train", "configs/a.jsonnet")] == [0, 0]
    assert [args.serialization_dir for args in calls] == ["runs/a", "runs/a-2"]
    assert calls[0].include_package == ["at_allennlp.plugin"]


@pytest.mark.parametrize(
    "error, message",
    [
        (InputError("a.tsv, line 3: no tag"), "a.tsv, line 3: no tag"),
        (ConfigurationError("key x is required"), "key x is required"),
        (PermissionError(13, "Permission denied", "out"), "out: Permission denied"),
    ],
)
def test_a_users_error_is_one_line(error, message, run, training_raises, capsys):
    training_raises(error)
    assert run("train", "a.jsonnet", "-s", "out") == 1
    assert capsys.readouterr() == ("", f"at-allennlp: error: {message}\n")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["missing.jsonnet"], "missing.jsonnet not found"),
        (["broken.jsonnet"], "broken.jsonnet:1"),
        (["empty.jsonnet", "-o", "{unclosed"], "STATIC ERROR"),
        (["empty.jsonnet", "-o", "{'trainer.num_epochs': 1}"], "trainer.num_epochs"),
        (["empty.jsonnet", "--include-package", "no_such_package"], "no_such_package"),
    ],
)
def test_a_bad_config_or_flag_is_a_users_error(arguments, message, run, capsys):
    Path("broken.jsonnet").write_text("{a: b}")
    Path("empty.jsonnet").write_text("{}")
    assert run("train", *arguments) == 1
    assert message in capsys.readouterr().err


def test_a_bug_keeps_its_traceback_and_so_does_debugging(run, training_raises, monkeypatch):
    training_raises(RuntimeError("shapes differ"))
    with pytest.raises(RuntimeError):
        run("train", "a.jsonnet")
    monkeypatch.setenv("ALLENNLP_DEBUG", "1")
    training_raises(InputError("bad"))
    with pytest.raises(InputError):
        run("train", "a.jsonnet")


@pytest.mark.parametrize(
    "error, number", [(KeyboardInterrupt, signal.SIGINT), (util.SigTermReceived, signal.SIGTERM)]
)
def test_a_signal_ends_it_with_the_shells_status(error, number, run, training_raises):
    training_raises(error)
    assert run("train", "a.jsonnet") == 128 + number
