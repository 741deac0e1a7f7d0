"""Fetch a file from Hugging Face. The hub's own client starts over after a restart."""

import hashlib
import shutil
import time
from pathlib import Path

import msgspec
from huggingface_hub import get_hf_file_metadata, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from ketch.errors import KetchError
from ketch.features.local.protocol import Advanced, Reporter
from ketch.text import human_size

_ATTEMPTS = 5
_STALL_SECONDS = 60
_SHA256_LENGTH = 64


class RemoteFile(msgspec.Struct, frozen=True):
    name: str
    url: str
    size: int
    etag: str

    @classmethod
    def look_up(cls, repo: str, name: str) -> "RemoteFile":
        url = hf_hub_url(repo, name)
        metadata = get_hf_file_metadata(url)
        return cls(Path(name).name, url, metadata.size or 0, metadata.etag or "")

    def partial_path(self, folder: Path) -> Path:
        # Named after the content, so that two versions of a file are never joined.
        version = hashlib.sha256(self.etag.encode()).hexdigest()[:12]
        return folder / f"{self.name}.{version}.part"

    def bytes_missing(self, folder: Path) -> int:
        if (folder / self.name).exists():
            return 0
        partial = self.partial_path(folder)
        return self.size - (partial.stat().st_size if partial.exists() else 0)


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise KetchError(
            f"The model needs {human_size(needed)} in {folder}, and {human_size(free)} is free. "
            "Free some space, or set KETCH_MODELS_DIR to another disk."
        )


def fetch(remote: RemoteFile, folder: Path, report: Reporter) -> Path:
    target, partial = folder / remote.name, remote.partial_path(folder)
    if target.exists():
        return target
    partial.touch()
    for attempt in range(1, _ATTEMPTS + 1):
        if remote.bytes_missing(folder) <= 0:
            break
        try:
            _fetch_rest(remote, partial, report)
        except Exception as error:  # the HTTP library's errors share no narrower base with OSError
            if attempt == _ATTEMPTS:
                message = f"Fetching {remote.name} failed: {error}. Run again to resume."
                raise KetchError(message) from error
            time.sleep(attempt / 2)
    if remote.bytes_missing(folder) > 0:
        raise KetchError(f"Fetching {remote.name} kept stopping short. Run again to resume.")
    if not _is_intact(remote, partial):
        partial.unlink()
        raise KetchError(f"{remote.name} arrived damaged, and was deleted. Run again.")
    return partial.replace(target)


def _fetch_rest(remote: RemoteFile, partial: Path, report: Reporter) -> None:
    done = partial.stat().st_size
    headers = build_hf_headers() | {"accept-encoding": "identity"}
    if done:
        headers["range"] = f"bytes={done}-"
    with get_session().stream(
        "GET", remote.url, headers=headers, follow_redirects=True, timeout=_STALL_SECONDS
    ) as response:
        response.raise_for_status()
        if response.status_code != 206:
            done = 0  # the server sends it all again
        with partial.open("ab" if done else "wb") as file:
            for chunk in response.iter_bytes():
                done += file.write(chunk)
                report(Advanced(f"Fetching {remote.name}", done, remote.size))


def _is_intact(remote: RemoteFile, path: Path) -> bool:
    if len(remote.etag) != _SHA256_LENGTH:
        return path.stat().st_size == remote.size
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == remote.etag
