"""Running each model once for all that the analyses need, and keeping the outcome."""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
from tqdm import tqdm

from at_allennlp.evaluation.scoring import reliability
from at_allennlp.files import checksum, replacing
from at_allennlp.models.sequence_tagger import SequenceTagger
from at_allennlp.report.probes import measure_clusters, measure_robustness
from at_allennlp.report.runs import ARCHIVE, Run
from at_allennlp.sentence import TAGS
from at_allennlp.tagger import Tagger

# Raise it whenever `observe` would give something else for the same run.
CACHE_VERSION = 3
RUNS_PER_WORKER = 4  # Fewer do not repay a worker's start-up.

Observation = dict[str, Any]


def observe_runs(
    runs: Sequence[Run], spare_cache: Path, workers: int, packages: Sequence[str] = ()
) -> dict[Run, Observation]:
    """Observe the runs that have no valid cache. `spare_cache` serves read-only run folders."""
    found = {run: _cached(run, spare_cache) for run in runs}
    missing = [run for run in runs if not found[run]]
    workers = max(1, min(workers, len(missing) // RUNS_PER_WORKER))
    calls = (joblib.delayed(observe)(run, packages) for run in missing)
    observed = joblib.Parallel(workers, return_as="generator")(calls)
    progress = tqdm(observed, "Analysing runs", len(missing), leave=False, disable=None)
    for run, observation in zip(missing, progress, strict=True):
        found[run] = {"key": cache_key(run), **observation}
        own, spare = _cache_paths(run, spare_cache)
        path = own if os.access(run.folder, os.W_OK) else spare
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(gzip.compress(json.dumps(found[run]).encode(), compresslevel=3))
    return found


def observe(run: Run, packages: Sequence[str] = ()) -> Observation:
    path = run.weights if run.weights.name == ARCHIVE else run.folder
    tagger: Any = Tagger.load(path, packages=packages).with_standard_labels()
    model, text = tagger.network.model, run.text(run.split)
    if isinstance(model, SequenceTagger):
        model.cache_states(text.words)  # Every run of a study is shown the same sentences.
    tagged = [sentence.columns[run.column or TAGS] for sentence in tagger.tag(text.words)]
    tags = [sentence.tags for sentence in tagged]
    scored = run.as_scored(run.gold(run.split).tags, tags)
    return {
        "tags": scored,
        "reliability": reliability(text.tags, scored, [s.confidences for s in tagged]).tolist(),
        **measure_robustness(tagger, run, tags),
        "clusters": measure_clusters(model, run),  # Last, since it changes the model.
    }


def cache_key(run: Run) -> str:
    # The whole archive, so that one damaged since it was analysed is opened again, and refused.
    digest = checksum(run.weights)
    return f"{CACHE_VERSION}-{digest[:16]}-{run.fingerprint[:16]}"


def _cache_paths(run: Run, spare_cache: Path) -> tuple[Path, Path]:
    place = hashlib.sha256(os.fsencode(run.folder)).hexdigest()[:16]
    name = "_".join(filter(None, ["analysis_cache", run.column]))
    return run.folder / f"{name}.json.gz", spare_cache / f"{name}-{place}.json.gz"


def _cached(run: Run, spare_cache: Path) -> Observation:
    for path in _cache_paths(run, spare_cache):
        with suppress(OSError, EOFError, ValueError, zlib.error):  # It can be made again.
            content = json.loads(gzip.decompress(path.read_bytes()))
            if content.get("key") == cache_key(run):
                return content
    return {}
