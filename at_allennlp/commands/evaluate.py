"""`at-allennlp evaluate MODEL GOLD` scores a model on tagged files."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any, Optional

from at_allennlp.commands.input_flags import add_input_flags, positive_integer
from at_allennlp.commands.plugins import add_model_flags, json_object, load_from_flags
from at_allennlp.errors import InputError
from at_allennlp.formats.destination import check_destination


def add_parser(subparsers: argparse._SubParsersAction) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        "evaluate",
        help="Score a model on a tagged file.",
        description="Print each column's scores: overall, on words unseen in training, by label, "
        "and the commonest confusions.",
    )
    add_model_flags(parser)
    add = parser.add_argument
    add("input_file", metavar="GOLD", help="a tagged file, or several with commas between them")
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
    add_input_flags(parser, tagged=True)
    parser.set_defaults(func=_evaluate, encoding=None)
    return parser


def _evaluate(args: argparse.Namespace) -> None:
    sources = _sources(args.input_file)
    metrics_files = _outputs(
        args.output_file, sources, args.auto_names in ("METRICS", "ALL"), ".outputs"
    )
    prediction_files = _outputs(
        args.predictions_output_file, sources, args.auto_names in ("PREDS", "ALL"), ".preds"
    )
    for path in filter(None, metrics_files + prediction_files):
        check_destination(path, args.archive_file, *(s for s in sources if isinstance(s, str)))
    archive = load_from_flags(args)
    from at_allennlp.report import evaluation
    from at_allennlp.report.gold import read_gold
    from at_allennlp.training.loading import registered_names_only

    flags = {
        name: getattr(args, name) for name in ("format", "word_column", "tag_column", "encoding")
    }
    for source, metrics_file, predictions in zip(sources, metrics_files, prediction_files):
        gold = read_gold(archive, source, flags)
        metrics = None
        if metrics_file or predictions or args.extend_vocab or gold is None:
            with registered_names_only(Path(args.archive_file), args.include_package):
                metrics = evaluation.run_evaluator(
                    archive, gold or source, args, metrics_file, predictions
                )
        if gold is None:
            text = evaluation.describe_metrics(str(source), metrics or {})
        else:
            text = evaluation.describe_scores(source, archive, gold)
        encoding = sys.stdout.encoding or "utf-8"  # A terminal's may lack the labels' characters.
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="\n\n")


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
