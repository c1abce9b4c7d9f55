"""Probing a trained model: on noisy text, under the paper's attack, and by its word vectors.

The noise is seeded. Every model meets the same damaged sentences, so scores can be paired.
"""

import random
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy
import torch
from allennlp.modules import Embedding
from more_itertools import flatten, map_reduce
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize as unit_rows

from at_allennlp.adversarial.perturbations import Ball
from at_allennlp.adversarial.taps import find_embeddings, tapped
from at_allennlp.evaluation.scoring import Tags, score_counts
from at_allennlp.formats.labels.schemes import extract_spans
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.modules.inputs.parts import EmbeddingSite
from at_allennlp.modules.run_files import load_tensors
from at_allennlp.report.runs import Run
from at_allennlp.sentence import TAGS
from at_allennlp.tagger import Tagger
from at_allennlp.training.building import INITIAL_WORD_TABLE
from at_allennlp.words.spelling import normalize

ATTACK_SIZES = (0.01, 0.02, 0.05, 0.1, 0.2)
ROBUSTNESS_WORDS = 3000
_BATCH_SENTENCES = 50
TYPO_RATE = 0.2
# Only Latin, Greek and Cyrillic accents: in other scripts combining marks are vowels.
_ACCENTS = re.compile("[\u0300-\u036f]")
# As a scanner misreads Latin letters.
_LOOK_ALIKES = str.maketrans({"o": "0", "O": "0", "l": "1", "I": "1", "S": "5", "m": "rn"})
_PAPER_TAGS = (("NOUN", "VERB", "ADJ", "ADV"), ("NN", "VB", "JJ", "RB"))
_PICTURED_WORDS = 100  # of each tag


def _typo(word: str, generator: random.Random) -> str:
    if len(word) < 3 or not any(map(str.isalpha, word)) or not _strikes(generator):
        return word
    places = range(len(word))
    dropped = [word[:at] + word[at + 1 :] for at in places]
    doubled = [word[: at + 1] + word[at:] for at in places]
    swapped = [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in places[:-1]]
    return generator.choice([typo for typo in dropped + doubled + swapped if typo != word])


def _strip_accents(word: str, _: random.Random) -> str:
    return normalize(_ACCENTS.sub("", unicodedata.normalize("NFD", word)))


def _cut_short(word: str, generator: random.Random) -> str:
    return word[:4] + "." if len(word) > 6 and word.isalpha() and _strikes(generator) else word


def _look_alikes(word: str, generator: random.Random) -> str:
    return word.translate(_LOOK_ALIKES) if _strikes(generator) else word


def _misdecode(word: str, _: random.Random) -> str:
    return word.encode(errors="replace").decode("latin-1")


def _strikes(generator: random.Random) -> bool:
    return generator.random() < TYPO_RATE


NOISES: dict[str, Callable[[str, random.Random], str]] = {
    "none": lambda word, _: word,
    "typos": _typo,
    "lower case": lambda word, _: word.lower(),
    "upper case": lambda word, _: word.upper(),
    "no accents": _strip_accents,
    # No shipped adversary makes these, so they show whether its lesson carries over.
    "cut short": _cut_short,
    "look-alikes": _look_alikes,
    "wrong encoding": _misdecode,
}


def add_noise(sentences: Sequence[Sequence[str]], noise: str) -> list[list[str]]:
    """The sentences under one of NOISES, word for word. No word becomes empty."""
    generator = random.Random(0)
    damage = NOISES[noise]
    return [[damage(normalize(word), generator) or word for word in words] for words in sentences]


def sample_sentences(lengths: Sequence[int], words: int) -> list[int]:
    """Indices of a fixed random sample that just reaches `words` words, or of all sentences."""
    order = list(range(len(lengths)))
    random.Random(0).shuffle(order)
    chosen = []
    for index in order:
        if words <= 0:
            break
        chosen.append(index)
        words -= lengths[index]
    return sorted(chosen)


def measure_robustness(tagger: Tagger, run: Run, tags: list[list[str]]) -> dict[str, Any]:
    """`score_counts` on a sample of the scored sentences, whose clean `tags` are given."""
    text, column = run.gold(run.split), run.column or TAGS
    sample = sample_sentences(list(map(len, text.words)), ROBUSTNESS_WORDS)
    sample = [index for index in sample if any(text.tags[index])]
    words, gold = [text.words[i] for i in sample], [text.tags[i] for i in sample]

    def counts(predicted: Sequence[Tags]) -> list[list[int]]:
        wanted, found = run.as_scored(gold, gold), run.as_scored(gold, predicted)
        return score_counts(wanted, found, spans=run.metric == "f1").tolist()

    attacked = attacked_tags(tagger, words, gold, ATTACK_SIZES, column)
    noise, changed = {}, {}
    for name in NOISES:
        noisy = add_noise(words, name)
        noise[name] = counts([s.columns[column].tags for s in tagger.tag(noisy, confidences=False)])
        differ = [normalize(old) != new for old, new in zip(flatten(words), flatten(noisy))]
        changed[name] = sum(differ) / max(len(differ), 1)
    attack = [counts([tags[index] for index in sample]), *map(counts, attacked)]
    return {"attack": attack, "noise": noise, "changed": changed}


def _attackable(model: torch.nn.Module) -> dict[str, torch.nn.Module]:
    """The model's embedding sites; or without any, its word, character and subword tables."""
    if any(isinstance(module, EmbeddingSite) for module in model.modules()):
        return find_embeddings(model, None)
    return {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, Embedding) or name.endswith("word_embeddings")
    }


def attacked_tags(
    tagger: Tagger,
    sentences: Sequence[Sequence[str]],
    gold_tags: Sequence[Tags],
    alphas: Sequence[float],
    column: str = TAGS,
) -> list[list[list[str]]]:
    """For each alpha, the sentences' tags after the paper's one-step attack on all embeddings."""
    network: Any = tagger.network
    model = network.model
    results: list[list[list[str]]] = [[] for _ in alphas]
    embeddings = _attackable(model)
    for start in range(0, len(sentences), _BATCH_SENTENCES):
        part = slice(start, start + _BATCH_SENTENCES)
        inputs = network.inputs(sentences[part], {column: gold_tags[part]})
        # cuDNN has no backward pass outside training.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            with tapped(embeddings, inputs) as taps:
                loss = model(**inputs)["loss"]
            gradient = torch.autograd.grad(loss, [tap.offset for tap in taps])
        direction = Ball(taps, alpha=1.0).steepest(list(gradient))
        for alpha, tags in zip(alphas, results, strict=True):
            with tapped(embeddings, inputs, [alpha * offset for offset in direction]):
                with torch.no_grad():
                    tags.extend(each.tags for each in network.predict_batch(inputs)[column])
    model.get_metrics(reset=True)
    return results


@torch.no_grad()
def measure_clusters(model: Any, run: Run) -> dict[str, Any] | None:
    """Tightness and 2-D points by stage and tag. The model is left with its initial word table."""
    table = model.word_embedding if isinstance(model, SequenceTagger) else None
    # Words unseen in training share one vector, which would pass for a tight cluster.
    seen = {normalize(word) for words in run.text("train").words for word in words}
    tagged = ((normalize(word), tag) for word, tag in _tagged_words(run))
    clusters = choose_clusters((word, tag) for word, tag in tagged if word in seen)
    if table is None or not table.weight.requires_grad or not clusters:
        return None
    words = [word for cluster in clusters.values() for word in cluster]
    stages = {"trained": _describe(clusters, model.word_lexicon(table, words, 0).numpy())}
    if (run.folder / INITIAL_WORD_TABLE).exists():
        table.weight.data = load_tensors(run.folder / INITIAL_WORD_TABLE)
        stages["initial"] = _describe(clusters, model.word_lexicon(table, words, 0).numpy())
    return stages


def choose_clusters(tagged_words: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """The distinct words of the paper's four tags; in another tag set, of the four largest."""
    words = map_reduce(sorted(set(tagged_words)), lambda pair: pair[1], lambda pair: pair[0])
    usable = sorted((t for t in words if len(words[t]) > 1), key=lambda t: (-len(words[t]), t))
    chosen = usable[:4]
    for tags in _PAPER_TAGS:
        if sum(tag in usable for tag in tags) > 1:
            chosen = [tag for tag in tags if tag in usable]
    return {tag: words[tag] for tag in chosen}


def tightness(vectors: numpy.ndarray) -> float:
    """The mean cosine over all pairs of different rows, without forming the pairs."""
    units = unit_rows(vectors.astype(float))
    total = units.sum(axis=0)
    return float((total @ total - (units**2).sum()) / (len(units) * (len(units) - 1)))


def _describe(clusters: dict[str, list[str]], vectors: numpy.ndarray) -> dict[str, Any]:
    """`vectors` has a row for each of the clusters' words, in their order."""
    directions = numpy.pad(unit_rows(vectors.astype(float)), [(0, 0), (0, 1)])  # two axes at least
    points = PCA(2, svd_solver="full").fit_transform(directions).round(3)
    bounds = numpy.cumsum([len(words) for words in clusters.values()])[:-1]
    parts = zip(clusters, numpy.split(vectors, bounds), numpy.split(points, bounds))
    return {
        tag: {
            "words": len(rows),
            "tightness": tightness(rows),
            "points": random.Random(0).sample(own.tolist(), min(len(rows), _PICTURED_WORDS)),
        }
        for tag, rows, own in parts
    }


def _tagged_words(run: Run) -> Iterator[tuple[str, str]]:
    for words, tags in zip(*run.text(run.split), strict=True):
        if run.metric == "f1":
            for span in extract_spans(tags):
                yield from ((word, span.label) for word in words[span.start : span.end])
        else:
            yield from ((word, tag) for word, tag in zip(words, tags) if tag is not None)
