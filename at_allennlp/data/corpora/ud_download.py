"""Downloads one release of a UD treebank from its GitHub repository, once."""

import gzip
import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

import requests
from allennlp.common import file_utils
from filelock import FileLock
from tqdm import tqdm

from at_allennlp.errors import InputError
from at_allennlp.files import CACHE_REMEDY, replacing, writing_under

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


def cached_treebank(treebank: str, release: str) -> Path:
    """The treebank's folder in the cache. It appears whole or not at all."""
    folder = Path(file_utils.CACHE_ROOT).absolute() / f"ud-{release}" / f"UD_{treebank}"
    if folder.is_dir():
        return folder
    base_url = (os.environ.get("UD_BASE_URL") or DEFAULT_BASE_URL).rstrip("/")
    url = f"{base_url}/UD_{treebank}/archive/refs/tags/r{release}.tar.gz"
    with writing_under(Path(file_utils.CACHE_ROOT), CACHE_REMEDY):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():  # Another run may have fetched it while this one waited.
                with replacing(folder) as partial:
                    _fetch(url, partial, treebank, release)
    return folder


def _fetch(url: str, target: Path, treebank: str, release: str) -> None:
    target.mkdir()
    archive = target / "archive.tar.gz"
    try:
        _download(url, archive, f"UD_{treebank} {release}")
        _unpack(archive, target)
    except _DOWNLOAD_ERRORS as error:
        raise InputError(
            f"Could not download UD_{treebank}, release {release}, from {url}: "
            f"{_cause(error)}.\nSet UD_DIR to a folder that holds the treebank, or try "
            "configs/sample_at.jsonnet, which needs no download."
        ) from None
    archive.unlink()


def _download(url: str, target: Path, title: str) -> None:
    with requests.get(url, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        progress = tqdm(desc=f"Downloading {title}", unit="B", unit_scale=True, disable=None)
        with progress, target.open("wb") as file:
            for chunk in response.iter_content(1 << 16):
                file.write(chunk)
                progress.update(len(chunk))


def _unpack(archive: Path, target: Path) -> None:
    """Keep the data, licence and README. The archive's own paths are never written to."""
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for member in tar:
            path = PurePosixPath(member.name)
            wanted = path.suffix == ".conllu" or path.stem in ("LICENSE", "README")
            if wanted and member.isfile() and len(path.parts) == 2:
                source = tar.extractfile(member)
                assert source is not None
                with (target / path.name).open("wb") as file:
                    shutil.copyfileobj(source, file)
        stream.read()  # gzip verifies its checksum only at the very end.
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
