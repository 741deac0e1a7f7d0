"""The templates. They escape everything, but for what markup.py has made."""

import json
import time
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from ketch import __version__, text
from ketch.frontends import diffs
from ketch.frontends.web import markup
from ketch.frontends.web.transcript import Item

STATIC = Path(__file__).parent / "static"


def render(template: str, **values: object) -> Markup:
    return Markup(text.well_formed(_environment().get_template(template).render(values)))


def item_html(item: Item) -> Markup:
    """It may run in a thread, while the item changes."""
    version = item.version
    if item.rendered is None or item.rendered[0] != version:
        item.rendered = (version, render("item.html", item=item))
    return item.rendered[1]


def items_html(items: Sequence[Item], are_live: bool = True) -> Markup:
    """Only those that updates can be about carry their index."""
    wrapper = Markup('<div class="item" data-index="%s">%s</div>')
    return Markup("").join(wrapper % (i.index if are_live else "", item_html(i)) for i in items)


def checksum(html: str) -> str:
    return f"{zlib.crc32(html.encode()):x}"


def _ago(moment: float) -> str:
    minutes = max(0, time.time() - moment) / 60
    if minutes < 60:
        return f"{minutes:.0f}m" if minutes >= 1 else "now"
    return (
        f"{minutes / 60:.0f}h" if minutes < 1440 else time.strftime("%b %d", time.localtime(moment))
    )


def _short(count: float) -> str:
    if count < 1000:
        return f"{count:.0f}"
    return f"{count / 1000:.1f}k" if count < 999_950 else f"{count / 1_000_000:.1f}M"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["version"] = __version__
    environment.filters.update(
        markdown=markup.markdown,
        diff=markup.diff,
        diff_counts=diffs.counts,
        printable=text.printable,
        visible=text.visible,
        one_line=text.one_line,
        dollars=text.dollars,
        counted=text.counted,
        as_json=lambda value: json.dumps(value, ensure_ascii=False),
        checksum=checksum,
        ago=_ago,
        short=_short,
    )
    return environment
