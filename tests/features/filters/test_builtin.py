"""The built-in filters, against their examples.

An input holds a command, its exit code and its output. Those in examples/captured and
bench/outputs came from the real tool. Those in examples/written did not: a model wrote them.
Run with KETCH_UPDATE_EXAMPLES=1 to write examples/expected anew, and read the difference.
"""

import os
import re
import runpy
from pathlib import Path

import pytest

from ketch.engine.tools import RawOutput
from ketch.features.filters import commandline, pipeline, rules
from ketch.features.filters.catalog import BUILT_IN_FOLDER, Catalog
from ketch.features.filters.shortening import shorten

REPOSITORY = Path(__file__).parents[3]
EXAMPLES = Path(__file__).parent / "examples"
MEASURED = sorted((REPOSITORY / "bench" / "outputs").glob("*.txt"))
WRITTEN = sorted(EXAMPLES.glob("written/*.txt"))
INPUTS = [*MEASURED, *sorted(EXAMPLES.glob("captured/*.txt")), *WRITTEN]
TOOLS = (
    "pytest, unittest, ruff, mypy, pip, poetry, uv, pre-commit, git push, git pull, git fetch, "
    "git clone, go test, go build, go vet, cargo build, cargo test, cargo clippy, npm, pnpm, yarn, "
    "nx, turbo, biome, oxlint, vitest, jest, eslint, tsc, gradle, mvn, dotnet, swift, xcodebuild, "
    "mix, composer, helm, gcloud, tofu, ansible-playbook, docker, shellcheck, hadolint, yamllint, "
    "markdownlint, systemctl, rsync, ssh, ollama, make, cmake, just, task, mise, jira"
)
CATALOG = Catalog()
IS_UPDATING = "KETCH_UPDATE_EXAMPLES" in os.environ


def load(path):
    command, status, output = path.read_bytes().decode().split("\n", 2)
    return RawOutput(command.removeprefix("$ "), output.rstrip("\n"), int(status.split()[1]))


def chosen(command):
    line = commandline.parse(command)
    return [] if line.is_exact else CATALOG.filters_for(line)


def kept(raw):
    """What the rules leave, even of an output that is too short to be worth a notice."""
    lines = raw.shown.split("\n")
    return pipeline.run(lambda: iter(lines), chosen(raw.command), raw.exit_code, True, 16_000)


def built_in():
    problems = []
    texts = [path.read_text(encoding="utf-8") for path in BUILT_IN_FOLDER.glob("*.toml")]
    # Read as a user's file is, which checks every pattern.
    found = [each for text in texts for each in rules.parse(text, "Built in", problems)]
    assert problems == []
    return found


@pytest.mark.parametrize("path", INPUTS, ids=lambda path: path.stem)
def test_example(path):
    raw = load(path)
    assert chosen(raw.command)
    text = kept(raw) + "\n"
    expected = EXAMPLES / "expected" / path.name
    if IS_UPDATING:
        expected.write_text(text, encoding="utf-8")
    assert text == expected.read_text(encoding="utf-8")
    warnings = re.compile(r"\b(?:warn|warning|deprecated)\b", re.IGNORECASE)
    assert len(warnings.findall(text)) >= len(warnings.findall(raw.shown))


def test_every_tool_and_every_filter_has_an_example():
    commands = [load(path).command for path in INPUTS]
    shown = [commandline.parse(command).commands[0].text + " " for command in commands]
    for tool in TOOLS.split(", "):
        assert any(text.startswith(f"{tool} ") for text in shown), tool
    used = {chosen(command)[0].name for command in commands}
    assert used == {each.name for each in built_in()}
    expected = sorted(path.name for path in (EXAMPLES / "expected").iterdir())
    assert expected == sorted(path.name for path in INPUTS)


def test_examples_name_no_real_machine():
    private = re.compile(r"/(opt|root|work)/|/tmp/tmp\.|pypi\.org|pythonhosted|registry\.\w+\.")
    assert [path.name for path in INPUTS if private.search(load(path).shown)] == []


def test_the_manual_lists_the_filters_and_the_examples_that_were_not_captured():
    manual = (REPOSITORY / "docs" / "filters.md").read_text(encoding="utf-8")
    section = manual.partition("## Built-in filters")[2].partition("\n## ")[0]
    table, _, caveat = section.partition("Not captured")
    assert [each.name for each in built_in() if f"`{each.name}`" not in table] == []
    named = {name.split()[0] for name in re.findall(r"`(.+?)`", caveat)} - {"written/"}
    assert named == {chosen(load(path).command)[0].name for path in WRITTEN}


def test_the_benchmark_loses_no_error_line():
    bench = runpy.run_path(str(REPOSITORY / "bench" / "filters.py"))
    samples = [bench["measure"](path) for path in MEASURED]
    assert [line for each in samples for line in each.lost_lines] == []
    for each in samples:
        # The check itself must be able to notice a loss.
        assert bool(each._replace(after="").lost_lines) == each.has_failed


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("npm run test", "npm jest vitest"),
        ("npm --prefix web run test:unit -- -t cart", "npm jest vitest"),
        ("npm run build", "npm"),
        ("npm install left-pad@latest", "npm"),
        ("yarn", "yarn"),
        ("yarn why react", ""),
        ("yarn jest --ci", "jest"),
        ("pnpm tsc -b", "tsc"),
        ("pnpm exec vitest run", "vitest"),
        ("npx @biomejs/biome@2 check .", "biome"),
        ("./gradlew :app:test", "gradle"),
        ("./gradlew :app:dependencies", ""),
        ("cd api && ./mvnw -q -pl core verify", "maven"),
        ("mvn dependency:tree", ""),
        ("docker compose -f dev.yml up -d", "docker"),
        ("docker-compose build", "docker"),
        ("docker ps", ""),
        ("cargo +nightly clippy --all-targets", "cargo-build"),
        ("cargo run", ""),
        ("python3 -m pip -q install flask", "pip"),
        ("pip list", ""),
        ("pre-commit autoupdate", ""),
        ("git -C sub fetch --all", "git"),
        ("terraform -chdir=prod plan", "tofu"),
        ("make check", "make jest vitest pytest go-test cargo-test"),
        ("make V=1", ""),
        ("ssh box uptime", "ssh"),
        ("ssh-keygen -l", ""),
        ("rsync -avn a b", ""),
        ("ruff check . && mypy", "ruff mypy"),
    ],
)
def test_routing(command, names):
    assert [each.name for each in chosen(command)] == names.split()


@pytest.mark.parametrize(
    "command",
    [
        "ssh host cat file",
        "ssh -p 22 host 'cd app && git diff'",
        "docker compose exec web cat settings.py",
        "docker compose -f dev.yml config",
        "docker image inspect shop",
        "gcloud storage cat gs://shop/a.txt",
        "mise exec -- jq . a.json",
        "helm template shop",
        "tofu output",
        "systemctl --user cat shop",
        "gh pr diff 12",
        "ollama run small hello",
        "go test -json ./...",
        "make -n",
        "xzcat dump.sql.xz",
        "gzip -dc a.txt.gz",
        "unzip -p a.whl a/core.py",
        "tar -xOf a.tar a.py",
        "wget -qO- localhost/a.txt",
        "python -m json.tool a.json",
        "iconv -f latin1 a.txt",
    ],
)
def test_documents_stay_exact(command):
    assert commandline.parse(command).is_exact


def test_a_diff_stays_exact_whatever_prints_it():
    patch = "--- a/a.py\n+++ b/a.py\n@@ -1,90 +1,90 @@\n" + " pass\n" * 89 + "-old \n+new"
    assert shorten(RawOutput("just changes", patch, 0), CATALOG, Path("raw"), 16_000).text is None


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("pytest", "a.py .... [ 10%]\nb.py ..F. [ 20%]", "b.py ..F. [ 20%]"),
        ("python -m unittest", "..E.", "..E."),
        ("go test -v", "=== RUN   TestA\n--- PASS: TestA (0s)\n=== RUN   TestB", "=== RUN   TestB"),
        ("pip install a b", "Collecting a\nCollecting b\n  Downloading b.tar.gz", "Collecting b"),
    ],
)
def test_a_running_job_shows_its_failures_and_where_it_is(command, output, expected):
    assert kept(RawOutput(command, output, None)) == expected
