"""Importing this module registers every part of the plugin with AllenNLP."""

# ruff: noqa: F401
from at_allennlp.adversarial import callback
from at_allennlp.commands import subcommands
from at_allennlp.models import loading
from at_allennlp.training import checkpointer, optimization, run
