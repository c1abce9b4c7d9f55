"""`at-allennlp evaluate MODEL GOLD` scores a model on tagged files."""

import argparse
import copy
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Optional

from at_allennlp.commands.input_flags import (
    INPUT_FLAGS,
    RULES_HELP,
    add_input_flags,
    add_probability_flag,
    positive_integer,
)
from at_allennlp.commands.plugins import add_model_flags, json_object, load_from_flags
from at_allennlp.commands.tag import MODEL_HELP, load_tagger
from at_allennlp.decoding.record import ModelRecord
from at_allennlp.errors import InputError
from at_allennlp.evaluation import tagger_scores, text_scores
from at_allennlp.evaluation.gold import read_gold
from at_allennlp.evaluation.tagger_scores import trade_tables
from at_allennlp.formats.conllu.treebank_text import read_written
from at_allennlp.formats.destination import check_destination, open_destination
from at_allennlp.formats.terminal import aligned, printable
from at_allennlp.runtime.tagger import Network, choose_splitter
from at_allennlp.tagger import Tagger, find_export, local_path

# For each gold file: itself, and where its metrics and its predictions go.
Outputs = list[tuple[Any, Optional[str], Optional[str]]]

_ARCHIVE_FLAGS = ("overrides", "weights_file", "extend_vocab")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Print each column's scores: overall, on words unseen in training, by label, "
        "and the commonest confusions."
    )
    add_model_flags(parser, MODEL_HELP)
    add = parser.add_argument
    add("input_file", metavar="GOLD", help="a tagged file, or several with commas between them")
    add("--from-text", action="store_true", help="start from a treebank's text, not its words")
    add("--rules", action="store_true", help=f"with --from-text: {RULES_HELP}")
    add_probability_flag(parser, "; also print precision and recall at other values")
    add("--output-file", metavar="FILE", help="write the metrics as JSON; one file for each GOLD")
    add("--predictions-output-file", metavar="FILE", help="write the model's outputs; likewise")
    add(
        "--auto-names",
        choices=["NONE", "METRICS", "PREDS", "ALL"],
        default="NONE",
        help="put those files beside each GOLD, as .outputs and .preds",
    )
    add("--batch-size", type=positive_integer, metavar="N", help="sentences at a time")
    add("--batch-weight-key", default="", metavar="KEY", help="the output that weights the loss")
    add("--extend-vocab", action="store_true", help="add GOLD's words to the vocabulary")
    add("--embedding-sources-mapping", type=json_object, metavar="JSON", help="their vector files")
    add_input_flags(parser, tagged=True, scheme=True)
    parser.set_defaults(encoding=None)


def execute(args: argparse.Namespace) -> None:
    sources = _sources(args.input_file)
    metrics_files = _outputs(
        args.output_file, sources, args.auto_names in ("METRICS", "ALL"), ".outputs"
    )
    prediction_files = _outputs(
        args.predictions_output_file, sources, args.auto_names in ("PREDS", "ALL"), ".preds"
    )
    for path in filter(None, metrics_files + prediction_files):
        check_destination(path, args.archive_file, *(s for s in sources if isinstance(s, str)))
    outputs = list(zip(sources, metrics_files, prediction_files))
    needs_archive = bool(any(prediction_files) or any(getattr(args, n) for n in _ARCHIVE_FLAGS))
    if args.rules and not args.from_text:
        raise InputError("--rules says how to split text. Add --from-text.")
    if args.min_probability is not None:
        if needs_archive or args.from_text:
            raise InputError(
                "--min-probability scores the model as it is, on GOLD's words, and writes no "
                "predictions. Drop it, or the flag that asks for more."
            )
        tagger = load_tagger(args.archive_file, args).with_min_probability(args.min_probability)
        return _evaluate_network(args, tagger.network, outputs)
    if args.from_text:
        if needs_archive:
            raise InputError("--from-text gives scores alone, of the model as it is. Drop one.")
        return _evaluate_from_text(args, outputs)
    model = args.archive_file = local_path(args.archive_file)
    # A folder's archive also gives the loss, which metrics files have always had.
    export = find_export(model, args.cuda_device, needs_archive or any(metrics_files))
    if export and needs_archive:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in _ARCHIVE_FLAGS)
        raise InputError(
            f"{export} is an export, which takes none of {flags} and writes no predictions here. "
            "Give the model's archive, or use `at-allennlp tag` for predictions."
        )
    network = Tagger.load(export).network if export else None
    if network is None or (network.has_own_reader and model.is_dir()):
        _evaluate_archive(args, outputs)
    else:
        _evaluate_network(args, network, outputs)


def _evaluate_network(args: argparse.Namespace, network: Network, outputs: Outputs) -> None:

    for source, metrics_file, _ in outputs:
        gold = read_gold(network, Path(source), _reading_flags(args))
        scored = tagger_scores.score(network, gold)
        if metrics_file:
            _write_metrics(metrics_file, tagger_scores.metrics_of(network, scored))
        print(tagger_scores.describe_scores(source, network, gold, scored), end="\n\n")
        if network.min_probability:
            print(*trade_tables(network, gold, scored), sep="\n\n", end="\n\n")


def _evaluate_from_text(args: argparse.Namespace, outputs: Outputs) -> None:
    network = load_tagger(args.archive_file, args).network
    splitter = choose_splitter(network, args.rules, args.language)
    for source, metrics_file, _ in outputs:
        gold = read_gold(network, Path(source), _reading_flags(args))
        written = read_written(source, args.encoding or "utf-8")
        if not written:
            raise InputError(
                f"{source} is no CoNLL-U that records its spaces, in `# text` lines or as "
                "SpaceAfter=No, so it has no text to start from. Drop --from-text."
            )
        resplit = text_scores.split_anew(written, splitter, args.language or network.language)
        metrics = resplit.scores | text_scores.column_scores(network, gold, resplit)
        if metrics_file:
            _write_metrics(metrics_file, metrics)
        rows = [["Score (%)", "F1"], *([key, f"{100 * f1:.2f}"] for key, f1 in metrics.items())]
        how = "the model's splitter" if splitter else "rules"
        print(f"{printable(source)}: from its text, split by {how}", end="\n\n")
        print(aligned(rows), end="\n\n")


def _write_metrics(path: str, metrics: dict[str, float]) -> None:
    with open_destination(path) as file:
        file.write(json.dumps(metrics, indent=2).encode())


def _evaluate_archive(args: argparse.Namespace, outputs: Outputs) -> None:
    archive = load_from_flags(args)
    from at_allennlp.models.loading import registered_names_only
    from at_allennlp.models.network import TorchNetwork, is_tagger

    def run_evaluator(data: Any, *files: Optional[str]) -> dict[str, Any]:
        with registered_names_only(Path(args.archive_file), args.include_package):
            return _run_allennlps_evaluator(archive, data, args, *files)

    for source, *files in outputs:
        if not is_tagger(archive.model, archive.validation_dataset_reader):
            metrics = run_evaluator(source, *files)  # The model's own reader reads the file.
            print(_describe_metrics(str(source), metrics), end="\n\n")
            continue
        network = TorchNetwork(archive.model, archive.validation_dataset_reader)
        gold = read_gold(network, Path(source), _reading_flags(args))
        if any(files) or args.extend_vocab:
            run_evaluator(gold, *files)
        scored = tagger_scores.score(network, gold)
        print(tagger_scores.describe_scores(source, network, gold, scored), end="\n\n")


def _run_allennlps_evaluator(
    archive: Any,
    data: Any,
    args: argparse.Namespace,
    metrics_file: Optional[str],
    predictions_file: Optional[str],
) -> dict[str, Any]:
    """What `allennlp evaluate` does with a loaded model."""
    from allennlp.common import Params
    from allennlp.common.util import prepare_environment
    from allennlp.data import DataLoader
    from allennlp.evaluation import Evaluator

    from at_allennlp.data.corpus_size import for_size
    from at_allennlp.training.progress import without_allennlps_bars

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


def _describe_metrics(name: str, metrics: Mapping[str, Any]) -> str:
    """Another kind of model's own metrics. Those from 0 to 1 are taken for shares."""
    rows = [["Metric", "Value"]]
    for key, value in metrics.items():
        if isinstance(value, float) and 0 <= value <= 1 and "loss" not in key:
            rows.append([key, f"{100 * value:.2f}%"])
        else:
            rows.append([key, f"{value:.4g}" if isinstance(value, float) else str(value)])
    return f"{printable(name)}\n\n{aligned(rows)}"


def _reading_flags(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in (*INPUT_FLAGS, "scheme")}


def _sources(text: str) -> list[Any]:
    """As AllenNLP reads the argument, except that a file's own name may hold a comma."""
    if os.path.exists(text):
        return [text]
    try:
        return json.loads(f"[{text}]")
    except ValueError:
        return list(text.split(","))


def _outputs(
    names: Optional[str], sources: list[Any], beside_sources: bool, suffix: str
) -> list[Optional[str]]:
    if beside_sources:
        return [str(Path(str(source)).with_suffix(suffix)) for source in sources]
    if names is None:
        return [None] * len(sources)
    paths: list[Optional[str]] = [names] if len(sources) == 1 else list(names.split(","))
    if len(paths) != len(sources):
        raise InputError(
            f"{names}: give {len(sources)} names with commas between, one for each GOLD."
        )
    return paths
