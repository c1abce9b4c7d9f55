"""The commands of docs/jobs.md, as the page has them, on small files and tiny models."""

import csv
import json
import re
import shlex
from pathlib import Path

import pytest
from allennlp.common import file_utils

from at_allennlp import Tagger
from at_allennlp.formats.reading import read_sentences

ROOT = Path(__file__).parents[1]
INTRODUCTION, *SECTIONS = (ROOT / "docs" / "jobs.md").read_text(encoding="utf-8").split("\n## ")
JOBS = {section.partition("\n")[0]: section for section in SECTIONS}
SAMPLE = Path("fixtures/sample")

# Added to the copied configs: no download, and few, small steps.
SMALL = {
    "model": {"subword_vectors": None, "encoder": {"hidden_size": 16}},
    "epoch_budget": {"fewest": 3, "most": 3},
    "data_loader": {"batch_size": 8},
    "trainer": {"optimizer": {"lr": 0.02}},
}
ENCODER = {"model_name": str(ROOT / "fixtures/archives/encoder"), "layers": [2], "output_dim": 8}


def code_in(text, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def change_config(name, changes):
    """Key by key, as jsonnet's `+:` does."""
    path = Path("configs", f"{name}.jsonnet")
    path.write_text(path.read_text() + "+" + json.dumps(changes).replace('": {', '"+: {'))


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """Runs a section's commands in the folder that the page makes first, and gives their output."""

    def run(section):
        printed = ""
        for line in code_in(section, "sh").replace("\\\n", "").splitlines():
            program, *arguments = shlex.split(line)
            if program == "cd":
                monkeypatch.chdir(*arguments)
                continue
            status, out, err = cli(*arguments)
            assert (program, status) == ("at-allennlp", 0), f"{line}\n{err}"
            printed += out
        return printed

    monkeypatch.setattr(file_utils, "CACHE_ROOT", tmp_path / "cache")
    monkeypatch.setenv("ALLENNLP_CACHE_ROOT", str(tmp_path / "cache"))
    monkeypatch.setenv("AT_ALLENNLP_ENCODER", ENCODER["model_name"])
    monkeypatch.chdir(tmp_path)
    run(INTRODUCTION)
    change_config("columns_at", SMALL)
    for name in ("context/columns_at", "context/ud_parse_at"):
        change_config(name, SMALL)
        change_config(name, {"model": {"context": ENCODER}})
    return run


def story(number):
    """A text as doccano exports it."""
    person = ["Ada", "Jo March", "Omar"][number % 3]
    place = ["Oslo", "Cape Verde", "Lima", "Quito"][number % 4]
    verb = ["visits", "leaves", "likes", "paints", "maps"][number % 5]
    text = f"{person} {verb} {place}{['', ' again', ' today'][number // 60]}."
    start = text.index(place)
    return {"text": text, "label": [[0, len(person), "PER"], [start, start + len(place), "LOC"]]}


def write_lines(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def test_entities_from_annotations_to_a_service(run):
    job = JOBS["Entities from annotations to a service"]
    stories = [story(number) for number in range(180)]
    write_lines("annotations.jsonl", map(json.dumps, stories[:100]))
    write_lines("gold.jsonl", map(json.dumps, stories[100:120]))
    write_lines("news.txt", (each["text"] for each in stories[120:]))
    with open("reviews.csv", "w", newline="") as file:
        csv.writer(file).writerows([["id", "text"], *enumerate(s["text"] for s in stories[:8])])

    run(job)

    assert 5 < len(list(read_sentences("more.xlsx"))) <= 15  # Near copies are left out.
    first = json.loads(Path("entities.jsonl").read_text().splitlines()[0])
    assert [each["text"] for each in first["entities"]] == ["Ada", "Oslo"]
    service = {}
    exec(code_in(job, "python"), service)
    assert service["entities"]("Ada visits Cape Verde.") == [("Ada", "PER"), ("Cape Verde", "LOC")]


def tree(number):
    noun = ["owl", "fox", "hen", "cat", "ant"][number % 5]
    verb = ["hunt", "hide", "run"][number % 3]
    place = ["here", "there", "now", "again"][number % 4]
    rows = [
        "1 The the DET DT _ 2 det _ _",
        f"2 {noun} {noun} NOUN NN Number=Sing 3 nsubj _ _",
        f"3 {verb}s {verb} VERB VBZ Tense=Pres 0 root _ _",
        f"4 {place} {place} ADV RB _ 3 advmod _ SpaceAfter=No",
        "5 . . PUNCT . _ 3 punct _ _",
    ]
    return "".join(row.replace(" ", "\t") + "\n" for row in rows)


def test_a_treebank_from_text_to_trees(run):
    write_lines("train.conllu", map(tree, [*range(48)] * 2))
    write_lines("dev.conllu", map(tree, range(48, 54)))
    write_lines("test.conllu", map(tree, range(54, 60)))
    write_lines("story.txt", ["The fox hunts here.", "", "The owl hides again."])

    printed = run(JOBS["A treebank from text to trees"])

    assert "LAS" in printed and "Sentences" in printed
    rows = [line.split("\t") for line in Path("story.conllu").read_text().splitlines()]
    roots = [row[1:4] for row in rows if row[6:8] == ["0", "root"]]
    assert roots == [["hunts", "hunt", "VERB"], ["hides", "hide", "VERB"]]


def test_a_language_with_no_labels(run):
    """French stands for both languages, as a tiny random encoder carries nothing over."""
    sentences = (SAMPLE / "train.conllu").read_text(encoding="utf-8").split("\n\n")
    write_lines("french.conllu", (f"{each}\n" for each in sentences[:90]))
    write_lines("romanian.txt", re.findall("# text = (.*)", "\n".join(sentences[90:])))

    run(JOBS["A language with no labels"])

    assert len(list(read_sentences("romanian.tsv"))) == 50
    for model in ("teacher", "both", "student"):
        assert Tagger.load(f"runs/{model}").evaluate(SAMPLE / "test.conllu")["accuracy"] > 0.6


def test_a_study_of_the_method(run):
    run(JOBS["A study of the method"])

    results = json.loads(Path("runs/study/report/results.json").read_bytes())
    variants = sorted(each["variant"] for each in results["runs"])
    assert variants == ["adversarial"] * 2 + ["baseline"] * 2
    assert Path("runs/study/report/report.html").is_file()
