import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from at_allennlp import startup


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(startup.atexit, "register", lambda *arguments, **options: None)
    monkeypatch.setenv("NLTK_DATA", "/mine")


@pytest.mark.parametrize(
    "arguments",
    [
        "configs/ud_fr_at.jsonnet --include-package at_allennlp",
        "--include-package at_allennlp -o {} ud_fr_at.jsonnet",
        "--dry-run --file-friendly-logging -f ud_fr_at.json",
        "--over={} --include at_allennlp -- ud_fr_at.jsonnet",
    ],
)
def test_train_gets_a_folder_named_after_the_config(arguments):
    argv = ["allennlp", "train", *arguments.split()]
    for _ in range(2):  # Python may run a .pth line twice.
        startup.add_default_run_folder(argv)
    assert argv[2:] == ["--serialization-dir", "runs/ud_fr_at", *arguments.split()]


@pytest.mark.parametrize(
    "arguments",
    [
        "train a.jsonnet -s out",
        "train a.jsonnet -sout",
        "train a.jsonnet -fs out",
        "train a.jsonnet --serial=out",
        "train a.jsonnet --recover",
        "train a.jsonnet --help",
        "train",
        "evaluate train",
        "",
    ],
)
def test_other_command_lines_are_left_alone(arguments, capsys):
    argv = ["allennlp", *arguments.split()]
    startup.add_default_run_folder(argv)
    assert argv[1:] == arguments.split()
    assert (os.listdir(), capsys.readouterr()) == ([], ("", ""))


def test_no_folder_is_given_out_twice():
    with ThreadPoolExecutor(4) as pool:
        folders = sorted(pool.map(startup.new_run_folder, ["a"] * 4))
    assert folders == [Path("runs", name) for name in ("a", "a-2", "a-3", "a-4")]


def test_the_users_nltk_data_comes_first(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    startup.prevent_nltk_download()
    startup.prevent_nltk_download()
    mine, placeholder = os.environ["NLTK_DATA"].split(os.pathsep)
    assert mine == "/mine"
    assert Path(placeholder, "tokenizers", "punkt").is_dir()


def test_nltk_accepts_the_placeholder_under_any_umask_and_none_is_left(tmp_path):
    program = (
        "from at_allennlp.startup import prevent_nltk_download; prevent_nltk_download(); "
        "import nltk; print(nltk.data.find('tokenizers/punkt'))"
    )
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, umask=0, capture_output=True, text=True
    )
    assert done.stdout.startswith(str(tmp_path)), done.stderr
    assert "NLTK will not" not in done.stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "program, hooked",
    [
        (["bin/allennlp"], True),
        (["-u", "-m", "allennlp"], True),
        (["bin/other"], False),
        (["-m", "other"], False),
    ],
)
def test_the_installed_hook_acts_on_allennlp_alone(program, hooked):
    Path("bin").mkdir()
    for name in ("bin/allennlp", "bin/other", "allennlp.py", "other.py"):
        Path(name).write_text(
            "import os, sys\n"
            "print(*sys.argv[1:], os.environ['NLTK_DATA'] == '/mine', 'at_allennlp' in sys.modules)"
        )
    result = subprocess.run(
        [sys.executable, *program, "train", "allennlp"], capture_output=True, text=True, check=True
    )
    if hooked:
        assert result.stdout == "train --serialization-dir runs/allennlp allennlp False False\n"
        assert result.stderr == "Output goes to runs/allennlp\n"
    else:
        assert (result.stdout, result.stderr) == ("train allennlp True False\n", "")
    assert not Path("runs/allennlp").exists()  # Nothing was written there.


def test_a_command_splits_text_without_importing_torch():
    Path("a.txt").write_text("Owls hunt.")
    script = (
        "import sys; from at_allennlp.commands.main import main; "
        "sys.argv[1:] = ['convert', 'a.txt']; main(); "
        "assert 'spacy' in sys.modules and 'torch' not in sys.modules"
    )
    assert "\nhunt\t" in subprocess.check_output([sys.executable, "-c", script], text=True)
