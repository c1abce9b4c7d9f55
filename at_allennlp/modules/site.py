"""A name that is on its way out."""

from at_allennlp.modules.inputs.parts import *  # noqa: F403
