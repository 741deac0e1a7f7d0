"""Answer one call. It blocks, so it runs in a thread."""

import threading
from pathlib import Path

from ketch.engine.secrets import Secrets
from ketch.features.data import formats, json_report, table_report
from ketch.features.data.problems import RefusalError
from ketch.features.data.request import DataParameters
from ketch.features.data.showing import Display
from ketch.features.data.source import opened


def answer(
    given: DataParameters, path: Path, secrets: Secrets, room: int, stop: threading.Event
) -> str:
    with opened(path, given.encoding, stop) as source:
        if source.head_is_all and not source.head.strip():
            raise RefusalError("empty", "the file is empty or blank.")
        secrets.notice_private_keys(source.head)
        display = Display(secrets, room)
        named = given.format or formats.of_name(path, source.head)
        of_content = formats.of_json_content(source.head)
        chosen = named or of_content
        if chosen in ("json", "jsonl"):
            lines = json_report.report(given, source, display, chosen == "jsonl")
        else:
            lines = table_report.report(given, source, display, chosen)
            if of_content and not given.format:
                lines.append(f"It looks like JSON. If so, pass format={of_content}.")
        if source.has_changed():
            lines.append("The file changed while it was read, so no figure is certain.")
        return "\n".join(lines)
