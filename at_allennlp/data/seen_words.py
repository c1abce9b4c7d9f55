"""A name that is on its way out."""

from at_allennlp.data.vocabulary import *  # noqa: F403
