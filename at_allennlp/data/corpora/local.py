"""The shipped sample, and a user's own files."""

from pathlib import Path

from at_allennlp.data.corpora.corpus import Corpus, CorpusFiles, existing_paths
from at_allennlp.errors import InputError
from at_allennlp.installation import CONFIGS, SAMPLE, shipped_root


@Corpus.register("sample")
class SampleCorpus(Corpus):
    """The French sample. Inside a folder made by `at-allennlp init`, that folder's copy."""

    def locate(self) -> CorpusFiles:
        projects = (
            folder
            for folder in (Path.cwd(), *Path.cwd().parents)
            if (folder / CONFIGS).is_dir() and (folder / SAMPLE).is_dir()
        )
        root = next(projects, shipped_root())
        train, dev, test = (root / SAMPLE / f"{split}.conllu" for split in ("train", "dev", "test"))
        for path in (train, dev, test):
            if not path.is_file():
                raise InputError(f"{path} is missing. `at-allennlp init` makes a new copy.")
        return CorpusFiles([train], [dev], [test], name="sample", language="fr")


@Corpus.register("files")
class FilesCorpus(Corpus):
    """One file a split. `name` labels the corpus in reports; by default, the training file does."""

    def __init__(
        self,
        train: str | None = None,
        validation: str | None = None,
        test: str | None = None,
        name: str | None = None,
    ) -> None:
        self.train = train
        self.validation = validation
        self.test = test
        self.name = name

    def locate(self) -> CorpusFiles:
        if not self.train:
            raise InputError(
                "This config has no corpus of its own. Name your training file: "
                """-o '{"train_data_path": "my.tsv"}'. """
                "validation_data_path and test_data_path are optional."
            )
        return CorpusFiles(
            existing_paths("corpus.train", self.train),
            existing_paths("corpus.validation", self.validation),
            existing_paths("corpus.test", self.test),
            name=self.name or Path(self.train).stem,
        )
