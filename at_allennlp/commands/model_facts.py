"""What `at-allennlp inspect` says of a model."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from at_allennlp.decoding.record import ARCHIVE, EXPORT
from at_allennlp.evaluation.tagger_scores import main_score_of
from at_allennlp.runtime.exported.container import MANIFEST
from at_allennlp.tagger import Tagger

_LABELS_SHOWN = 60
_PRETRAINED = {"context": "contextual states of", "subword_vectors": "subword vectors from"}


def is_model(name: str) -> bool:
    """By content, since a corpus or a spreadsheet may be a zip or tar file too."""
    path = Path(name)
    if not path.is_file():
        return "://" in name or any((path / own).is_file() for own in (ARCHIVE, EXPORT, "best.th"))
    if zipfile.is_zipfile(path):
        return zipfile.Path(path, MANIFEST).exists()
    with suppress(EOFError, tarfile.TarError, zlib.error), tarfile.open(path, "r:gz") as archive:
        return any(member.name == "config.json" for member in islice(archive, 1))
    return False


def model_rows(tagger: Tagger) -> Iterator[tuple[str, str]]:
    network, record = tagger.network, tagger.network.record
    training = tagger.stored.training if tagger.stored else {}
    config, data, metrics = (training.get(key) or {} for key in ("config", "data", "metrics"))
    yield "model", "an export" if network.is_exported else "an archive"
    for column in record.columns:
        labels = tagger.labels_of(column.name)
        shown = ", ".join(labels[:_LABELS_SHOWN] + ["..."] * (len(labels) > _LABELS_SHOWN))
        scheme = f", {column.scheme} spans" if column.scheme else ""
        yield "column", column.name + scheme + (f", {len(labels)} labels ({shown})" * bool(labels))
    for title, prefix in (("dev", "best_validation_"), ("test", "test_")):
        scores = [(n, metrics.get(prefix + key)) for n, key in map(main_score_of, record.columns)]
        if known := [f"{name} {100 * own:.2f}" for name, own in scores if own is not None]:
            yield f"{title} scores", ", ".join(known)
    if not metrics:
        yield "scores", "not in this file; its run folder has them"
    parts = config.get("model", {}) | record.inherited
    pretrained = [f"{kind} {_name(parts[k])}" for k, kind in _PRETRAINED.items() if parts.get(k)]
    yield "encoder", ", ".join(pretrained) or "no contextual states or subword vectors"
    splitter = "its own splitter" if network.splitter else f"the rules for {network.language}"
    yield "splits text", f"by {splitter}"
    if source := data.get("name") or config.get("train_data_path"):
        yield "trained on", str(source)
    for key in filter(config.get, ("start_from", "teacher", "unlabeled_data_path")):
        yield key.removesuffix("_data_path").replace("_", " "), str(config[key])
    if "epoch" in metrics:
        time = str(metrics["training_duration"]).partition(".")[0]
        last, best = metrics["epoch"] + 1, metrics["best_epoch"] + 1
        yield "epochs", f"{last} in {time}; the best was {best}"
    callbacks = config.get("trainer", {}).get("callbacks") or []
    adversaries = [_described(each) for each in callbacks if _name(each) == "adversarial"]
    yield "adversary", "; ".join(adversaries) or "none"


def _described(adversary: dict[str, Any]) -> str:
    given = filter(adversary.get, ("perturbation", "alpha"))
    parts = [f"{key} {_name(adversary[key])}" for key in given]
    if edits := adversary.get("edits"):
        parts.append(f"edits {' '.join(map(_name, edits))}")
    return ", ".join(parts) or "with the default settings"


def _name(part: Any) -> str:
    """A config gives a part as an object, or by its name alone."""
    return str(part.get("model_name") or part.get("type") if isinstance(part, dict) else part)
