"""Tagging from Python, and through the predictor."""

import itertools
import json
import shutil
import subprocess
import sys
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from allennlp.models.archival import load_archive
from allennlp.predictors import Predictor

from at_allennlp import Tagger
from at_allennlp.data.fields import SentenceBatch
from at_allennlp.data.readers import ColumnReader
from at_allennlp.errors import InputError
from at_allennlp.formats.labels.schemes import count_ill_formed, extract_spans
from at_allennlp.models.network import TorchNetwork


@pytest.fixture(scope="module")
def french(sample_run):
    return Tagger.load(sample_run / "model.tar.gz")


@pytest.mark.parametrize("decoder", ["fast_crf", "softmax"])
@pytest.mark.parametrize("scheme", [None, "IOB1", "IOB2", "BIOES"])
def test_probabilities_equal_enumeration(tiny, scheme, decoder, device):
    model, _ = tiny(["a/B-X b/I-X c/O d/B-Y"], scheme, decoder={"type": decoder})
    head = model.heads.first
    head.projection.weight.data *= 8
    tagger, names = Tagger(TorchNetwork(model.to(device), ColumnReader())), head.labels.names
    sentences = [list(word) for word in ("abcd", "dda", "b", "aab", "cbb", "bda")]
    transitions, start, end = head.decoder.decoding_chain().arrays()
    for words, result in zip(sentences, tagger.tag(sentences, n_best=4)):
        batch = SentenceBatch([words])
        scores = head(model.encode(batch), batch).tolist()
        paths = [
            path
            for path in itertools.product(range(len(names)), repeat=len(words))
            if not scheme or not count_ill_formed([names[label] for label in path], "BIOUL")
        ]
        totals = [
            sum(scores[place][label] for place, label in enumerate(path))
            + sum(transitions[pair] for pair in itertools.pairwise(path))
            + start[path[0]]
            + end[path[-1]]
            for path in paths
        ]
        chances = torch.tensor(totals).softmax(0).tolist()
        ranked = sorted(zip(chances, map(head.labels.to_tags, paths)), reverse=True)
        mass = Counter()
        for chance, tags in ranked:
            for event in [*enumerate(tags), *extract_spans(tags)]:
                mass[event] += chance
        assert result.tags == ranked[0][1]
        assert result.confidences == pytest.approx(
            [mass[event] for event in enumerate(result.tags)], abs=1e-5
        )
        assert [(best.probability, best.tags) for best in result.n_best] == [
            (pytest.approx(chance, abs=1e-5), tags) for chance, tags in ranked[:4]
        ]
        if scheme:
            assert [(s.label, s.start, s.end, s.probability) for s in result.spans] == [
                (*span, pytest.approx(mass[span], abs=1e-5)) for span in extract_spans(result.tags)
            ]


def test_results_do_not_depend_on_the_batch(french):
    sentences = [["Il"], [], ["Le", "chat", "dort", "."] * 80, ["x" * 9000, "chat"], []]
    for words, together in zip(sentences, french.tag(sentences[::-1])[::-1], strict=True):
        (alone,) = french.tag([words])
        assert together.tokens == words and len(together.tags) == len(words)
        assert together.tags == alone.tags
        assert together.confidences == pytest.approx(alone.confidences, abs=1e-4)


def test_decomposed_accents_get_the_same_tags_and_keep_their_spelling(french):
    composed = ["Il", "a", "été", "très", "étonné"]
    decomposed = [unicodedata.normalize("NFD", word) for word in composed]
    first, second = french.tag([composed, decomposed])
    assert second.tokens == decomposed != composed
    assert (first.tags, first.confidences) == (second.tags, pytest.approx(second.confidences))


@pytest.mark.parametrize(
    "sentence",
    [
        "Le chat",
        {"sentence": "Le chat dort."},
        {"Le", "chat"},
        None,
        ["Le", ""],
        ["Le", 3],
        ["a"] * 10_001,
    ],
)
def test_bad_sentences_are_named(french, sentence):
    with pytest.raises(InputError, match="Sentence 2"):
        french.tag([["Oui"], sentence])


def test_the_predictor_is_the_default_and_takes_both_shapes(span_run):
    predictor = Predictor.from_archive(load_archive(span_run / "model.tar.gz"))
    inputs = [{"sentence": "ferries link Cape  Verde."}, {"sentence": " "}, {"tokens": ["Ada"]}]
    first, empty, last = json.loads(json.dumps(predictor.predict_batch_json(inputs)))
    assert first["tokens"] == ["ferries", "link", "Cape", "Verde", "."]
    assert first["tags"] == ["O", "O", "B-LOC", "I-LOC", "O"]
    assert first["spans"] == [
        {"label": "LOC", "start": 2, "end": 4, "probability": pytest.approx(0.75, abs=0.25)}
    ]
    assert empty == {"tokens": [], "tags": [], "confidences": [], "spans": []}
    assert last["tags"] == predictor.predict_json(inputs[2])["tags"] == ["B-PER"]


def test_what_is_no_model_gets_a_message(sample_run, tmp_path):
    (tmp_path / "cut.tar.gz").write_bytes((sample_run / "model.tar.gz").read_bytes()[:3000])
    for path in (tmp_path / "cut.tar.gz", tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match="Give a model.tar.gz"):
            Tagger.load(path)


def test_a_later_format_is_refused(sample_run, tmp_path):
    run = shutil.copytree(sample_run, tmp_path / "run")
    (run / "at_allennlp.json").write_text('{"format_version": 3}')
    with pytest.raises(InputError, match="format version 3"):
        Tagger.load(run)


def test_an_archive_of_format_1_still_opens():
    """fixtures/archives/README.md says how it was made. Never make it again: add a migration."""
    folder = Path(__file__).parents[1] / "fixtures" / "archives"
    expected = json.loads((folder / "format_1.json").read_text())
    (result,) = Tagger.load(folder / "format_1.tar.gz").tag([expected["tokens"]])
    assert result.tags == expected["tags"]
    assert result.confidences == pytest.approx(expected["confidences"], abs=1e-4)


def test_an_archive_of_format_2_still_opens():
    folder = Path(__file__).parents[1] / "fixtures" / "archives"
    expected = json.loads((folder / "format_2.json").read_text())
    (result,) = Tagger.load(folder / "format_2.tar.gz").tag([expected["tokens"]])
    assert list(result.columns) == list(expected["columns"])
    for name, column in expected["columns"].items():
        assert result.columns[name].tags == column["tags"]
        assert result.columns[name].confidences == pytest.approx(column["confidences"], abs=1e-4)


def test_threads_share_a_tagger_and_leave_torch_its_threads(french):
    sentences, before = [["Le", "chat", "dort", "."] * 20] * 30, torch.get_num_threads()
    expected = french.tag(sentences)
    torch.set_num_threads(2)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(result == expected for result in pool.map(french.tag, [sentences] * 24))
        with ThreadPoolExecutor(1) as pool:  # A new thread starts from the last count set.
            assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


FORKING = """
import multiprocessing, sys, torch
from at_allennlp import Tagger

def work(path):
    tagger = Tagger.load(path)
    torch.ones(1_000_000).exp().sum()  # as loading does with a large model
    return tagger.tag([["Le", "chat"]])[0].tags

torch.set_num_threads(2)
expected = work(sys.argv[1])
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(work, sys.argv[1:]).get(60) == expected
"""


def test_a_forked_worker_loads_and_tags(sample_run):
    archive = sample_run / "model.tar.gz"
    subprocess.run([sys.executable, "-c", FORKING, archive], check=True, capture_output=True)
