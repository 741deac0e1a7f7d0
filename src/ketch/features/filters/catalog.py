"""Find the filters for a command: the project's, the user's, and then the built-in ones."""

from functools import cached_property
from pathlib import Path

from ketch.config import userfiles
from ketch.config.layers import Configuration
from ketch.config.trust import FILTERS_FILE
from ketch.errors import UsageError
from ketch.features.filters import rules
from ketch.features.filters.commandline import Command, CommandLine
from ketch.features.filters.rules import Filter, RunawayError

BUILT_IN_FOLDER = Path(__file__).parent / "builtin"
# Which file to read for a program, so that the others stay unread.
_PROGRAMS = {
    "python": "pytest py.test unittest ruff mypy pip poetry uv pre-commit",
    "git": "git",
    "compiled": "go cargo dotnet swift xcodebuild",
    "javascript": "npm pnpm yarn nx turbo biome oxlint vitest jest eslint tsc",
    "builds": "gradle gradlew mvn mvnw mix composer composer.phar make gmake cmake just task mise",
    "operations": "helm gcloud tofu terraform ansible-playbook docker docker-compose podman "
    "systemctl rsync ssh ollama jira",
    "linters": "shellcheck hadolint yamllint markdownlint markdownlint-cli markdownlint-cli2",
}
_FILES = {program: file for file, programs in _PROGRAMS.items() for program in programs.split()}


class Catalog:
    """Reads each file when it is first needed. Everything but `take_problems` may block."""

    def __init__(
        self, project_text: str = "", project_source: str = "", home_file: Path | None = None
    ) -> None:
        self._project_text = project_text
        self._project_source = project_source
        self._home_file = home_file
        self._built_in: dict[str, list[Filter]] = {}
        self._dropped: set[Filter] = set()
        self._problems: list[str] = []

    @classmethod
    def of(cls, config: Configuration) -> "Catalog":
        project_source = str(config.paths.project_config / FILTERS_FILE)
        home_file = None if config.bare else config.paths.home / FILTERS_FILE
        return cls(config.project_filters, project_source, home_file)

    def filters_for(self, line: CommandLine) -> list[Filter]:
        found = [each for command in line.commands for each in self._for_command(command)]
        return list(dict.fromkeys(found))

    def drop(self, error: RunawayError) -> None:
        culprit = error.culprit
        self._dropped.add(culprit)
        self._problems.append(rules.skipped(culprit.name, culprit.source, str(error)))

    def take_problems(self) -> list[str]:
        problems, self._problems = self._problems, []
        return problems

    def _for_command(self, command: Command) -> list[Filter]:
        for each in self._custom:
            if self._matches(each, command):
                return [each]
        return [
            each
            for candidate in (command, *command.likely_test_runners)
            for each in self._known(candidate.program)
            if self._matches(each, candidate)
        ]

    def _matches(self, candidate: Filter, command: Command) -> bool:
        if candidate in self._dropped:
            return False
        patterns = [candidate.rules.match_command]
        texts = [command.text]
        if not candidate.is_built_in:
            # People write `^tool$` for the tool with any arguments, or copy what they would type.
            texts += [command.program, command.typed]
        try:
            return any(candidate.finds(patterns, text) for text in texts)
        except RunawayError as error:
            self.drop(error)
            return False

    @cached_property
    def _custom(self) -> list[Filter]:
        found = rules.parse(self._project_text, self._project_source, self._problems)
        if self._home_file is None:
            return found
        try:
            text = userfiles.read_text(self._home_file) or ""
        except UsageError as error:
            self._problems.append(f"{error} Its filters are skipped.")
            return found
        return found + rules.parse(text, str(self._home_file), self._problems)

    def _known(self, program: str) -> list[Filter]:
        name = _FILES.get(program)
        if name is None:
            return []
        if name not in self._built_in:
            text = (BUILT_IN_FOLDER / f"{name}.toml").read_text(encoding="utf-8")
            self._built_in[name] = rules.parse(text, "Built in", self._problems, is_built_in=True)
        return self._built_in[name]
