import os

from ketch.engine import browser


def test_the_browser_does_not_get_the_providers_keys(tmp_path, monkeypatch):
    os.mkfifo(fifo := tmp_path / "fifo")
    program = tmp_path / "browser"
    program.write_text(f'#!/bin/sh\necho "$1 [$GROQ_API_KEY] $DESKTOP" > {fifo}')
    program.chmod(0o755)
    for name, value in {"BROWSER": str(program), "GROQ_API_KEY": "key", "DESKTOP": "kept"}.items():
        monkeypatch.setenv(name, value)

    browser.open_page("page")

    assert fifo.read_text() == "page [] kept\n"
