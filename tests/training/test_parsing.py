"""Models with trees, from the treebank to UD's own validator and scorer."""

import json
import random
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy
import pytest
import spacy
import torch
from udtools import udeval

from at_allennlp import Tagger
from at_allennlp.data.readers import ColumnReader, ConlluReader
from at_allennlp.decoding import trees
from at_allennlp.errors import InputError
from at_allennlp.formats.conllu.treebank_text import read_written, text_of
from at_allennlp.report import analyze
from at_allennlp.spacy_component import make_component

WORDS = "The owl sees her mouse .".split()
HEADS, DEPRELS = [2, 3, 0, 5, 3, 3], ["det", "nsubj", "root", "nmod:poss", "obj", "punct"]
ARCS = [f"{head}:{relation}" for head, relation in zip(HEADS, DEPRELS)]


def write_treebank(path, count, is_odd=False):
    """A fifth has no trees. An odd one has trees and tokens that no model would give instead."""
    draw, text = random.Random(path.name), ""
    for number in range(count):
        nouns = draw.sample(["owl", "mouse", "fox", "café", "hen"], 2)
        rows = [("The", "DET", "det")] + [("old", "ADJ", "amod")] * draw.randint(0, 2)
        subject = len(rows) + 1
        rows = [(*row, subject) for row in rows] + [(nouns[0], "NOUN", "nsubj", subject + 1)]
        rows.append((draw.choice(["sees", "hunts"]), "VERB", "root", 0))
        if draw.random() < 0.7:
            rows.append(("her", "PRON", "nmod" if is_odd else "nmod:poss", subject + 3))
            word = f"{nouns[1]} pie" if is_odd and number % 3 == 0 else nouns[1]
            rows.append((word, "NOUN", "obl" if is_odd and number % 2 else "obj", subject + 1))
        rows.append((".", "PUNCT", "punct", subject + (not is_odd or number % 4 > 0)))
        for place, (word, upos, relation, head) in enumerate(rows, 1):
            arc = f"{head}\t{relation}" if is_odd or number % 5 else "_\t_"
            misc = "SpaceAfter=No" if place == len(rows) - 1 else "_"
            text += f"{place}\t{word}\t{word.lower()}\t{upos}\t_\t_\t{arc}\t_\t{misc}\n"
        text += "\n"
    path.write_text(text, encoding="utf-8")
    return str(path)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    return {
        "train_data_path": write_treebank(folder / "train.conllu", 200),
        "validation_data_path": write_treebank(folder / "dev.conllu", 15),
        "test_data_path": write_treebank(folder / "test.conllu", 30, is_odd=True),
    }


@pytest.fixture(scope="module")
def run(train, files):
    return train("ud_parse_at", {**files, "trainer.num_epochs": 10, "trainer.optimizer.lr": 0.01})


def test_the_archive_and_the_export_give_the_same_tree(run):
    archive, export = (Tagger.load(run / name) for name in ("model.tar.gz", "tagger.zip"))
    sentences = [WORDS, [], ["."], "owl owl . sees The".split()]
    for ours, theirs in zip(archive.tag(sentences), export.tag(sentences), strict=True):
        assert ours.columns["arcs"].tags == theirs.columns["arcs"].tags
        expected = pytest.approx(theirs.columns["arcs"].confidences, abs=0.02)
        assert ours.columns["arcs"].confidences == expected
    (result,) = export.tag([WORDS])
    assert (result.heads, result.deprels, result.columns["arcs"].tags) == (HEADS, DEPRELS, ARCS)
    assert (result.to_json()["heads"], result.to_json()["deprels"]) == (HEADS, DEPRELS)


@pytest.mark.parametrize("most_words", [500, 4])
def test_the_loss_is_that_of_the_decoders_confidences(run, monkeypatch, most_words):
    monkeypatch.setattr(trees, "MOST_WORDS", most_words)
    tagger, texts = Tagger.load(run / "model.tar.gz"), ["owl owl . sees The".split(), WORDS]
    found = [each.columns["arcs"] for each in tagger.tag(texts)]
    # The arcs that join pieces have no probability.
    gold = [[arc if p else None for arc, p in zip(c.tags, c.confidences)] for c in found]
    loss = tagger.network.model(**tagger.network.inputs(texts, {"arcs": gold}))["loss"]
    logs = [numpy.log(share) for column in found for share in column.confidences if share]
    assert loss.item() == pytest.approx(-sum(logs) / 2, rel=1e-3)


def test_a_belief_about_trees_differs_from_another_and_not_from_itself(run):
    network = Tagger.load(run / "model.tar.gz").network
    head, batch = network.model.heads["arcs"], network.inputs([WORDS, ["."]])["sentences"]
    scores = head(network.model.encode(batch), batch)
    with torch.no_grad():
        target = head.distribution(scores, batch)
    assert target.divergence_to(head.distribution(scores, batch)).item() == pytest.approx(0)
    assert target.divergence_to(head.distribution(scores.flip(0), batch)) > 1


@pytest.mark.parametrize("flags", [[], ["--rules"]])
def test_running_text_passes_uds_validator(run, cli, tmp_path, flags):
    text = "The café sees her owl.The fox hunts.\n\nOwls!「Foxes。」Hens。hen\u00a0 <\tb>\n"
    (tmp_path / "in.txt").write_text(unicodedata.normalize("NFD", text), encoding="utf-8")
    output = tmp_path / "out.conllu"
    assert cli("tag", run, tmp_path / "in.txt", "-o", output, *flags)[0] == 0
    command = [Path(sys.executable).with_name("udvalidate"), "--lang", "ud", "--level", "2", output]
    verdict = subprocess.run(command, capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr
    assert text_of(read_written(output)).split() == text.split()


@pytest.mark.parametrize("flags", [[], ["--from-text"]])
def test_evaluate_equals_uds_scorer(run, files, cli, tmp_path, metrics_of, flags):
    gold = source = files["test_data_path"]
    if flags:
        source = tmp_path / "test.txt"
        source.write_text(text_of(read_written(gold)), encoding="utf-8")
    cli("tag", run, source, "-o", tmp_path / "out.conllu")
    theirs = udeval.evaluate(*map(udeval.load_conllu_file, [gold, tmp_path / "out.conllu"]))
    _, out, _ = cli("evaluate", run / "tagger.zip", gold, *flags, "--output-file", tmp_path / "m")
    ours = metrics_of(tmp_path, "m")
    assert 0.5 < ours["LAS"] < ours["UAS"] < 1 and (not flags or ours["Words"] < 1)
    for name in ("UAS", "LAS"):
        assert ours[name] == pytest.approx(theirs[name].f1)
        assert f"{100 * ours[name]:.2f}" in out
        assert flags or metrics_of(run)[f"test_{name}"] == pytest.approx(ours[name])


@pytest.mark.parametrize(
    "content, format, columns",
    [
        (" ".join(WORDS), "conllu", ["arcs"]),
        (" ".join(WORDS), "jsonl", ["arcs"]),
        (" ".join(WORDS), "columns", {"arcs": 4}),
        ("# global.columns = FORM\n" + "\n".join(WORDS) + "\n", "conllu", ["upos", "arcs"]),
    ],
)
def test_the_trees_that_we_write_read_back(run, cli, tmp_path, content, format, columns):
    (tmp_path / "in").write_text(content)
    given = "conllu" if content[0] == "#" else "lines"
    flags = "--format", given, "--output-format", format, "-o", tmp_path / f"out.{format}"
    assert cli("tag", run, tmp_path / "in", *flags)[0] == 0
    (sentence,) = ColumnReader(columns=columns).read_text([flags[-1]]).sentences
    assert sentence.columns["arcs"] == ARCS


def test_a_model_without_trees_leaves_them_alone(full_run, files, cli, tmp_path):
    cli("tag", full_run, files["test_data_path"], "-o", tmp_path / "out.conllu")
    reader = ConlluReader(columns=["arcs"])
    before, after = (
        reader.read_text([p]) for p in (files["test_data_path"], tmp_path / "out.conllu")
    )
    assert [s.tags for s in before.sentences] == [s.tags for s in after.sentences]


def test_spacy_gets_heads_and_relations(run):
    nlp = spacy.blank("en")
    doc = make_component(nlp, "trees", str(run))(nlp("The owl sees her mouse.\n\nThe fox hunts."))
    assert [token.head.i for token in doc] == [1, 2, 2, 4, 2, 2, 5, 8, 9, 9, 9]
    assert [token.dep_ for token in doc[:7]] == [*DEPRELS[:2], "ROOT", *DEPRELS[3:], "dep"]
    assert [sentence.root.text for sentence in doc.sents] == ["sees", "hunts"]


def read_arcs(folder, *arcs):
    rows = (f"{n}\tword\t_\tX\t_\t_\t{arc}\t_\t_\n" for n, arc in enumerate(arcs, 1))
    (folder / "a.conllu").write_text("".join(rows))
    return ConlluReader(columns=["arcs"]).read_text([folder / "a.conllu"]).sentences[0].tags


def test_heads_may_be_unknown_or_have_no_relation(tmp_path):
    assert read_arcs(tmp_path, "_\t_", "3\t_", "0\troot") == [None, "3:_", "0:root"]
    assert read_arcs(tmp_path, "0\t_", "0\t_") == [None, None]


@pytest.mark.parametrize("arc", ["2\tdep", "3\tdep", "-1\tdep", "x\tdep", "1\t", "\tdep"])
def test_an_impossible_head_is_refused_with_its_line(tmp_path, arc):
    with pytest.raises(InputError, match="line 2: word 2 of 2"):
        read_arcs(tmp_path, "0\troot", arc)


def test_a_report_is_about_las(run, tmp_path, metrics_of):
    analyze([run], tmp_path, column="arcs")
    tables = json.loads((tmp_path / "results.json").read_text())["tables"]
    score = tables["scores"][0]
    assert score["metric"] == "LAS"
    assert (
        score["mean"]
        == tables["noise"][0]["mean"]
        == pytest.approx(100 * metrics_of(run)["test_LAS"])
    )
    assert {"nmod", "root"} < {row["label"] for row in tables["labels"]}


def test_a_study_of_one_file_is_about_las(files, cli, tmp_path):
    small = {"model.subword_vectors": None, "model.encoder.hidden_size": 8}
    settings = json.dumps({**small, "trainer.num_epochs": 1, "seeds": [1]})
    flags = "--column", "arcs", "--folds", 2, "-o", settings, "-s", tmp_path
    status, out, err = cli("study", "--data", files["validation_data_path"], *flags)
    assert status == 0 and " LAS, " in out, err
