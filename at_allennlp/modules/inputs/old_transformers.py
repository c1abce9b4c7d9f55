"""Lets transformers 4.20, which AllenNLP pins on Python 3.10, download from today's hub.

Its own downloader fails on the hub's relative redirects, which huggingface_hub follows.
"""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.utils import EntryNotFoundError
from transformers.utils import hub

_FILE_URL = re.compile(r"https?://[^/]+/(?P<model>.+?)/resolve/(?P<revision>[^/]+)/(?P<file>.+)")

# The commit that each model came from, which that release does not keep.
commits: dict[str, str] = {}

_own_download: Any = getattr(hub, "get_from_cache", None)


def commit_of(config: Any) -> str | None:
    """Of a loaded model's config, in any release of transformers. A local folder has none."""
    return getattr(config, "_commit_hash", commits.get(config.name_or_path))


def _download(url: str, *arguments: Any, **options: Any) -> str:
    match = _FILE_URL.fullmatch(url)
    if match is None:
        return _own_download(url, *arguments, **options)
    shared = {key: options[key] for key in options.keys() & {"local_files_only", "use_auth_token"}}
    try:
        path = hf_hub_download(match["model"], match["file"], revision=match["revision"], **shared)
    except FileNotFoundError:  # Offline. Its own cache may have the file from earlier days.
        return _own_download(url, *arguments, **options)
    except EntryNotFoundError as error:  # It tries several optional files, and expects this.
        raise hub.EntryNotFoundError(str(error)) from error
    commits[match["model"]] = Path(path).parents[match["file"].count("/")].name
    return path


if hasattr(hub, "hf_bucket_url"):  # gone, with that downloader, from 4.22 on
    hub.get_from_cache = _download
