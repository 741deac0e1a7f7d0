"""Read a PDF's pages. PDFium runs in a child process, so a bad file can only take that down."""

import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from ketch.engine import processes
from ketch.engine.pdf_messages import Answer, Job, Page
from ketch.errors import ToolError
from ketch.text import counted

MAX_SECONDS = 60


class Pages(msgspec.Struct, frozen=True):
    text: str
    images: list[bytes]
    # How long the PDF is, and how to get the rest.
    footer: str


async def read(source: Path | bytes, name: str, job: Job, environ: Mapping[str, str]) -> Pages:
    command = [sys.executable, "-P", "-m", "ketch.engine.pdf_worker"]
    command.append(msgspec.json.encode(job).decode())
    if isinstance(source, Path):
        command.append(str(source))
    given = source if isinstance(source, bytes) else b""
    done = await processes.run(command, Path("/"), environ, MAX_SECONDS, given)
    if done.exit_code is None:
        raise ToolError(
            f"{name} took over {MAX_SECONDS} seconds to read. Try fewer or other pages."
        )
    if done.exit_code != 0:
        cause = done.errors.rpartition("\n")[2] or f"exit code {done.exit_code}"
        raise ToolError(f"The PDF reader stopped on {name} ({cause}). The file may be damaged.")
    answer = msgspec.json.decode(done.output, type=Answer)
    if answer.problem:
        raise ToolError(f"{name} {answer.problem}")
    if not answer.pages:
        raise ToolError(f"{name} has only {counted(answer.total, 'page')}.")
    following = answer.pages[-1].number + 1
    more = f" Go on with offset={following}." if following <= answer.total else ""
    return Pages(
        "\n".join(map(_shown, answer.pages)),
        [page.image for page in answer.pages if page.image],
        f"[The PDF has {counted(answer.total, 'page')}.{more}]",
    )


def _shown(page: Page) -> str:
    if page.is_damaged:
        return f"[Page {page.number} is damaged]"
    if page.image:
        return f"[Page {page.number}, as an image]\n{page.text}".rstrip()
    return f"[Page {page.number}]\n{page.text}" if page.text else f"[Page {page.number} is blank]"
