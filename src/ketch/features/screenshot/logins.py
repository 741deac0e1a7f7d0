"""Saved logins: the cookies and storage of a browser, by name."""

import re
from pathlib import Path

import msgspec

from ketch.config.paths import Paths, make_private_folder
from ketch.config.safewrite import replace_content
from ketch.errors import UsageError

_NAME = r"\w[\w.-]{0,63}"


class _Cookie(msgspec.Struct):
    domain: str


class _Origin(msgspec.Struct):
    origin: str


class _State(msgspec.Struct):
    cookies: list[_Cookie]
    origins: list[_Origin] = []


class Logins:
    def __init__(self, paths: Paths) -> None:
        self._folder = paths.home / "browser-logins"

    def names(self) -> list[str]:
        stems = (file.stem for file in self._folder.glob("*.json"))
        return sorted(stem for stem in stems if re.fullmatch(_NAME, stem))

    def file(self, name: str) -> Path:
        if not re.fullmatch(_NAME, name):
            raise UsageError("A login's name is up to 64 letters, digits, dots, - and _.")
        return self._folder / f"{name}.json"

    def existing(self, name: str) -> Path:
        file = self.file(name)
        if not file.is_file():
            saved = ", ".join(self.names()) or "none"
            raise UsageError(
                f"There is no login {name} (saved: {saved}). "
                f"To save it, run: ketch screenshot login {name}"
            )
        return file

    def sites(self, name: str) -> list[str]:
        """It also proves that the file is sound."""
        try:
            state = msgspec.json.decode(self.existing(name).read_bytes(), type=_State)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UsageError(
                f"The login {name} is damaged. To save it again, run: ketch screenshot login {name}"
            ) from error
        hosts = {cookie.domain.lstrip(".") for cookie in state.cookies}
        return sorted(hosts | {each.origin.partition("://")[2] for each in state.origins})

    def save(self, name: str, state: object) -> None:
        make_private_folder(self._folder)
        file = self.file(name)
        if file.exists():
            file.chmod(0o600)  # a replaced file keeps its mode
        replace_content(file, msgspec.json.encode(state), new_mode=0o600)

    def remove(self, name: str) -> None:
        self.existing(name).unlink()
