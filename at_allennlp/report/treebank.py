"""Finding the dependency trees behind a run's sentences, which the run itself does not keep."""

import hashlib
from collections import defaultdict, deque
from pathlib import Path

from conllu.parser import DEFAULT_FIELDS

from at_allennlp.formats.reading import read_sentences
from at_allennlp.report.parser import Tree
from at_allennlp.report.runs import Run
from at_allennlp.sentence import UNKNOWN_TAG

_HEAD, _RELATION = DEFAULT_FIELDS.index("head"), DEFAULT_FIELDS.index("deprel")


class NoTrees(Exception):
    """Why parsing does not apply to a data set."""


def read_treebank(run: Run) -> tuple[list[Tree], dict[int, Tree]]:
    """The trees to train a parser on, and the trees of the scored sentences by their index.

    The parser gets the whole training file whatever the tagger's share, less the scored sentences.
    """
    files = run.data["files"]
    is_conllu = run.config["dataset_reader"].get("type") == "conllu_tags" or all(
        ".conllu" in Path(file["path"]).suffixes for file in files["train"]
    )
    if run.metric == "f1" or not is_conllu or run.column not in (None, "upos", "xpos"):
        raise NoTrees("it is not a CoNLL-U treebank with part-of-speech tags")
    training = _read_trees(run, files["train"])
    if not training:
        raise NoTrees("its training file has no dependency trees")
    held_out = run.fold is not None or not files[run.split]
    waiting: dict[tuple[str, ...], deque[Tree]] = defaultdict(deque)
    for tree in training if held_out else _read_trees(run, files[run.split]):
        waiting[tuple(tree.words)].append(tree)
    scored = {
        index: trees.popleft()
        for index, words in enumerate(run.text(run.split).words)
        if (trees := waiting.get(tuple(words)))
    }
    if not scored:
        raise NoTrees("its scored sentences have no dependency trees")
    off_limits = {tuple(tree.words) for tree in scored.values()}
    training = [tree for tree in training if tuple(tree.words) not in off_limits]
    if not training:
        raise NoTrees("all of its training trees are among the scored sentences")
    return training, scored


def _read_trees(run: Run, files: list[dict[str, str]]) -> list[Tree]:
    """The sentences in which every word has a head and a relation."""
    reader, trees = run.config["dataset_reader"], []
    for file in files:
        path = Path(file["path"])
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != file["sha256"]:
            raise NoTrees(f"{path.name} has moved or changed since the run was trained")
        for sentence in read_sentences(
            path,
            "conllu",
            tag_column=run.column or reader.get("tag_column"),
            encoding=reader.get("encoding", "utf-8"),
        ):
            rows = [sentence.source_lines[row].split("\t") for row in sentence.word_rows]
            arcs = [(row[_HEAD].strip(), row[_RELATION].strip()) for row in rows]
            if all(h.isdecimal() and int(h) <= len(arcs) and r != "_" for h, r in arcs):
                tags = [tag or UNKNOWN_TAG for tag in sentence.tags]
                trees.append(Tree(sentence.words, tags, [(int(h), r) for h, r in arcs]))
    return trees
