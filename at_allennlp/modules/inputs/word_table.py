"""A name that is on its way out."""

from at_allennlp.modules.inputs.lexicon import *  # noqa: F403
