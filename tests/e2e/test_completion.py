import os
import pty
import subprocess

import pytest
from support.driver import COMMAND, require_program

LINES = {
    "ketch sess": "session",
    "ketch session ex": "export",
    "ketch --cwd . session list --al": "--all",
    "ketch --permission-mode acc": "acceptEdits",
    "ketch run --output-format st": "stream-json",
    "ketch completion f": "fish",
}


@pytest.fixture
def script(shell, tmp_path):
    require_program(shell)
    (tmp_path / "script").write_bytes(subprocess.check_output([COMMAND, "completion", shell]))
    return tmp_path / "script"


@pytest.mark.parametrize(
    ("shell", "flags", "setup"),
    [("bash", ["--norc"], ""), ("zsh", ["-f"], "autoload compinit; compinit -u -D; ")],
)
def test_tab_finishes_the_word(shell, flags, setup, script, tmp_path):
    keyboard, terminal = pty.openpty()
    typed = [f'{setup}source ./script; ketch() {{ echo "${{@: -1}}" >> ran; }}']
    typed += [f"{line}\t" for line in LINES]
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen([shell, *flags, "-i"], cwd=tmp_path, start_new_session=True, **streams):
        os.close(terminal)
        os.write(keyboard, "\n".join([*typed, "exit", ""]).encode())
        with pytest.raises(OSError, match="Input/output"):
            while os.read(keyboard, 65536):
                pass
    os.close(keyboard)
    assert (tmp_path / "ran").read_text().split() == list(LINES.values())


@pytest.mark.parametrize("shell", ["fish"])
def test_fish_offers_the_word(script, tmp_path):
    asking = "; ".join(f"complete -C '{line}'" for line in LINES)
    command = ["fish", "--no-config", "-c", f"source ./script; {asking}"]
    offers = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert offers.split() == list(LINES.values())
