"""Tell what a reply holds, and turn it into text."""

import asyncio
import codecs
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from ketch.config.encoding import detect
from ketch.engine import processes
from ketch.engine.image_kinds import media_type_of
from ketch.engine.pdf_messages import is_pdf
from ketch.errors import ToolError
from ketch.features.web.download import Reply
from ketch.text import human_size, printable

MAX_CONVERT_SECONDS = 30
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_VAGUE_TYPES = ("", "application/octet-stream")
# Browsers read these labels as their supersets, and pages rely on that.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}


def kind_of(reply: Reply) -> Literal["pdf", "image", "text"]:
    if is_pdf(reply.body, _media_type(reply) == "application/pdf"):
        return "pdf"
    return "image" if media_type_of(reply.body) and detect(reply.body[:1024]) is None else "text"


async def text_of(reply: Reply, environ: Mapping[str, str]) -> str:
    text, kind = await asyncio.to_thread(decoded, reply), _media_type(reply)
    looks_like_html = re.match(r"(?i)\s*<(!doctype html|html)", text[:1000])
    if kind not in _HTML_TYPES and not (kind in _VAGUE_TYPES and looks_like_html):
        return text
    command = [sys.executable, "-P", "-m", "ketch.features.web.html_worker"]
    given = f"{reply.url}\n{text}".encode()
    done = await processes.run(command, Path("/"), environ, MAX_CONVERT_SECONDS, given)
    if done.exit_code != 0:
        raise ToolError("The page is too large or too tangled to convert. Download it with Bash.")
    return done.output


def decoded(reply: Reply) -> str:
    """By the byte order mark, else the header, else the page's own word or a guess. It blocks."""
    found, declared = detect(reply.body), _declared_codec(reply)
    if declared and (declared.startswith("utf-16") if found is None else not found.bom):
        text = reply.body.decode(declared, "replace")
    elif found is not None:
        text = found.decode_for_reading(reply.body)
    elif _media_type(reply) in _HTML_TYPES and b"<" in reply.body[:100]:
        text = reply.body.decode(declared or "utf-8", "replace")  # a page with stray NULs
    else:
        kind = _media_type(reply) or "no stated type"
        size = human_size(len(reply.body))
        raise ToolError(f"That is a binary file ({kind}, {size}). Download it with Bash.")
    return printable(re.sub(r"\r\n?", "\n", text))


def _media_type(reply: Reply) -> str:
    found = re.match(r"[\w.+-]{1,30}/[\w.+-]{1,80}", reply.headers.get("content-type", ""))
    return found[0].lower() if found else ""


def _declared_codec(reply: Reply) -> str | None:
    found = re.search(r"""(?i)charset=["']?([-\w.]+)""", reply.headers.get("content-type", ""))
    if found is None:
        return None
    try:
        codec = codecs.lookup(found[1]).name
        b"\xff".decode(codec, "replace")  # refuses codecs that are not for text
    except (LookupError, UnicodeError):
        return None
    return None if "escape" in codec or codec == "punycode" else _SUPERSETS.get(codec, codec)
