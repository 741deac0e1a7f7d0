"""Finished findings. They lie among the stored outputs, and so are pruned with them."""

from pathlib import Path

from ketch.config.safewrite import replace_content
from ketch.engine.runtime import Runtime


class Cache:
    """It blocks. Without a folder it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    @classmethod
    def of(cls, runtime: Runtime) -> "Cache":
        is_kept = runtime.settings.session_persist
        return cls(runtime.config.paths.outputs / "analysis" if is_kept else None)

    @property
    def keeps(self) -> bool:
        return self._folder is not None

    def has(self, key: str) -> bool:
        return self._folder is not None and (self._folder / key).is_file()

    def get(self, key: str) -> str | None:
        if self._folder is None:
            return None
        try:
            return (self._folder / key).read_bytes().decode("utf-8", "replace") or None
        except FileNotFoundError:
            return None

    def put(self, key: str, text: str) -> None:
        if self._folder is None:
            return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_content(self._folder / key, text.encode())
