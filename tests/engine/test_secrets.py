import base64
import hashlib
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ketch.engine.secrets import PLACEHOLDER, RedactedStream, Secrets, in_environment
from ketch.errors import ToolError

RANDOM = base64.b64encode(random.Random(1).randbytes(900), b"xy").decode()
GITHUB = "gh" + "p_" + RANDOM[:36]
WORDY = "abc123" + "XYZ987" + "qwerty55"
SHA = hashlib.sha256(b"").hexdigest()
UUID = "123e4567-e89b-12d3-a456-426614174000"
KEY_LINES = [RANDOM[at : at + 64] for at in (100, 200, 300)] + [RANDOM[400:424]]
HEADER, FOOTER = (f"-----{mark} RSA PRIVATE" + " KEY-----" for mark in ("BEGIN", "END"))
PRIVATE_KEY = "\n".join([HEADER, *KEY_LINES, FOOTER])
MARKED = [
    ("{}", GITHUB),
    ("a line above\n{}", "gh" + "s_" + RANDOM[700:736]),
    ("using {} now", "sk-" + "ant-" + RANDOM[40:90]),
    ("id={},", "AK" + "IA" + "Q7" * 8),
    ("\x1b[38;5;208m{}\x1b[0m", "gl" + "pat-" + RANDOM[500:520]),
    ("jwt {}", ".".join(["ey" + "J" + RANDOM[520:540], "ey" + "J" + RANDOM[540:560], "a1" * 9])),
    ("Authorization: Bearer {}", RANDOM[560:590]),
    ('{{"api_key": "{}"}}', RANDOM[600:630]),
    ("postgres://app:{}@db/app", "hunter" + "22"),
    ("API_KEY={}", WORDY),
    ("  api_key: {}", WORDY),
    ("export MAPS_KEY='{}'", "maple" + "Syrup2024"),
    ('declare -x DEPLOY_TOKEN="{}"', "1234:" + RANDOM[640:660]),
    ("API_KEY={}", SHA[::-1]),
    ("DB_PASSWORD={}", "correct" + "horse"),
    ("SMTP_PASS={}", "p@ss" + "w0rd!"),
]


@pytest.mark.parametrize(("form", "secret"), MARKED)
def test_a_secret_becomes_a_placeholder_that_can_be_put_back(form, secret):
    secrets = Secrets()
    redacted = secrets.redact(form.format(secret))
    assert re.sub(PLACEHOLDER, "?", redacted) == form.format("?")
    assert secrets.redact(redacted) == redacted
    assert secrets.restore(redacted, "") == form.format(secret)


@pytest.mark.parametrize(
    "text",
    [
        f"commit {SHA[:40]}\n{SHA}  file.tar\nid: {UUID}",
        f"CACHE_KEY={SHA}\nIDEMPOTENCY_KEY={UUID}\nIMAGE_KEY=sha256:{SHA}",
        f'"integrity": "sha512-{RANDOM[:86]}=="',
        f"PUBLIC_KEY={RANDOM[:40]}",
        "CACHE_KEY=user_profile_v2\nS3_KEY=reports/2024/summary.csv\nSSH_KEY=~/.ssh/id_ed25519",
        "API_KEY=your_api_key_here\nAPI_KEY=${OTHER_KEY_NUMBER1}\nDB_PASSWORD=$(cat file)",
        "api_key = os.environ['SERVICE_API_KEY']\ntoken = make_oauth2_token_v3(user)",
        "private_key: ed25519.Ed25519PrivateKey",
        "postgres://user:password@host/db http://localhost:8080/a@b",
        "task-management-for-2024-Edition-notes",
        f'if line == "{HEADER}":\n    return parse(line, "{SHA}")',
    ],
)
def test_hashes_names_and_code_are_left_alone(text):
    assert Secrets().redact(text) == text


@pytest.mark.parametrize("kept", [slice(None), slice(0, 3), slice(2, None)])
def test_a_private_key_is_redacted_by_the_line_even_if_cut(kept):
    lines = PRIVATE_KEY.split("\n")[kept]
    redacted = re.sub(PLACEHOLDER, "?", Secrets().redact("\n".join(lines)))
    assert redacted.split("\n") == ["?" if line in KEY_LINES else line for line in lines]


def test_the_latest_secrets_are_recognised_without_their_label():
    secrets = Secrets()
    secrets.redact("".join(f"A_TOKEN={RANDOM[at : at + 30]}\n" for at in range(300)))
    secrets.redact(f"API_KEY={WORDY}\nDB_PASSWORD=development_only")
    shown = secrets.redact(f"{WORDY} development_only")
    assert re.fullmatch(f"{PLACEHOLDER} development_only", shown)


def test_variables_are_known_by_their_names():
    environ = {"NPM_TOKEN": WORDY, "VAULT_TOKEN": "/run/token/file", "EDITOR": "some-long-name"}
    assert in_environment(environ) == [WORDY]


def test_a_placeholder_differs_between_sessions_and_an_unknown_one_is_refused():
    foreign, secrets = Secrets().redact(GITHUB), Secrets()
    assert secrets.redact(GITHUB) != foreign
    with pytest.raises(ToolError, match="no longer known"):
        secrets.restore(foreign, "")
    assert secrets.restore(foreign, f"a file that quotes {foreign}") == foreign


@given(st.data())
def test_no_way_of_splitting_a_stream_lets_a_secret_through(data):
    rows = [form.format(secret) for form, secret in MARKED] + [PRIVATE_KEY, "plain é text ..."]
    text = "\n".join(data.draw(st.lists(st.sampled_from(rows), min_size=1, max_size=5))).encode()
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=12)))
    secrets = Secrets()
    stream, output = RedactedStream(secrets), b""
    for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True):
        output += stream.feed(text[start:end])
        output += stream.catch_up() if data.draw(st.booleans()) else b""
    output += stream.finish()
    assert output.decode() == secrets.redact(text.decode())


@pytest.mark.parametrize("secret", [f'"{GITHUB}"', f'"token":"{RANDOM[:40]}"'])
def test_a_line_too_long_to_hold_is_cut_without_a_leak(secret):
    # The cut comes at the end of the chunk, or a fixed way before it.
    for distance in [*range(0, 60, 7), *range(8160, 8260, 7)]:
        line = ("," * 70_000 + secret + "," * 9000).encode()
        secrets, at = Secrets(), 70_000 + distance
        stream = RedactedStream(secrets)
        first = stream.feed(line[:at])
        output = (first + stream.feed(line[at:]) + stream.finish()).decode()
        assert first
        assert re.sub(PLACEHOLDER, "", output).strip(",") in ('""', '"token":""')
        assert secrets.restore(output, "") == line.decode()


def test_an_unfinished_line_shows_but_for_its_last_word():
    stream = RedactedStream(Secrets())
    assert stream.feed(b"tests/a.py ...") + stream.catch_up() == b"tests/a.py ..."
    assert stream.feed(b" at " + GITHUB[:20].encode()) + stream.catch_up() == b" at "
