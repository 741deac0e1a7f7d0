"""The manual's references name all that the code has, and nothing else."""

import asyncio
import re
import runpy

import msgspec
import pytest
from support.driver import REPOSITORY

from ketch.api import runtime_of
from ketch.config.settings import Settings
from ketch.frontends.cli import outline
from ketch.frontends.tui import own_commands

DOCS = REPOSITORY / "docs"
PAGES = sorted([REPOSITORY / "README.md", *DOCS.glob("*.md")])


def first_cells(page, heading=""):
    """What stands in backticks in the first column of the tables below a heading."""
    text = (DOCS / page).read_text(encoding="utf-8")
    section = text.partition(f"{heading}\n")[2].partition("\n## ")[0]
    cells = re.findall(r"(?m)^\| (.*?)(?<!\\)\|", section)
    return [name for cell in cells for name in re.findall(r"`([^`]+)`", cell)]


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def test_settings():
    keys = [field.encode_name for field in msgspec.structs.fields(Settings)]
    assert sorted(first_cells("settings.md", "## Keys")) == sorted(keys)


def test_every_setting_is_read():
    sources = [path for path in (REPOSITORY / "src").rglob("*.py") if path.name != "validation.py"]
    used = set(re.findall(r"\.(\w+)", "".join(path.read_text("utf-8") for path in sources)))
    assert set(Settings.__struct_fields__) - used == set()


def test_flags_and_subcommands():
    top, *others = outline.commands()
    flags = {name for flag in top.flags for name in flag.names}
    listed = {cell.split()[0] for cell in first_cells("command-line.md", "## Flags")}
    assert listed == flags - {"--allowedTools", "--disallowedTools"}
    words = set(" ".join(first_cells("command-line.md", "## Subcommands")).split())
    assert {command.line.split()[-1] for command in others} - words == set()


def test_every_flag_of_a_subcommand_is_in_the_manual():
    written = set(
        re.findall(r"(?<![\w-])--?\w[\w-]*", "".join(page.read_text("utf-8") for page in PAGES))
    )
    missing = {
        f"{command.line} {flag.names[-1]}"
        for command in outline.commands()
        for flag in command.flags
        if not written & set(flag.names)
    }
    assert missing == set()


def test_slash_commands(agent):
    async def built_in():
        async with agent.session() as session:
            return await session.commands()

    infos = [*asyncio.run(built_in()), *(own.info for own in own_commands.OWN)]
    names = {name for info in infos for name in (info.name, *info.aliases)}
    page = (DOCS / "slash-commands.md").read_text(encoding="utf-8")
    skills = {path.name for path in (REPOSITORY / "src").rglob("skills/*")}
    assert set(re.findall(r"`/([\w?-]+)", page)) - {"tmp"} - skills == names - skills


def test_tools(agent):
    async def names():
        async with agent.session() as session:
            registry = runtime_of(session).tools.registry
            return {*registry.by_name, *registry.promised}

    written = set(re.findall(r"`(\w+)`", (DOCS / "tools.md").read_text(encoding="utf-8")))
    assert asyncio.run(names()) - written == set()


def test_keys():
    page = runpy.run_path(str(REPOSITORY / "scripts/keys_page.py"))["page"]()
    assert (DOCS / "keys.md").read_text(encoding="utf-8") == page + "\n"


def test_the_readme_names_every_page():
    linked = set(re.findall(r"docs/([\w-]+\.md)", (REPOSITORY / "README.md").read_text("utf-8")))
    assert linked == {page.name for page in DOCS.glob("*.md")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", prose_of(target))
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{file}#{anchor}"
