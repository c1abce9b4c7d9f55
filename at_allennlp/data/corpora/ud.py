"""Universal Dependencies: a treebank found under UD_DIR, or else downloaded."""

import gzip
import io
import os
import re
import tarfile
import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import requests
from allennlp.common import file_utils
from tqdm import tqdm

from at_allennlp.data.corpora import Corpus, CorpusFiles, configured_folder
from at_allennlp.errors import InputError
from at_allennlp.files import CACHE_REMEDY, write_once, writing_under

# fr-ud-dev.conllu, fr_gsd-ud-dev.conllu, cs-ud-train-c.conllu
_FILE_NAME = re.compile(r"([a-z]+(?:_[a-z0-9]+)?)-ud-(train|dev|test)(?:-[a-z0-9-]+)?\.conllu")
# ud-1.2, ud-treebanks-v2.16, universal-dependencies-1.2, UD_French-GSD-r2.5
_RELEASE_FOLDER = re.compile(
    r"(?:(?:ud|ud-treebanks|universal-dependencies)[-_]?v?|UD_.+-r)(\d\.\d+)", re.IGNORECASE
)
_SEARCH_DEPTH = 3
CURRENT_RELEASE = "2.17"  # as in the ud_full configs

PAPER_TREEBANKS = {
    "bg": "Bulgarian-BTB",
    "cs": "Czech-PDT",
    "da": "Danish-DDT",
    "de": "German-GSD",
    "el": "Greek-GDT",
    "en": "English-EWT",
    "es": "Spanish-GSD",
    "et": "Estonian-EDT",
    "eu": "Basque-BDT",
    "fa": "Persian-Seraji",
    "fi": "Finnish-TDT",
    "fr": "French-GSD",
    "ga": "Irish-IDT",
    "he": "Hebrew-HTB",
    "hi": "Hindi-HDTB",
    "hr": "Croatian-SET",
    "hu": "Hungarian-Szeged",
    "id": "Indonesian-GSD",
    "it": "Italian-ISDT",
    "nl": "Dutch-Alpino",
    "no": "Norwegian-Bokmaal",
    "pl": "Polish-PDB",
    "pt": "Portuguese-Bosque",
    "ro": "Romanian-RRT",
    "sl": "Slovenian-SSJ",
    "sv": "Swedish-Talbanken",
    "ta": "Tamil-TTB",
}

DEFAULT_BASE_URL = "https://github.com/UniversalDependencies"
# Seconds to wait for a connection, and for each piece of the answer. AllenNLP's cached_path
# is not used because it retries at length, and asks the server again at every use.
TIMEOUT = (4.0, 8.0)
_DOWNLOAD_ERRORS = (
    requests.RequestException,
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
)


@Corpus.register("ud")
@dataclass
class UniversalDependencies(Corpus):
    """A treebank of Universal Dependencies.

    language : a code such as "fr", or "fr_gsd" for one treebank. Default: $UD_LANG.
    directory : a treebank's folder, or a folder of them. Default: $UD_DIR, or else download.
    release : the release to download. A folder's release is read from its name instead.
    treebank : a name such as "French-Sequoia", to download or to choose among several.
    """

    language: str | None = None
    directory: str | None = None
    release: str = "1.2"
    treebank: str | None = None

    def __post_init__(self) -> None:
        self.treebank = self.treebank.removeprefix("UD_") if self.treebank else None

    def locate(self) -> CorpusFiles:
        folder = configured_folder(self.directory, "UD_DIR")
        if folder is None:
            folder = cached_treebank(self._treebank_to_download(), self.release)
        return self._choose(folder).corpus_files()

    def check(self) -> None:
        folder = configured_folder(self.directory, "UD_DIR")
        if folder is None:
            self._treebank_to_download()
        else:
            self._choose(folder)

    def _language(self) -> str:
        return (self.language or os.environ.get("UD_LANG", "")).strip().lower()

    def _treebank_to_download(self) -> str:
        language = self._language()
        treebank = self.treebank or PAPER_TREEBANKS.get(language)
        if treebank is None and not language:
            raise InputError(
                "UD_LANG is not set. Set it to a language code, as in UD_LANG=ro, "
                "or set UD_DIR to a treebank's folder."
            )
        if treebank is None:
            raise InputError(
                f'There is no default treebank for the language "{language}" (UD_LANG); there is '
                f"for {', '.join(sorted(PAPER_TREEBANKS))}. Set UD_DIR to a treebank's folder, or "
                "name one to download: "
                """-o '{"corpus.treebank": "Vietnamese-VTB", "corpus.release": "2.16"}'."""
            )
        if not re.fullmatch(r"[A-Za-z0-9_-]+", treebank):
            raise InputError(f'corpus.treebank is "{treebank}". Write it like "French-Sequoia".')
        if not re.fullmatch(r"\d+\.\d+", self.release):
            raise InputError(f'corpus.release is "{self.release}". Write it like "2.16".')
        return treebank

    def _choose(self, folder: Path) -> "_Treebank":
        language = self._language()
        found = _find_treebanks(folder)
        matches = [each for each in found if each.matches(language, self.treebank)]
        if not matches:
            wanted = " and ".join(
                f'{setting} "{value}"'
                for setting, value in (("language", language), ("treebank", self.treebank))
                if value
            )
            codes = ", ".join(sorted({each.code for each in found}))
            raise InputError(
                f"{folder} holds no UD treebank{wanted and ' with ' + wanted}. "
                + (f"It has: {codes}. " if found else "Files are named like fr-ud-train.conllu. ")
                + "Change UD_DIR or the language (UD_LANG, corpus.language), "
                "or unset UD_DIR to download the treebank."
            )
        trainable = [each for each in matches if each.files["train"]]
        if not trainable:
            raise InputError(
                f"{matches[0].folder} has no training file ({matches[0].code}-ud-train.conllu). "
                "Set UD_DIR to a treebank that has one."
            )
        if len({each.release for each in trainable}) == 1 and trainable[0].is_release_1:
            # There "fi" is the code of one treebank, and "fi_ftb" that of another.
            trainable = [each for each in trainable if each.code == language] or trainable
        if len(trainable) > 1:
            listing = "".join(f"\n  {each.code}: {each.folder}" for each in trainable)
            raise InputError(
                f"More than one treebank under {folder} matches:{listing}\nSet UD_DIR to the "
                "folder of one, or give its code as the language (UD_LANG, corpus.language)."
            )
        return trainable[0]


@dataclass
class _Treebank:
    folder: Path
    code: str
    files: dict[str, list[Path]]

    @property
    def language(self) -> str:
        return self.code.partition("_")[0]

    @property
    def release(self) -> str | None:
        """The files do not say which release they are from; only a folder's name can."""
        folder = self.folder.resolve()
        for name in (folder.name, folder.parent.name, self.folder.name, self.folder.parent.name):
            if match := _RELEASE_FOLDER.fullmatch(name):
                return match[1]
        return None

    @property
    def is_release_1(self) -> bool:
        return (self.release or "").startswith("1.")

    @property
    def repository(self) -> str:
        return re.sub(r"-(r\d\.\d+|master|dev)$", "", self.folder.name)

    def matches(self, language: str, treebank: str | None) -> bool:
        if language not in ("", self.code, self.language):
            return False
        return treebank is None or self.repository.lower() == f"ud_{treebank.lower()}"

    def corpus_files(self) -> CorpusFiles:
        if self.is_release_1:
            name = f"ud-{self.release}/{self.code}"
        else:
            name = self.repository if self.repository.startswith("UD_") else self.code
        train, dev, test = (self.files[split] for split in ("train", "dev", "test"))
        return CorpusFiles(train, dev, test, name, self.language, self.release)


def _find_treebanks(root: Path) -> list[_Treebank]:
    treebanks: dict[tuple[Path, str], _Treebank] = {}
    for depth in range(_SEARCH_DEPTH):
        for path in sorted(root.glob("*/" * depth + "*.conllu")):
            if match := _FILE_NAME.fullmatch(path.name):
                code, split = match.groups()
                new = _Treebank(path.parent, code, defaultdict(list))
                treebank = treebanks.setdefault((path.parent.resolve(), code), new)
                if treebank.folder == path.parent:  # not a link to one already seen
                    treebank.files[split].append(path)
    for treebank in treebanks.values():
        for split, paths in treebank.files.items():
            # A large split comes in parts. If the user has joined them, don't read both.
            whole = treebank.folder / f"{treebank.code}-ud-{split}.conllu"
            treebank.files[split] = [whole] if whole in paths else paths
    return list(treebanks.values())


def cached_treebank(treebank: str, release: str) -> Path:
    """The treebank's folder in the cache. It appears whole or not at all."""
    folder = Path(file_utils.CACHE_ROOT).absolute() / f"ud-{release}" / f"UD_{treebank}"
    base_url = (os.environ.get("UD_BASE_URL") or DEFAULT_BASE_URL).rstrip("/")
    url = f"{base_url}/UD_{treebank}/archive/refs/tags/r{release}.tar.gz"
    with writing_under(Path(file_utils.CACHE_ROOT), CACHE_REMEDY):
        try:
            return write_once(folder, partial(_download, url, f"UD_{treebank} {release}"))
        except _DOWNLOAD_ERRORS as error:
            raise InputError(
                f"Could not download UD_{treebank}, release {release}, from {url}: "
                f"{_cause(error)}.\nSet UD_DIR to a folder that holds the treebank, or try "
                "configs/sample_at.jsonnet, which needs no download."
            ) from None


def _download(url: str, title: str, target: Path) -> None:
    """Keep the data, licence and README. The archive's own paths are never written to."""
    with requests.get(url, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        chunks = tqdm(response.iter_content(1000), f"Downloading {title}", unit="kB", disable=None)
        content = gzip.decompress(b"".join(chunks))  # tarfile would not test the checksum.
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            path = PurePosixPath(member.name)
            is_wanted = path.suffix == ".conllu" or path.stem in ("LICENSE", "README")
            if is_wanted and len(path.parts) == 2 and (source := tar.extractfile(member)):
                (target / path.name).write_bytes(source.read())
    if not any(target.glob("*.conllu")):
        raise tarfile.TarError("no .conllu file")


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        if error.response.status_code == 404:
            return "no such treebank or release (check corpus.treebank and corpus.release)"
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.SSLError):
        return f"the secure connection failed ({error})"
    if isinstance(error, requests.Timeout):
        return "the server did not answer in time"
    if isinstance(error, (requests.ConnectionError, requests.exceptions.ChunkedEncodingError)):
        return "the connection failed"
    if isinstance(error, requests.RequestException):
        return str(error)
    return "what arrived is not a whole archive of a treebank"
