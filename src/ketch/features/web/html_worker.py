"""Turn HTML on stdin into Markdown, in a child process: some pages make the converter abort."""

import re
import sys

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

from ketch.engine.worker_limits import limit_this_process

_MAX_OUTPUT_BYTES = 8_000_000
_NEVER_TEXT = ["svg", "select", "a.headerlink", "a.hash-link", ".mw-editsection"]
_FURNITURE = [
    *("dialog", "footer", ".sphinxsidebar"),
    *(f"[role={role}]" for role in ("navigation", "contentinfo", "search", "dialog")),
]
_BANNER = "[role=banner]"
# Code is matched first, so that what looks like a link inside it stays.
_CODE_OR_LINK = re.compile(
    r"(?ms:^[ >]*(```+).*?^[ >]*\1)|`[^`\n]*`"
    r'|(?P<image>!?)\[(?P<label>[^\[\]\n]*)\]\((?P<url>(?:[^\s()]|\([^\s()]*\))+)(?: "[^"\n]*")?\)'
)


def to_markdown(html: str, url: str) -> str:
    title, text = _converted(html, url, [*_FURNITURE, _BANNER])
    if not re.search(r"(?m)^# ", text) and re.search(r"(?i)<h1\b", html):
        title, text = _converted(html, url, _FURNITURE)  # its banner may hold its heading
    if not text:  # a page that is all navigation, such as an index, is better whole than empty
        title, text = _converted(html, url, [])
    text = _CODE_OR_LINK.sub(lambda found: _shortened(found, url), text)
    return f"Title: {title}\n\n{text}" if text and title and title not in text[:500] else text


def _converted(html: str, url: str, furniture: list[str]) -> tuple[str, str]:
    """Its title and its text."""
    options = ConversionOptions(
        base_url=url,
        compact_tables=True,
        sup_symbol="^",  # or 2 to the 31st would read as 231
        sub_symbol="~",
        inline_data_media="alt_text_only",
        hidden_content="reachable",  # such as the other tabs of a code sample
        exclude_selectors=_NEVER_TEXT + furniture,
        # Some sites wrap the whole page in a form.
        preprocessing=PreprocessingOptions(enabled=bool(furniture), remove_forms=False),
    )
    result = convert(html, options)
    # The converter puts the page's meta tags first.
    text = re.sub(r"(?s)\A---\n.*?\n---(\n|\Z)", "", result.content or "").strip()
    return " ".join((result.metadata.document.title or "").split()), text


def _shortened(found: re.Match[str], page: str) -> str:
    """Without its tooltip, and only its label if it leads to no other page."""
    label, url = found["label"], found["url"]
    if url is None:
        return found[0]
    if not label.strip() or url.startswith(("javascript:", "#", f"{page}#")):
        return label
    return f"{found['image']}[{label}]({url})"


def main() -> None:
    limit_this_process()
    url, _, html = sys.stdin.buffer.read().decode().partition("\n")
    data = to_markdown(html, url).encode()
    if len(data) > _MAX_OUTPUT_BYTES:
        data = data[:_MAX_OUTPUT_BYTES] + b"\n[The rest is left out.]"
    sys.stdout.buffer.write(data)


if __name__ == "__main__":
    main()
