"""The CoNLL 2018 shared task's scores, for a treebank's own words."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from at_allennlp.evaluation.scoring import Tags
from at_allennlp.sentence import ARCS, known_tags

METRICS = ("UPOS", "XPOS", "UFeats", "AllTags", "Lemmas", "UAS", "LAS")
COUNTS = (*METRICS, *(f"{metric} right" for metric in METRICS), "Lemmas known")
_TAG_METRICS = {"upos": "UPOS", "xpos": "XPOS", "feats": "UFeats"}
# The task compared these features alone.
_UNIVERSAL_FEATURES = frozenset(
    "PronType NumType Poss Reflex Foreign Abbr Gender Animacy Number Case Definite Degree "
    "VerbForm Mood Tense Aspect Voice Evident Polarity Person Polite".split()
)

Columns = Mapping[str, Sequence[Tags]]


@lru_cache(maxsize=1 << 14)
def _universal(bundle: str) -> frozenset[str]:
    return frozenset(f for f in bundle.split("|") if f.partition("=")[0] in _UNIVERSAL_FEATURES)


def _head_of(arc: str | None) -> str | None:
    return arc and arc.partition(":")[0]


def _relation_of(arc: str | None) -> str | None:
    """Without its subtype, which the task did not compare."""
    return known_tags([arc.split(":")[1]])[0] if arc else None


def as_relations(gold: Sequence[Tags], predicted: Sequence[Tags]) -> list[list[str | None]]:
    """Arcs as plain tags whose accuracy is LAS: a word's relation, if its head is the gold one."""
    return [
        [
            _relation_of(arc) if _head_of(arc) == _head_of(wanted) else "(wrong head)"
            for wanted, arc in zip(*both, strict=True)
        ]
        for both in zip(gold, predicted, strict=True)
    ]


def _pairs(gold: Columns, predicted: Columns, name: str) -> list[tuple[str | None, str | None]]:
    sentences = zip(gold[name], predicted[name], strict=True)
    return [pair for both in sentences for pair in zip(*both, strict=True)]


def count_conll18(gold: Columns, predicted: Columns, absent: Collection[str] = ()) -> Counter[str]:
    """For each metric M, the words scored as `M` and those right as `M right`.

    `absent` are columns that the treebank lacks, and so cannot be wrong in AllTags.
    """
    # For each word: whether it is right, or None if its gold value is unknown.
    verdicts: dict[str, list[bool | None]] = {}
    for name in gold.keys() & predicted.keys() & {*_TAG_METRICS, "lemma"}:
        pairs = _pairs(gold, predicted, name)
        if name == "feats":
            found = [g and _universal(g) == _universal(p or "") for g, p in pairs]
        else:
            found = [g and g == p for g, p in pairs]
        verdicts[name] = [None if verdict is None else bool(verdict) for verdict in found]

    scored = {metric: verdicts[name] for name, metric in _TAG_METRICS.items() if name in verdicts}
    if scored and all(name in verdicts or name in absent for name in _TAG_METRICS):
        words = zip(*scored.values(), strict=True)
        scored["AllTags"] = [None if set(word) == {None} else False not in word for word in words]
    if ARCS in gold and ARCS in predicted:
        pairs = _pairs(gold, predicted, ARCS)
        scored["UAS"] = [_head_of(g) == _head_of(p) for g, p in pairs if g]
        scored["LAS"] = [
            _head_of(g) == _head_of(p) and _relation_of(g) == _relation_of(p)
            for g, p in pairs
            if _relation_of(g)
        ]
    counts: Counter[str] = Counter()
    for metric, column in scored.items():
        counts[metric] = len(column) - column.count(None)
        counts[f"{metric} right"] = column.count(True)
    if "lemma" in verdicts:  # The task counts any lemma as right where the gold one is unknown.
        lemmas = verdicts["lemma"]
        counts["Lemmas"] = len(lemmas)
        counts["Lemmas right"] = len(lemmas) - lemmas.count(False)
        counts["Lemmas known"] = len(lemmas) - lemmas.count(None)
    return counts


def conll18_scores(counts: Counter[str]) -> dict[str, float]:
    """The metrics that have a gold value to go by."""
    return {
        metric: counts[f"{metric} right"] / counts[metric]
        for metric in METRICS
        if counts["Lemmas known" if metric == "Lemmas" else metric]
    }
