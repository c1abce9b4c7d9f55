"""Tagging on several threads: its order, Ctrl-C, and forks."""

import subprocess
import sys
import threading
from itertools import count, islice
from pathlib import Path

import pytest

from at_allennlp.runtime.threads import in_parallel

EXPORT = Path(__file__).parents[2] / "fixtures" / "archives" / "export_1.zip"
OPENING = """
import os, random, signal, sys, threading, time
from at_allennlp import Tagger

tagger = Tagger.load(sys.argv[1])
sentences = [["Le", "chat", "dort", "."] * length for length in (1, 9)] * 20
expected = tagger.tag(sentences)
"""
# The signal comes at each call in turn that this thread makes within the executor and its locks.
INTERRUPTED = """
def interrupt(frame, event, argument):
    global calls
    if frame.f_code.co_filename.endswith(("threading.py", "_base.py", "thread.py")):
        calls -= 1
        if calls == 0:
            signal.raise_signal(signal.SIGINT)

for place in range(1, 1000):
    calls = place
    try:
        sys.setprofile(interrupt)
        tagger.tag(sentences, confidences=False)
    except KeyboardInterrupt:
        continue
    finally:
        sys.setprofile(None)
    if calls > 0:
        break
assert place > 50 and tagger.tag(sentences) == expected
"""
FORKED = """
def tag_for_ever():
    while True:
        tagger.tag(sentences)

threading.Thread(target=tag_for_ever, daemon=True).start()
for _ in range(25):
    time.sleep(0.003)
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(tagger.tag(sentences) != expected)
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def test_results_keep_their_order_and_few_tasks_are_taken_ahead():
    tasks = count()
    assert list(islice(in_parallel(str, tasks), 50)) == list(map(str, range(50)))
    assert next(tasks) <= 54


def test_two_tasks_run_side_by_side():
    both = threading.Barrier(2)
    assert set(in_parallel(lambda _: both.wait(10), [1, 2])) == {0, 1}


def test_a_fault_on_another_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda number: 6 // number, [3, 0, 2]))


@pytest.mark.parametrize("program", [INTERRUPTED, FORKED], ids=["ctrl-c", "fork"])
def test_nothing_hangs(program):
    subprocess.run([sys.executable, "-c", OPENING + program, EXPORT], check=True, timeout=90)
