"""Models that travel: in pickles, to pools and clusters, and from URLs."""

import copy
import hashlib
import os
import pickle
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from at_allennlp import Tagger
from at_allennlp.errors import InputError

STORED = Path(__file__).parents[2] / "fixtures" / "archives"
EXPORT = STORED / "export_1_pieces.zip"
WORDS = [["Le", "chat", "dort", "."]]


def python(*arguments, **environment):
    """With no thread count from outside. Returns its standard output."""
    environment = {**os.environ, **environment}
    environment.pop("OMP_NUM_THREADS", None)
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["export_1.zip", "format_2.tar.gz", "format_2_context.tar.gz"])
def test_a_pickle_holds_the_model_and_opens_it_once(name, tmp_path, monkeypatch):
    if "context" in name:
        monkeypatch.setenv("AT_ALLENNLP_ENCODER", str(STORED / "encoder"))
        monkeypatch.setattr("allennlp.common.file_utils.CACHE_ROOT", tmp_path / "cache")
    path = Path(shutil.copy(STORED / name, tmp_path))
    tagger = Tagger.load(path)
    path.unlink()
    content = pickle.dumps(tagger)
    first, second = pickle.loads(content), pickle.loads(content)
    assert first.tag(WORDS) == tagger.tag(WORDS)
    assert first.network is second.network is not tagger.network
    assert pickle.loads(pickle.dumps(first)).network is first.network
    assert str(tmp_path).encode() not in content
    assert copy.deepcopy(tagger).network is copy.copy(tagger).network is tagger.network


def test_a_file_that_was_written_over_is_not_sent_as_the_model(tmp_path):
    path = shutil.copy2(EXPORT, tmp_path)
    tagger = Tagger.load(path)
    shutil.copy(STORED / "export_1.zip", path)
    with pytest.raises(InputError, match="written to since it was loaded"):
        pickle.dumps(tagger)


CLUSTER = """
import os, sys
from at_allennlp import Tagger
from at_allennlp.runtime.threads import thread_count

def work(texts, tagger):
    worker = [os.getpid(), id(tagger.network), thread_count()]
    tags = ([tag for each in found for tag in each.tags] for found in tagger.tag_texts(texts))
    return [{"tags": each, "worker": worker} for each in tags]

def by_dask(texts, tagger):
    import dask.bag
    from dask.distributed import Client
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as own:
        bag = dask.bag.from_sequence(texts, npartitions=8)
        return bag.map_partitions(work, dask.delayed(own.scatter(tagger, broadcast=True))).compute()

def by_datasets(texts, tagger):
    from datasets import Dataset
    data = Dataset.from_dict({"text": texts})
    add = lambda batch: {"found": work(batch["text"], tagger)}
    return list(data.map(add, batched=True, batch_size=50, num_proc=2)["found"])

def by_spawn(texts, tagger):
    import multiprocessing
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        tasks = [(texts[start : start + 50], tagger) for start in range(0, len(texts), 50)]
        return sum(pool.starmap(work, tasks, chunksize=1), [])

if __name__ == "__main__":
    tagger = Tagger.load(sys.argv[1])
    os.remove(sys.argv[1])
    texts = [f"Le chat dort {n} fois." + " Il pleut." * (n % 3) for n in range(400)]
    expected = work(texts, tagger)
    found = globals()[f"by_{sys.argv[2]}"](texts, tagger)
    assert [each["tags"] for each in found] == [each["tags"] for each in expected]
    workers = {tuple(each["worker"]) for each in found}
    processes, _, threads = map(set, zip(*workers))
    assert os.getpid() not in processes and len(processes) == len(workers) and threads == {1}
"""


@pytest.mark.parametrize("pool", ["dask", "datasets", "spawn"])
def test_workers_open_the_model_once_and_take_a_core_each(pool, tmp_path):
    (tmp_path / "cluster.py").write_text(CLUSTER)
    python(tmp_path / "cluster.py", shutil.copy(EXPORT, tmp_path), pool, HF_HUB_OFFLINE="1")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """On loopback: its address and the paths fetched. It also answers as the Hub does."""
    content, fetched = EXPORT.read_bytes(), []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path.endswith("/tagger.zip") else 404)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.end_headers()

        def do_GET(self):
            fetched.append(self.path)
            self.do_HEAD()
            self.wfile.write(content)

    monkeypatch.setenv("ALLENNLP_CACHE_ROOT", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{own.server_port}", fetched
        own.shutdown()


def test_a_url_is_fetched_once_and_in_silence(server, capsys):
    address, fetched = server
    for _ in range(2):
        assert Tagger.load(f"{address}/tagger.zip").tag(WORDS) == Tagger.load(EXPORT).tag(WORDS)
    assert fetched == ["/tagger.zip"] and not capsys.readouterr().out
    with pytest.raises(InputError, match="absent.zip cannot be fetched"):
        Tagger.load(f"{address}/absent.zip")


def test_a_command_takes_a_model_from_the_hub(server, tmp_path):
    address, fetched = server
    (tmp_path / "in.txt").write_text("Le chat dort .\n")
    command = ["-c", "from at_allennlp.commands.main import main; main()", "tag"]
    command += ["hf://ada/tagger/tagger.zip", tmp_path / "in.txt", "--format", "lines"]
    printed = python(*command, HF_ENDPOINT=address, HF_HUB_OFFLINE="0", HF_HOME=str(tmp_path))
    (expected,) = Tagger.load(EXPORT).tag(WORDS)
    assert printed.split() == list(map("/".join, zip(expected.tokens, expected.tags)))
    assert fetched == ["/ada/tagger/resolve/main/tagger.zip"]


def test_without_cached_path_a_url_gets_a_message(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "cached_path", None)
    with pytest.raises(InputError, match="pip install cached-path"):
        Tagger.load(f"{server[0]}/tagger.zip")
