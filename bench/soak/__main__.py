"""A seeded soak of the installed command, with every kind of fault: python bench/soak

A step is one request to the model. The seed fixes the turns and their faults. Just where a signal
lands is up to the machine. It needs Linux and `unshare`.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from running import FULL_STEPS, Soak
from verdict import SoakError


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=FULL_STEPS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trace", action="store_true", help="print each turn and its events")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.unshared:  # so that nobody else sees the small disk, and it goes with us
        os.execvp("unshare", ["unshare", "-rm", sys.executable, *sys.argv, "--unshared"])
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        soak = Soak(Path(folder).resolve(), options.seed, options.trace)
        try:
            soak.run(options.steps)
        except SoakError as error:
            sys.exit(f"FAILED with seed {options.seed}, in turn {soak.turns}: {error}")
        finally:
            print(soak.report())
    print("Passed.")


main()
