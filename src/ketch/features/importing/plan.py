"""What an import would do. All its text is fit to show: secrets are masked."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from ketch.config.paths import Paths, absolute, make_private_folder
from ketch.errors import KetchError, UsageError
from ketch.features.importing.masking import masked_text
from ketch.features.importing.offers import Offer, Omission


class Change(msgspec.Struct, frozen=True):
    source: Path
    file: Path
    what: str
    note: str = ""


class Plan(msgspec.Struct):
    paths: Paths
    sources: list[Path]
    problems: list[str]
    changes: list[Change] = []
    omissions: list[Omission] = []
    already_there: int = 0
    # Files that will hold something that the person has not yet trusted.
    awaiting_trust: list[Path] = []
    steps: list[tuple[Path, Callable[[], object]]] = []

    def change(self, offer: Offer, file: Path, what: str, note: str = "") -> None:
        notes = "; ".join(filter(None, [offer.note, note]))
        self.changes.append(Change(offer.source, file, what, notes))

    def omit(self, source: Path, what: str, why: str, is_restriction: bool = False) -> None:
        why = masked_text(why).rstrip(".")
        self.omissions.append(Omission(source, masked_text(what), why, is_restriction))

    def project_file(self, name: str) -> Path:
        """A repository could link its file to the settings that apply everywhere, untrusted."""
        file = self.paths.project_config / name
        if absolute(file) != file:
            raise UsageError(f"{file} is reached through a link, so it is left alone.")
        return file

    def carry_out(self) -> None:
        """A file that cannot be written is added to the problems, and the rest goes on."""
        for file, step in self.steps:
            try:
                if file.is_relative_to(self.paths.home):
                    make_private_folder(self.paths.home)
                step()
            except (KetchError, OSError, UnicodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                self.problems.append(f"{file} was not changed: {masked_text(str(cause))}")
                self.changes = [each for each in self.changes if each.file != file]
                self.awaiting_trust = [each for each in self.awaiting_trust if each != file]
