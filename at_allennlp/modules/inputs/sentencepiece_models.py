"""A name that is on its way out."""

from at_allennlp.modules.inputs.input_table import *  # noqa: F403
