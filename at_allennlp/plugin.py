"""Importing this module registers every part of the plugin with AllenNLP."""

# ruff: noqa: F401
from at_allennlp import predictor
from at_allennlp.adversarial import callback
from at_allennlp.commands import analyze, init, inspect, study, tag
from at_allennlp.training import checkpointer, optimization, tagging
