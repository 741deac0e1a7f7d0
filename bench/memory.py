"""How well memories are found, and what many of them cost at start-up.

The memories and questions in memories/ were written by a model, before any tuning. Only the
practice questions were used to tune; pass `practice` to score those.
"""

import itertools
import statistics
import subprocess
import sys
import tempfile
import time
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
TWIN = "-2"


def rows(file: str) -> list[list[str]]:
    return [line.split(" | ") for line in (DATA / file).read_text().splitlines() if line]


def corpus() -> list[Entry]:
    found = []
    for name, about, tags, concepts, *facts in itertools.chain(*(rows(f"{s}.txt") for s in SETS)):
        labels = {"tags": tags.split(", "), "concepts": concepts.split(", ")}
        # The two sets have some topics in common, and either of such twins is a right answer.
        name += TWIN * any(each.name == name for each in found)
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
    questions = list(itertools.chain(*(rows(f"{each}-{kind}.txt") for each in SETS)))
    print(f"{len(store.all())} memories and {len(questions)} questions")
    score("by words", store, questions)
    store.set_up_meaning()
    score("and by meaning", store, questions)


def score(label: str, store: Store, questions: list[list[str]]) -> None:
    ranks, began = [], time.perf_counter()
    for name, question in questions:
        found = [each.entry.name.removesuffix(TWIN) for each in store.search(question)]
        ranks.append(found.index(name) + 1 if name in found else 1000)
    each = (time.perf_counter() - began) / len(ranks) * 1000
    shares = (f"top {n}: {sum(rank <= n for rank in ranks) / len(ranks):.0%}" for n in (1, 5, 20))
    print(f"  {label:<16}{', '.join(shares)}; {each:.0f} ms a search")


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
