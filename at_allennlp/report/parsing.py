"""Downstream parsing: a treebank's trees, and a biaffine parser small enough for a CPU."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from allennlp.common import Params
from allennlp.common.util import prepare_environment
from allennlp.data import Batch, Instance, Vocabulary
from allennlp.data.fields import SequenceLabelField
from allennlp.data.samplers import BucketBatchSampler
from allennlp.data.token_indexers import SingleIdTokenIndexer
from allennlp.models import Model
from allennlp_models.structured_prediction import UniversalDependenciesDatasetReader
from conllu.parser import DEFAULT_FIELDS
from more_itertools import constrained_batches, map_reduce
from tqdm import trange

from at_allennlp.files import checksum, replacing
from at_allennlp.formats.conllu.lines import column_of
from at_allennlp.formats.reading import read_sentences
from at_allennlp.modules.run_files import load_tensors
from at_allennlp.report.runs import Run
from at_allennlp.sentence import UNKNOWN_TAG

_MODEL = {
    "type": "biaffine_parser",
    "text_field_embedder": {"token_embedders": {"tokens": {"embedding_dim": 64}}},
    "pos_tag_embedding": {"embedding_dim": 48, "vocab_namespace": "pos"},
    "encoder": {
        "type": "lstm",
        "input_size": 112,
        "hidden_size": 100,
        "num_layers": 2,
        "dropout": 0.2,
        "bidirectional": True,
    },
    "arc_representation_dim": 100,
    "tag_representation_dim": 32,
    "dropout": 0.2,
    "input_dropout": 0.2,
}
_BATCH_SENTENCES = 32
_BATCH_PAIRS = 5_000  # Tree decoding holds a score for every relation between every two words.
_OPTIMIZER: Any = {"lr": 0.006, "betas": (0.9, 0.9)}
_HEAD, _RELATION = DEFAULT_FIELDS.index("head"), DEFAULT_FIELDS.index("deprel")
_READER = UniversalDependenciesDatasetReader(
    {"tokens": SingleIdTokenIndexer(lowercase_tokens=True)}
)
# The reader's "pos" namespace is padded on purpose, which AllenNLP would warn of.
SequenceLabelField._already_warned_namespaces.add("pos")

Arcs = list[tuple[str, int]]  # each word's relation and head
Tagged = tuple[tuple[str, ...], tuple[str, ...]]  # words and tags


class Tree(NamedTuple):
    """A sentence of a treebank."""

    words: tuple[str, ...]
    tags: tuple[str, ...]
    arcs: Arcs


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
    candidates = training if held_out else _read_trees(run, files[run.split])
    by_words = map_reduce(candidates, lambda tree: tree.words)
    sentences = enumerate(map(tuple, run.text(run.split).words))
    scored = {index: by_words[words].pop(0) for index, words in sentences if by_words.get(words)}
    off_limits = {tree.words for tree in scored.values()}
    training = [tree for tree in training if tree.words not in off_limits]
    if not scored or not training:
        raise NoTrees("it needs dependency trees for scored sentences, and for others to train on")
    return training, scored


def _read_trees(run: Run, files: list[dict[str, str]]) -> list[Tree]:
    """The sentences in which every word has a head and a relation."""
    reader, trees = run.config["dataset_reader"], []
    column, encoding = run.column or reader.get("tag_column"), reader.get("encoding", "utf-8")
    for file in files:
        path = Path(file["path"])
        if not path.is_file() or checksum(path) != file["sha256"]:
            raise NoTrees(f"{path.name} has moved or changed since the run was trained")
        for sentence in read_sentences(path, "conllu", tag_column=column, encoding=encoding):
            fields = zip(column_of(sentence, _RELATION), column_of(sentence, _HEAD))
            arcs = [(relation.strip(), head.strip()) for relation, head in fields]
            if all(r != "_" and h.isdecimal() and int(h) <= len(arcs) for r, h in arcs):
                tags = tuple(tag or UNKNOWN_TAG for tag in sentence.tags)
                trees.append(Tree(tuple(sentence.words), tags, [(r, int(h)) for r, h in arcs]))
    return trees


def trained_parser(trees: Sequence[Tree], epochs: int, cache: Path) -> Model:
    """Its weights are kept under `cache`."""
    instances = [_READER.text_to_instance(*tree) for tree in trees]
    counts: Any = defaultdict(Counter)
    for instance in instances:  # from_instances would draw a progress bar
        instance.count_vocab_items(counts)
    # Words seen once become the unknown word, so that its vector is trained.
    vocab = Vocabulary(counts, min_count={"tokens": 2})
    prepare_environment(Params({}))
    model = Model.from_params(Params(_MODEL).duplicate(), vocab=vocab)
    recipe = json.dumps([_MODEL, _BATCH_SENTENCES, _OPTIMIZER, epochs, trees])
    weights = cache / f"parser-{hashlib.sha256(recipe.encode()).hexdigest()[:20]}.th"
    if not weights.exists():
        _train(model, instances, epochs)
        cache.mkdir(exist_ok=True)
        with replacing(weights) as partial:
            torch.save(model.state_dict(), partial)
    model.load_state_dict(load_tensors(weights))
    return model.eval()


def _train(model: Model, instances: list[Instance], epochs: int) -> None:
    # AllenNLP's trainer would bring its logs, checkpoints and a progress bar for each epoch.
    Batch(instances).index_instances(model.vocab)
    sampler = BucketBatchSampler(_BATCH_SENTENCES, sorting_keys=["words"])
    optimizer = torch.optim.Adam(model.parameters(), **_OPTIMIZER)
    steps = epochs * sampler.get_num_batches(instances)
    decay = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(1, 2 - 2 * n / steps))
    for _ in trange(epochs, desc="Training the parser", leave=False, disable=None):
        for indices in sampler.get_batch_indices(instances):
            optimizer.zero_grad()
            model(**Batch([instances[i] for i in indices]).as_tensor_dict())["loss"].backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimizer.step()
            decay.step()


def parse(parser: Model, sentences: set[Tagged]) -> dict[Tagged, Arcs]:
    ordered, parses = sorted(sentences, key=lambda each: (len(each[0]), each)), {}
    for batch in constrained_batches(ordered, _BATCH_PAIRS, get_len=_count_pairs, strict=False):
        outputs = parser.forward_on_instances([_READER.text_to_instance(*each) for each in batch])
        for each, output in zip(batch, outputs, strict=True):
            parses[each] = list(zip(output["predicted_dependencies"], output["predicted_heads"]))
    return parses


def _count_pairs(sentence: Tagged) -> int:
    return len(sentence[0]) ** 2


def attachment_counts(gold: Arcs, parsed: Arcs) -> dict[str, tuple[int, int]]:
    """The words right and the words scored, by each measure."""
    pairs = list(zip(gold, parsed, strict=True))
    return {
        "UAS": (sum(wanted[1] == found[1] for wanted, found in pairs), len(pairs)),
        "LAS": (sum(wanted == found for wanted, found in pairs), len(pairs)),
    }
