"""`at-allennlp predict MODEL INPUT`: AllenNLP's `predict`, on a model that is checked first."""

import argparse
import os

from at_allennlp.commands.input_flags import positive_integer
from at_allennlp.commands.plugins import add_model_flags, json_object, load_from_flags
from at_allennlp.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    add = parser.add_argument
    add("input_file", metavar="INPUT", help="a file, or - for standard input")
    add("--output-file", metavar="FILE", help="write the results here, an object a line")
    add("--batch-size", type=positive_integer, metavar="N", help="500, or for a pipe 1")
    add("--silent", action="store_true", help="print nothing")
    add("--use-dataset-reader", action="store_true", help="read INPUT with the model's reader")
    add("--dataset-reader-choice", choices=["train", "validation"], default="validation")
    add("--multitask-head", metavar="NAME", help="for AllenNLP's multitask models")
    add("--predictor", metavar="NAME", help="by default the model's own")
    add("--predictor-args", type=json_object, default={}, metavar="JSON", help='{"n_best": 3}')


def execute(args: argparse.Namespace) -> None:
    if args.silent and not args.output_file:
        raise InputError("With --silent there would be no output. Add --output-file.")
    archive = load_from_flags(args)
    from allennlp.commands.predict import _PredictManager
    from allennlp.predictors import Predictor

    predictor = Predictor.from_archive(
        archive,
        args.predictor,
        dataset_reader_to_load=args.dataset_reader_choice,
        extra_args=args.predictor_args,
    )
    _PredictManager(
        predictor,
        args.input_file,
        args.output_file,
        args.batch_size or (500 if os.path.isfile(args.input_file) else 1),
        not args.silent,
        args.use_dataset_reader,
        args.multitask_head,
    ).run()
