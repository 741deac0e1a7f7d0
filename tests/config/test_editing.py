import json
import resource

import pytest

from ketch.config import editing
from ketch.config.safewrite import replace_content
from ketch.config.validation import value_from_text
from ketch.errors import UsageError


def set_text(file, dotted, text):
    path, annotation = editing.parse_key(dotted)
    editing.set_value(file, path, value_from_text(text, annotation))


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("model", "4.1", {"model": "4.1"}),
        ("model", "null", {"model": None}),
        ("shellInit", "null", {"shellInit": "null"}),
        ("sessionPersist", "False", {"sessionPersist": False}),
        ("denyTools", '["Bash"]', {"denyTools": ["Bash"]}),
        ("models.gpt-4.1.inputPrice", "2", {"models": {"gpt-4.1": {"inputPrice": 2}}}),
        ("modelRouting.qwen2.5*", "x", {"modelRouting": {"qwen2.5*": "x"}}),
    ],
)
def test_text_is_read_as_the_type_of_its_key(tmp_path, key, text, expected):
    set_text(tmp_path / "s.json", key, text)
    assert json.loads((tmp_path / "s.json").read_text()) == expected


@pytest.mark.parametrize(
    ("before", "key", "text", "message"),
    [
        (b"{}", "modle", "x", "Did you mean model?"),
        (b"{}", "providers.x.apikey", "x", "Did you mean apiKey?"),
        (b"{}", "providers.x.url", "x", "keys type, apiBase, apiKey"),
        (b"{}", "providers..apiKey", "x", "is not a key"),
        (b"{}", "maxTurns", "many", "Expected a whole number"),
        (b"{}", "model", "caf\udce9", "not valid UTF-8"),
        pytest.param(b"{}", "denyTools", "[" * 5000, "Expected a list", id="deep"),
        (b"{,", "model", "x", "line 1"),
        (b'["mine"]', "model", "x", "expected an object"),
        (b"{} // caf\xe9", "model", "模型", "cannot hold"),
    ],
    ids=ascii,
)
def test_a_refused_change_leaves_the_file_alone(tmp_path, before, key, text, message):
    file = tmp_path / "s.json"
    file.write_bytes(before)
    with pytest.raises(UsageError, match=message):
        set_text(file, key, text)
    assert file.read_bytes() == before


def test_links_mode_encoding_and_comments_survive(tmp_path):
    real, link, twin = tmp_path / "real", tmp_path / "link", tmp_path / "twin"
    text = '{\r\n  "model": "old" // é\r\n}'
    real.write_bytes(text.encode("utf-16"))
    real.chmod(0o640)
    link.symlink_to(real)
    set_text(link, "model", "newer")
    twin.hardlink_to(real)
    set_text(link, "model", "n")
    assert link.is_symlink()
    assert twin.read_bytes() == text.replace("old", "n").encode("utf-16")
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_write_that_does_not_fit_keeps_the_old_content(tmp_path, is_linked):
    file = tmp_path / "file"
    file.write_bytes(b"old")
    if is_linked:
        (tmp_path / "twin").hardlink_to(file)
    names = set(tmp_path.iterdir())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            replace_content(file, b"x" * 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert file.read_bytes() == b"old"
    assert set(tmp_path.iterdir()) == names
