"""AllenNLP's own evaluation of a model, for `at-allennlp evaluate`."""

import argparse
import copy
from collections.abc import Mapping
from typing import Any, Optional

from allennlp.common import Params
from allennlp.common.util import prepare_environment
from allennlp.data import DataLoader
from allennlp.evaluation import Evaluator
from allennlp.models.archival import Archive

from at_allennlp.data.corpus_size import for_size
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.formats.terminal import aligned, printable
from at_allennlp.training.progress import without_allennlps_bars


def run_evaluator(
    archive: Archive,
    data: Any,
    args: argparse.Namespace,
    metrics_file: Optional[str],
    predictions_file: Optional[str],
) -> dict[str, Any]:
    """What `allennlp evaluate` does with a loaded model."""
    model, config = archive.model, copy.deepcopy(archive.config.as_dict(quiet=True))
    config = for_size(config, getattr(model, "record", ModelRecord()).size)
    prepare_environment(Params(config))
    settings = config.get("validation_data_loader") or config["data_loader"]
    if args.batch_size:
        settings.get("batch_sampler", settings)["batch_size"] = args.batch_size
    evaluation = {**(config.get("evaluation") or {}), "cuda_device": args.cuda_device}
    with without_allennlps_bars():
        reader = archive.validation_dataset_reader
        loader = DataLoader.from_params(Params(settings), reader=reader, data_path=data)
        if args.extend_vocab:
            model.vocab.extend_from_instances(loader.iter_instances())
            model.extend_embedder_vocab(args.embedding_sources_mapping)
        loader.index_with(model.vocab)
        evaluator = Evaluator.from_params(Params(evaluation))
        return evaluator(model, loader, args.batch_weight_key, metrics_file, predictions_file)


def describe_metrics(name: str, metrics: Mapping[str, Any]) -> str:
    """Another kind of model's own metrics. Those from 0 to 1 are taken for shares."""
    rows = [["Metric", "Value"]]
    for key, value in metrics.items():
        if isinstance(value, float) and 0 <= value <= 1 and "loss" not in key:
            rows.append([key, f"{100 * value:.2f}%"])
        else:
            rows.append([key, f"{value:.4g}" if isinstance(value, float) else str(value)])
    return f"{printable(name)}\n\n{aligned(rows, text_columns=1)}"
