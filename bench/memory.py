"""How well memories are found, and what many of them cost at start-up.

The memories and questions in memories/ were written by a model, before any tuning. Only the
practice questions were used to tune; pass `practice` to score those.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from extensions import ScriptedModel, run
from msgspec.structs import replace

from ketch.config import layers
from ketch.config.paths import Paths
from ketch.engine.runtime import Persona
from ketch.engine.workspace import Workspace
from ketch.features.memory import entries
from ketch.features.memory.entries import Entry
from ketch.features.memory.store import Store

DATA = Path(__file__).parent / "memories"
SETS = ("shop", "platform")
ROUNDS = 41


def rows(file: str) -> list[list[str]]:
    return [line.split(" | ") for line in (DATA / file).read_text().splitlines() if line]


def corpus() -> list[Entry]:
    found = []
    for name, about, tags, concepts, *facts in itertools.chain(*(rows(f"{s}.txt") for s in SETS)):
        labels = {"tags": tags.split(", "), "concepts": concepts.split(", ")}
        found.append(Entry(name=name, description=about, facts=facts, **labels))
    return found


def fill(folder: Path, memories: list[Entry]) -> None:
    folder.mkdir(parents=True)
    for number, entry in enumerate(memories):
        dated = replace(entry, updated_at=entries.now(1_700_000_000 + number * 3600))
        (folder / f"{entry.name}.md").write_text(entries.render(dated))


def recall(folder: Path, kind: str) -> None:
    paths = Paths.discover(folder / "project", {"KETCH_HOME": str(folder / "recall")})
    fill(paths.project_home() / "memory", corpus())
    config = layers.load(paths, {}, {})
    store = Store(config, Workspace(config, {}), Persona())
    ranks = []
    for name, question in itertools.chain(*(rows(f"{each}-{kind}.txt") for each in SETS)):
        found = [each.entry.name for each in store.search(question)]
        ranks.append(found.index(name) + 1 if name in found else 1000)
        if kind == "practice" and name not in found:
            print(f"  missed {name}: {question}")
    print(f"{len(store.all())} memories, {len(ranks)} questions. The right one is among the first")
    for top in (1, 5, 20):
        print(f"{top:>4}: {sum(rank <= top for rank in ranks) / len(ranks):.0%}")


def start_up(folder: Path) -> None:
    homes = [folder / "none", folder / "many"]
    copies = [replace(each, name=f"{each.name}-{n}") for n in range(10) for each in corpus()]
    paths = Paths.discover(folder / "project", {"KETCH_HOME": str(homes[1])})
    fill(paths.project_home() / "memory", copies)
    model = ScriptedModel()
    rounds = [[run(model, folder, home)[0] for home in homes] for _ in range(ROUNDS)]
    model.close()
    none, many = (statistics.median(each[side] for each in rounds) for side in (0, 1))
    print(f"First request: {none:.0f} ms with none, {many:.0f} ms with {len(copies):,}")
    print(f"  {many / none:.2f}x; the run that first indexed them took {rounds[0][1]:.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        subprocess.run(["git", "init", "-q", folder / "project"], check=True)
        recall(folder, "practice" if "practice" in sys.argv else "questions")
        if "practice" not in sys.argv:
            start_up(folder)


if __name__ == "__main__":
    main()
