"""Fuzz one target with atheris. It goes on after a finding, and saves one input of each kind."""

import random
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path
from zlib import crc32

import atheris
import growth
import targets

MAX_INPUT_BYTES = 1500
HANG_SECONDS = 20
# Timing an input costs as much as checking hundreds.
TIMED_ONE_IN = 50
# Timing stops while it has had more than this share of the run.
TIMING_SHARE = 0.3
_TOKEN = re.compile(rb'"(?:[^"\\\n]|\\.)*"|[\w.-]+|\S')


class Campaign:
    def __init__(self, target: targets.Target, findings: Path) -> None:
        self._target = target
        self._findings = findings
        self._words = [word.encode() for word in target.WORDS]
        self._seen: set[str] = set()
        self._timing_seconds = 0.0

    def test(self, data: bytes) -> None:
        tried = data
        try:
            self._target.check(data)
            start = time.process_time()
            if crc32(data) % TIMED_ONE_IN == 0 and self._timing_seconds < start * TIMING_SHARE:
                pump = growth.Pump.within(data)
                tried = pump.grown(growth.LARGE)
                growth.require_linear(self._target.parse, pump)
                self._timing_seconds += time.process_time() - start
        except Exception as error:  # noqa: BLE001 - whatever escapes a target is a finding
            self._report(error, tried)

    def mutate(self, data: bytes, max_size: int, seed: int) -> bytes:
        """Changing bytes mostly breaks the syntax, so half the changes are of whole tokens."""
        chance = random.Random(seed)
        tokens = list(_TOKEN.finditer(data))
        if not tokens or chance.random() < 0.5:
            return atheris.Mutate(data, max_size)
        start, end = chance.choice(tokens).span()
        word = chance.choice(self._words) if chance.random() < 0.8 else chance.choice(tokens)[0]
        return (data[:start] + word + data[chance.choice([start, end, end]) :])[:max_size]

    def _report(self, error: Exception, data: bytes) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [each for each in frames if re.search("/(ketch|fuzz)/", each.filename)]
        place = "" if isinstance(error, RecursionError) else Path(ours[-1].filename).stem
        kind = f"{type(error).__name__}-{place}-{ours[-1].lineno if place else 0}"
        if isinstance(error, growth.SuperLinearError):
            kind = f"slow-{error.place}"
        if kind not in self._seen:
            self._seen.add(kind)
            (self._findings / kind).write_bytes(data)
            print(f"  {self._findings / kind}: {ascii(str(error))[:300]}", flush=True)


def main(name: str, seconds: str, scratch: str, findings: str) -> None:
    tempfile.tempdir = scratch  # libFuzzer exits without Python's clean-up
    with atheris.instrument_imports(include=["ketch"], enable_loader_override=False):
        target = targets.load(name)
    corpus = Path(scratch, "corpus")
    corpus.mkdir()
    for number, seed in enumerate(target.SEEDS):
        (corpus / str(number)).write_bytes(seed.encode())
    options = [
        f"-max_total_time={seconds}",
        f"-max_len={MAX_INPUT_BYTES}",
        f"-timeout={HANG_SECONDS}",
        f"-artifact_prefix={findings}/",
        "-print_final_stats=1",
    ]
    campaign = Campaign(target, Path(findings))
    atheris.Setup([name, *options, str(corpus)], campaign.test, custom_mutator=campaign.mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
