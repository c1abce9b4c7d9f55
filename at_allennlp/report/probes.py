"""Robustness: a tagger's scores on noisy text, and under the paper's attack.

The noise is seeded. Every model meets the same damaged sentences, so scores can be paired.
"""

import random
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import torch
from allennlp.modules import Embedding
from more_itertools import flatten

from at_allennlp.adversarial.perturbations import Ball
from at_allennlp.adversarial.taps import find_embeddings, tapped
from at_allennlp.evaluation.scoring import Tags, score_counts
from at_allennlp.modules.inputs.parts import EmbeddingSite
from at_allennlp.report.runs import Run
from at_allennlp.sentence import TAGS
from at_allennlp.tagger import Tagger
from at_allennlp.words.spelling import normalize

ATTACK_SIZES = (0.01, 0.02, 0.05, 0.1, 0.2)
ROBUSTNESS_WORDS = 3000
_BATCH_SENTENCES = 50
TYPO_RATE = 0.2
# Only Latin, Greek and Cyrillic accents: in other scripts combining marks are vowels.
_ACCENTS = re.compile("[\u0300-\u036f]")
# As a scanner misreads Latin letters.
_LOOK_ALIKES = str.maketrans({"o": "0", "O": "0", "l": "1", "I": "1", "S": "5", "m": "rn"})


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
