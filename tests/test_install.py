"""The wheel, scripts/run, and the README's commands.

Nothing is downloaded: a copy of the checkout gets a .venv whose programs stand for this
environment's, and whose pip resolves against what is installed without changing it.
"""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = """.allennlp_plugins MANIFEST.in pyproject.toml README.md requirements.txt setup.py
    at_allennlp fixtures scripts tests training_configs""".split()
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-index", "--no-build-isolation"]


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my checkout"
    folder.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    (folder / "configs").symlink_to("training_configs")

    programs = folder / ".venv" / "bin"
    programs.mkdir(parents=True)
    (programs / "activate").touch()
    installed = Path(sysconfig.get_path("scripts"))
    scripts = {
        "python": f"""
            if [ "$1 $2 $3" = "-m pip install" ]; then
                echo "$@" | tee -a "$0.log"
                exit "${{PIP_STATUS:-0}}"
            fi
            exec {shlex.quote(sys.executable)} "$@" """,
        "pip": f'exec {shlex.join(PIP)} "$@" --dry-run {shlex.join(OFFLINE)}',
        **{
            name: f'exec {shlex.quote(str(installed / name))} "$@"'
            for name in ("allennlp", "at-allennlp")
        },
    }
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    return folder


def run(command, folder, check=True, stdin="", **variables):
    result = subprocess.run(
        [str(part) for part in command],
        cwd=folder,
        env={**os.environ, **variables},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )
    assert not check or result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result


def test_scripts_run_is_transparent_and_sets_up_only_when_needed(checkout, tmp_path):
    script, log = checkout / "scripts/run", checkout / ".venv/bin/python.log"
    command = [script, "sh", "-c", 'cat; pwd -P; command -v python; echo "$0"; exit 7', "a  b"]

    assert run(command, tmp_path, check=False, PIP_STATUS="3").returncode == 3
    log.unlink()
    result = run(command, tmp_path, check=False, stdin="input\n")
    assert result.stdout == f"input\n{tmp_path}\n{checkout}/.venv/bin/python\na  b\n"
    assert result.returncode == 7
    assert "--editable" in log.read_text()

    log.unlink()
    assert run([script, "true"], tmp_path).stderr == ""
    assert not log.exists()
    (checkout / "requirements.txt").write_text("changed")
    run([script, "true"], tmp_path)
    assert log.exists()


def test_scripts_run_says_which_python_it_needs(checkout):
    shutil.rmtree(checkout / ".venv")
    result = run(["scripts/run", "true"], checkout, check=False, PYTHON="false")
    assert result.returncode == 1
    assert "needs Python 3.10, 3.11 or 3.12" in result.stderr


def test_the_wheel_is_complete_and_init_works_from_it_quietly(checkout, tmp_path):
    run([*PIP, "wheel", "--no-deps", *OFFLINE, "-w", tmp_path, checkout], tmp_path)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*-py3-none-any.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "at_allennlp_startup.pth").is_file()
    assert files_under(site / "at_allennlp") >= files_under(checkout / "at_allennlp")

    # Only the wheel can now supply this file.
    (site / "at_allennlp/shipped/training_configs/marker").touch()
    program = Path(sysconfig.get_path("scripts"), "at-allennlp")
    assert run([program, "init", "new"], tmp_path, PYTHONPATH=str(site)).stderr == ""
    (tmp_path / "new/configs/marker").unlink()
    for folder in ("training_configs", "fixtures/sample"):
        assert files_under(tmp_path / "new" / folder) == files_under(checkout / folder)


def files_under(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}


@pytest.fixture
def french_treebank_url(tmp_path):
    """A local server that offers the sample as release 1.2 of the French treebank."""
    archive = tmp_path / "served/UD_French-GSD/archive/refs/tags/r1.2.tar.gz"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:gz") as tar:
        for split in ("train", "dev", "test"):
            tar.add(ROOT / f"fixtures/sample/{split}.conllu", f"top/fr-ud-{split}.conllu")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def readme_commands():
    """Every line of the README's `sh` and `bash` blocks."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(?:sh|bash)\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [line for line in lines if shlex.split(line, comments=True)]


def shorten(config, changes):
    full = config.rename(config.with_name(f"full_{config.name}"))
    config.write_text(f'(import "{full.name}") + {changes}')


def test_the_readmes_commands(checkout, tmp_path, french_treebank_url):
    shorten(checkout / "configs/sample_at.jsonnet", "{trainer+: {num_epochs: 4}}")
    # The real French recipe downloads a gigabyte of vectors.
    shorten(
        checkout / "configs/ud_fr_at.jsonnet",
        "{model+: {subword_vectors: null}, trainer+: {num_epochs: 1}}",
    )
    variables = {
        "PATH": f"{checkout}/.venv/bin{os.pathsep}{os.environ['PATH']}",
        "ALLENNLP_CACHE_ROOT": str(tmp_path / "cache"),
        "UD_BASE_URL": french_treebank_url,
        "UD_DIR": "",
        "no_proxy": "127.0.0.1",
        "HF_HUB_OFFLINE": "1",
        # scripts/test must not run this test again.
        "PYTEST_ADDOPTS": "-k test_no_folder_is_given_out_twice tests/test_startup.py",
    }
    results = {}
    for line in readme_commands():
        command = ["bash", "-e", "-o", "pipefail", "-c", line.replace("SOURCE", ".")]
        results[shlex.join(shlex.split(line, comments=True))] = run(command, checkout, **variables)

    rows = [line.split("\t") for line in results["scripts/run"].stdout.splitlines()]
    tags = {row[1]: row[3] for row in rows if len(row) == 10}
    assert (tags["Le"], tags["de"], tags["."]) == ("DET", "ADP", "PUNCT")
    assert json.loads((checkout / "runs/sample_at/metrics.json").read_text())["test_accuracy"] > 0.7
    assert "1 passed" in results["scripts/test"].stdout

    assert json.loads((checkout / "runs/ud_fr_at/data.json").read_text())["name"] == "ud-1.2/fr"
    assert (checkout / "runs/ud_fr_at/model.tar.gz").is_file()
    (training,) = (result for line, result in results.items() if "ud_fr_at.jsonnet" in line)
    assert not re.search(r"nltk_data|Warning:|ERROR", training.stderr)
