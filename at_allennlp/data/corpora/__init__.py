"""Where a corpus's files are. Resolved in Python, since an unset `std.extVar` stops Jsonnet."""

from at_allennlp.data.corpora import local, ud  # noqa: F401 (they register corpora)
from at_allennlp.data.corpora.corpus import Corpus, CorpusFiles

__all__ = ["Corpus", "CorpusFiles"]
