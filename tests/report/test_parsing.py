import hashlib
import itertools

import pytest

from at_allennlp.report.parsing import attachment_counts, read_treebank
from at_allennlp.report.runs import find_runs

# No word recurs, so only the tags can tell the parser which of the two trees a sentence has.
TREES = {"N V": [("nsubj", 2), ("root", 0)], "V N": [("root", 0), ("obj", 1)]}
TEST = ["N V", "V N"] * 2


@pytest.fixture
def treebank(tmp_path):
    numbers = itertools.count()

    def write(name, sentences, trees=True):
        lines, words = [], []
        for tags in sentences:
            words.append([f"w{next(numbers)}" for _ in range(2)])
            lines.append("1-2\tboth" + "\t_" * 8)
            for index, (word, tag, arc) in enumerate(zip(words[-1], tags.split(), TREES[tags]), 1):
                relation, head = arc if trees else "__"
                lines.append(f"{index}\t{word}\t_\t{tag}\t_\t_\t{head}\t{relation}\t_\t_")
            lines.append("")
        path = tmp_path / f"{name}.conllu"
        path.write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
        record = {"path": str(path), "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        return [record], [" ".join(sentence) for sentence in words]

    return write


def test_wrong_tags_cost_attachments(make_run, results_of, pick, treebank, tmp_path):
    (train, _), (test, words) = treebank("train", TEST * 16), treebank("test", TEST)
    files = {"train": train, "test": test}
    make_run(["V N", *TEST[1:]], TEST, words, files=files)
    make_run(TEST, TEST, words, files=files, adversary={})
    rows = results_of(parsing=True, parser_epochs=15)["tables"]["parsing"]
    assert pick(rows, "measure", "variant", "mean", "difference") == [
        (measure, *row)
        for measure in ("UAS", "LAS")
        for row in [("(gold tags)", 100, None), ("baseline", 75, None), ("adversarial", 100, 25)]
    ]
    [weights] = (tmp_path / "report" / "cache").iterdir()
    trained = weights.stat().st_mtime_ns  # New tags need the parser again, from its cache.
    make_run(TEST[::-1], TEST, words, files=files, seed=2)
    rows = results_of(parsing=True, parser_epochs=15)["tables"]["parsing"]
    assert pick(rows, "variant", "mean")[1] == ("baseline", 37.5)
    assert weights.stat().st_mtime_ns == trained


def test_attachment_scores():
    gold, parsed = [("det", 2), ("nsubj", 3), ("root", 0)], [("det", 3), ("obj", 3), ("root", 0)]
    assert attachment_counts(gold, parsed) == {"UAS": (2, 3), "LAS": (1, 3)}


def test_a_folds_parser_never_sees_that_fold(make_run, treebank):
    train, words = treebank("train", TEST)
    fold = {"index": 0, "count": 2}
    folder = make_run(TEST[1:3], TEST[1:3], words[1:3], files={"train": train}, fold=fold)
    training, scored = read_treebank(find_runs([folder], [])[0])
    assert [" ".join(tree.words) for tree in training] == [words[0], words[3]]
    assert [tree.arcs for tree in scored.values()] == [TREES["V N"], TREES["N V"]]


def test_without_trees_parsing_is_not_applicable(make_run, results_of, treebank, capsys):
    make_run(name="a")
    make_run(name="b", files={"train": treebank("b", TEST, trees=False)[0]})
    make_run(name="c", files={"train": treebank("c", TEST)[0]})
    treebank("c", TEST[:1])
    assert "parsing" not in results_of(parsing=True)["tables"]
    terminal = capsys.readouterr().out
    assert "not applicable to a: it is not a CoNLL-U treebank" in terminal
    assert "not applicable to b: its training file has no dependency trees" in terminal
    assert "not applicable to c: c.conllu has moved or changed" in terminal
