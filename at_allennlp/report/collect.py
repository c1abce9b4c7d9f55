"""Running each model once for all that the analyses need, and keeping the outcome."""

import gzip
import hashlib
import json
import os
import random
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy
from tqdm import tqdm

from at_allennlp.data.input_file import InputFile
from at_allennlp.errors import InputError
from at_allennlp.evaluation.calibration import reliability
from at_allennlp.evaluation.noise import NOISES, add_noise, sample_sentences
from at_allennlp.evaluation.scoring import score_counts
from at_allennlp.evaluation.tightness import choose_clusters, project, tightness
from at_allennlp.formats.destination import open_destination
from at_allennlp.formats.labels.schemes import extract_spans
from at_allennlp.report.probes import attacked_tags, share_states, word_vectors
from at_allennlp.report.runs import ARCHIVE, Run, Text
from at_allennlp.sentence import TAGS
from at_allennlp.tagger import Tagger
from at_allennlp.training.building import INITIAL_WORD_TABLE
from at_allennlp.training.pool import Failure, Pool

# Raise it whenever `observe` would give something else for the same run.
CACHE_VERSION = 3
ATTACK_SIZES = (0.01, 0.02, 0.05, 0.1, 0.2)
ROBUSTNESS_WORDS = 3000
_PICTURED_WORDS = 100  # of each tag
_RUNS_PER_WORKER = 4  # Fewer do not repay a worker's start-up.

Observation = dict[str, Any]


def observe_runs(
    runs: Sequence[Run], spare_cache: Path, workers: int, packages: Sequence[str] = ()
) -> dict[Run, Observation]:
    """Observe the runs that have no valid cache. `spare_cache` serves read-only run folders."""
    found = {run: _cached(run, spare_cache) for run in runs}
    missing = [run for run in runs if not found[run]]
    observed = _observe_each(missing, min(workers, len(missing) // _RUNS_PER_WORKER), packages)
    progress = tqdm(observed, "Analysing runs", len(missing), leave=False, disable=None)
    for run, observation in progress:
        found[run] = observation
        writable = os.access(run.folder, os.W_OK)
        path = _cache_paths(run, spare_cache)[0 if writable else 1]
        write_cache(path, {"key": _key(run), **observation})
    return found


def read_cache(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged, since it can be made again."""
    try:
        return json.loads(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError, zlib.error):
        return {}


def write_cache(path: Path, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_destination(path) as file:
        file.write(gzip.compress(json.dumps(content).encode(), compresslevel=3))


def observe(run: Run, packages: Sequence[str] = ()) -> Observation:
    model = run.weights if run.weights.name == ARCHIVE else run.folder
    tagger = Tagger.load(model, packages=packages).with_standard_labels()
    text = run.text(run.split)
    share_states(tagger, text.words)
    tagged = [sentence.columns[run.column or TAGS] for sentence in tagger.tag(text.words)]
    tags = [sentence.tags for sentence in tagged]
    return {
        "tags": tags,
        "reliability": reliability(text.tags, tags, [s.confidences or [] for s in tagged]).tolist(),
        **_robustness(tagger, run, text, tags),
        "clusters": _clusters(tagger, run, text),
    }


def _observe_each(
    runs: Sequence[Run], workers: int, packages: Sequence[str] = ()
) -> Iterator[tuple[Run, Observation]]:
    if workers < 2:
        yield from ((run, observe(run, packages)) for run in runs)
        return
    waiting = list(runs)
    with Pool(workers, packages) as pool:
        while waiting or len(pool):
            while waiting and len(pool) < workers:
                run = waiting.pop()
                pool.start(run, observe, run, packages)
            for run, result in pool.ended():
                if isinstance(result, Failure):
                    raise InputError(f"{run.folder}: {result.message}")
                yield run, result


def _key(run: Run) -> str:
    # The whole archive, so that one damaged since it was analysed is opened again, and refused.
    digest = InputFile.read(run.weights).sha256
    return f"{CACHE_VERSION}-{digest[:16]}-{run.fingerprint[:16]}"


def _cache_paths(run: Run, spare_cache: Path) -> tuple[Path, Path]:
    place = hashlib.sha256(os.fsencode(run.folder)).hexdigest()[:16]
    name = "_".join(filter(None, ["analysis_cache", run.column]))
    return run.folder / f"{name}.json.gz", spare_cache / f"{name}-{place}.json.gz"


def _cached(run: Run, spare_cache: Path) -> Observation:
    contents, key = map(read_cache, _cache_paths(run, spare_cache)), _key(run)
    return next((content for content in contents if content.get("key") == key), {})


def _robustness(tagger: Tagger, run: Run, text: Text, tags: list[list[str]]) -> Observation:
    sample = sample_sentences(list(map(len, text.words)), ROBUSTNESS_WORDS)
    sample = [index for index in sample if any(text.tags[index])]
    words, gold = [text.words[i] for i in sample], [text.tags[i] for i in sample]

    column = run.column or TAGS

    def counts(predicted: Sequence[Sequence[str]]) -> list[list[int]]:
        return score_counts(gold, predicted, spans=run.metric == "f1").tolist()

    clean = counts([tags[index] for index in sample])
    attacked = attacked_tags(tagger, words, gold, ATTACK_SIZES, column) if sample else []
    noise, changed = {"none": clean}, {"none": 0.0}
    if tagger.network.reads_neighbours:  # The noisy sentences are read without theirs.
        noise["none"] = counts([s.columns[column].tags for s in tagger.tag(map(list, words))])
    originals = [unicodedata.normalize("NFC", word) for sentence in words for word in sentence]
    for name in NOISES:
        noisy = add_noise(words, name)
        noise[name] = counts([s.columns[column].tags for s in tagger.tag(noisy, confidences=False)])
        pairs = zip(originals, (word for sentence in noisy for word in sentence), strict=True)
        changed[name] = sum(before != after for before, after in pairs) / max(len(originals), 1)
    return {"attack": [clean, *map(counts, attacked)], "noise": noise, "changed": changed}


def _clusters(tagger: Tagger, run: Run, text: Text) -> Observation | None:
    """Tightness and 2-D points by stage and tag; None without a trainable word table."""
    # Words unseen in training share one vector, which would pass for a tight cluster.
    seen = {unicodedata.normalize("NFC", w) for words in run.text("train").words for w in words}
    tagged = ((unicodedata.normalize("NFC", w), tag) for w, tag in _tagged_words(run, text))
    clusters = choose_clusters((word, tag) for word, tag in tagged if word in seen)
    if not clusters:
        return None
    words = [word for cluster in clusters.values() for word in cluster]
    bounds = numpy.cumsum([len(cluster) for cluster in clusters.values()])[:-1]
    stages: Observation = {}
    for stage in ["trained"] + ["initial"] * (run.folder / INITIAL_WORD_TABLE).exists():
        vectors = word_vectors(tagger, words, run.folder, initial=stage == "initial")
        if vectors is None:
            return None
        parts = numpy.split(vectors, bounds), numpy.split(project(vectors).round(3), bounds)
        stages[stage] = {
            tag: {
                "words": len(rows),
                "tightness": tightness(rows),
                "points": random.Random(0).sample(points.tolist(), min(len(rows), _PICTURED_WORDS)),
            }
            for tag, rows, points in zip(clusters, *parts, strict=True)
        }
    return stages


def _tagged_words(run: Run, text: Text) -> Iterator[tuple[str, str]]:
    for words, tags in zip(text.words, text.tags, strict=True):
        if run.metric == "f1":
            for span in extract_spans(tags):
                yield from ((word, span.label) for word in words[span.start : span.end])
        else:
            yield from ((word, tag) for word, tag in zip(words, tags) if tag is not None)
