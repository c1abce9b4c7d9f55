"""Corpora on the user's disk: the sample, their own files, and the English benchmarks."""

from dataclasses import dataclass
from pathlib import Path

from more_itertools import map_reduce

from at_allennlp.data.corpora import Corpus, CorpusFiles, configured_folder, existing_paths
from at_allennlp.errors import InputError
from at_allennlp.formats.ptb import find_files, parse_sections, section_of
from at_allennlp.installation import CONFIGS, SAMPLE, shipped_root

_OR_OVERRIDE = """Or name your files: -o '{"train_data_path": "..."}'."""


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
@dataclass
class FilesCorpus(Corpus):
    """One file a split. `name` labels the corpus in reports; by default, the training file does."""

    train: str | None = None
    validation: str | None = None
    test: str | None = None
    name: str | None = None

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


class _SharedTask(Corpus):
    """A folder that holds a shared task's files, under one of the usual sets of names."""

    name: str
    variable: str
    advice: str
    # The file names of train, validation and test.
    layouts: tuple[tuple[str, str | None, str], ...]

    def __init__(self, directory: str | None = None) -> None:
        self.directory = directory

    def locate(self) -> CorpusFiles:
        folder = configured_folder(self.directory, self.variable)
        if folder is None:
            raise InputError(f"{self.variable} is not set. {self.advice} {_OR_OVERRIDE}")
        for layout in self.layouts:
            splits = [[folder / name] if name else [] for name in layout]
            if all(path.is_file() for split in splits for path in split):
                train, validation, test = splits
                return CorpusFiles(train, validation, test, self.name, language="en")
        expected = "; or ".join(", ".join(filter(None, layout)) for layout in self.layouts)
        raise InputError(
            f"{folder} ({self.variable}) must hold these files, uncompressed: {expected}. "
            f"{_OR_OVERRIDE}"
        )


@Corpus.register("conll2000")
class Conll2000(_SharedTask):
    """Chunking, from the folder in CONLL2000_DIR. It has no dev set."""

    name = "conll2000"
    variable = "CONLL2000_DIR"
    advice = (
        "Get train.txt and test.txt of the CoNLL-2000 chunking task from its organisers, "
        "unpack them into a folder, and set CONLL2000_DIR to it."
    )
    layouts = (("train.txt", None, "test.txt"),)


@Corpus.register("conll2003")
class Conll2003(_SharedTask):
    """Named entities, from the folder in CONLL2003_DIR."""

    name = "conll2003"
    variable = "CONLL2003_DIR"
    advice = (
        "CoNLL-2003 is licensed (its text is the Reuters corpus), so it is not downloaded. "
        "Put eng.train, eng.testa and eng.testb in a folder, and set CONLL2003_DIR to it."
    )
    layouts = (
        ("eng.train", "eng.testa", "eng.testb"),
        ("train.txt", "valid.txt", "test.txt"),
        ("train.txt", "dev.txt", "test.txt"),
    )


@Corpus.register("ptb")
class PennTreebank(Corpus):
    """The Wall Street Journal files anywhere under a folder: .mrg if there are any, else .pos.

    Sections are written like "0-18" or "2-5,7". `null` means no such split.
    """

    def __init__(
        self,
        directory: str | None = None,
        train_sections: str = "0-18",
        validation_sections: str | None = "19-21",
        test_sections: str | None = "22-24",
    ) -> None:
        self.directory = directory
        self.sections = {
            "train_sections": train_sections,
            "validation_sections": validation_sections,
            "test_sections": test_sections,
        }

    def locate(self) -> CorpusFiles:
        folder = configured_folder(self.directory, "PTB_DIR")
        if folder is None:
            raise InputError(
                "PTB_DIR is not set. The Penn Treebank is licensed (LDC99T42), so it is not "
                "downloaded. Set PTB_DIR to the folder of your copy, which has files such as "
                f"wsj_0001.pos or wsj_0001.mrg somewhere under it. {_OR_OVERRIDE}"
            )
        if not any(folder.rglob("[wW][sS][jJ]_*.*")):
            raise InputError(
                f"There is no file like wsj_0001.pos or wsj_0001.mrg under {folder}. "
                "Set PTB_DIR to the unpacked Penn Treebank."
            )
        by_section = map_reduce(find_files(folder), section_of)
        files = {section: own for section, own in by_section.items() if section is not None}
        splits: list[list[Path]] = []
        used: set[int] = set()
        for setting, value in self.sections.items():
            sections = set() if value is None else parse_sections(value, f"corpus.{setting}")
            if missing := sections - files.keys():
                raise InputError(
                    f"{folder} (PTB_DIR) lacks WSJ sections {_listed(missing)}; it has "
                    f"{_listed(set(files))}. Use the whole treebank, or change corpus.{setting}."
                )
            if repeated := sections & used:
                raise InputError(
                    f"corpus.{setting} repeats sections of an earlier split: {_listed(repeated)}. "
                    "Give each section to one split."
                )
            used |= sections
            splits.append([path for section in sorted(sections) for path in files[section]])
        train, validation, test = splits
        # Published figures are for the standard split alone.
        name = "ptb" if self.sections == PennTreebank().sections else "ptb-custom"
        return CorpusFiles(train, validation, test, name, language="en")


def _listed(sections: set[int]) -> str:
    return ", ".join(f"{section:02}" for section in sorted(sections))
