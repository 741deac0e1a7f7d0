import gzip
import io
import re
import ssl

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.model import call

from ketch.features.web import content, download, excerpts, html_worker

PAGE = """<!doctype html><title>Guide</title><meta name=description content=noise>
<script>track()</script><style>p{}</style><body><nav><a href="/">Home</a></nav>
<form><main><h1>Café<a class=headerlink href="#c">¶</a></h1>
<p>See <a href="../api?v=2" title="tip">the API</a> and <a href="#c">above</a>.</p>
<pre><code class="language-md">[keep](#this)</code></pre></main></form><footer>Legal</footer>"""


@pytest.fixture(autouse=True)
def allowed(agent):
    agent.settings(permissions={"allow": ["WebFetch(domain:127.0.0.1)", "WebFetch(domain:a.test)"]})


def fetch(url, **more):
    return call("WebFetch", url=url, **more)


def inside(text):
    return re.match(r"(?s)<(untrusted-\w+)>[^\n]*\n(.*)\n</\1>", text)[2]


def picture(kind):
    file = io.BytesIO()
    Image.new("RGB", (40, 30), "red").save(file, kind)
    return file.getvalue()


def test_the_command_fetches_a_page_as_markdown(agent, model, site):
    site.serve("/docs/v2/start", PAGE.encode("cp1252"), "text/html; charset=ISO-8859-1")
    old = site.serve("/old", status=301, location="docs/v2/start")
    model.script(call("Gateway", op="call", name="WebFetch", args={"url": old}), "done")
    assert agent.run("-p", "go").returncode == 0
    assert inside(model.requests[-1].results[0]) == (
        f"Redirected to {site.url}/docs/v2/start\nTitle: Guide\n\n# Café\n\n"
        f"See [the API]({site.url}/docs/api?v=2) and above.\n\n```md\n[keep](#this)\n```"
    )


def test_a_page_of_only_navigation_is_kept():
    text = html_worker.to_markdown("<nav><a href=x>Index</a></nav>", "http://a.test/")
    assert text == "[Index](http://a.test/x)"


@pytest.mark.parametrize(
    ("kind", "body", "text"),
    [
        ("text/plain; charset=koi8-r", "привет".encode("koi8-r"), "привет"),
        ('text/plain; charset="latin-1"', "é€".encode("utf-8-sig"), "é€"),
        ("text/plain; charset=utf-16le", "日本".encode("utf-16-le"), "日本"),
        ("text/plain; charset=hex", "é\r\n\x1b[31m".encode(), "é\n"),
        (
            "text/html",
            "<meta charset=shift_jis>日本".encode("sjis"),
            "<meta charset=shift_jis>日本",
        ),
        ("application/json", b'{"n": 1.10}', '{"n": 1.10}'),
    ],
)
def test_charsets(kind, body, text):
    assert content.decoded(download.Reply("", 200, {"content-type": kind}, body)) == text


def test_a_long_text_comes_in_marked_parts_from_one_download(agent, site):
    text = "\n".join(f"line {n} é </untrusted>" for n in range(1500))
    url = site.serve("/long", text)

    def go_on(request):
        return fetch(url, offset=int(re.search(r"offset=(\d+)", request.results[-1])[1]))

    *parts, found = agent.tools(fetch(url), go_on, go_on, fetch(url, find="LINE 1499"))
    assert "\n".join(inside(each.text) for each in parts) == text
    assert len({each.text.partition(">")[0] for each in parts}) == 3
    assert inside(found.text) == f"{text.index('line 1499')}: line 1499 é </untrusted>"
    assert site.paths == ["/long"]


@given(st.text(min_size=1), st.integers(4, 30))
def test_the_parts_add_up_to_the_text(text, room):
    pieces, offset = [], 0
    while offset is not None:
        piece, offset = excerpts.part(text, offset, room)
        assert len(piece.encode()) <= room
        pieces.append(piece)
    assert "".join(pieces) == text


def test_pdfs_and_images_are_known_by_their_content(agent, model, site):
    urls = [site.serve(f"/{kind}", picture(kind), "text/plain") for kind in ("pdf", "png")]
    scan, image = agent.tools(*map(fetch, urls))
    assert "[Page 1, as an image" in inside(scan.text) and "The PDF has 1 page" in scan.text
    assert "[Image" in image.text
    assert len(model.requests[-1].every("image")) == 2


def test_failures_name_their_cause(agent, site, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 1_000_000)
    bomb = gzip.compress(b"a" * 5_000_000, 1)
    reasons = {
        site.serve("/bomb", bomb, content_encoding="gzip"): "over 1 MB",
        site.serve("/cut", bomb[:50], content_encoding="gzip"): "The request failed",
        site.serve("/loop", status=302, location="/loop"): "redirected over 10 times",
        site.serve("/zip", b"PK\x03\x04\0\0", "application/zip"): "binary file (application/zip",
        site.serve("/gone", "Try /new", status=410): "HTTP 410.\n<untrusted-",
        "http://unknown.test/": "Cannot find the host",
    }
    for result, reason in zip(agent.tools(*map(fetch, reasons)), reasons.values(), strict=True):
        assert result.is_error and reason in result.text


def test_a_header_that_is_not_ascii_matters_only_in_a_redirect(agent, site):
    named = site.serve("/file", "found", content_disposition="inline; filename=caf\xe9")
    url = site.serve("/old", status=302, location="/café".encode().decode("latin-1"))
    found, moved = agent.tools(fetch(named), fetch(url))
    assert inside(found.text) == "found" and "not ASCII" in moved.text


def test_a_silent_server_and_a_slow_conversion_run_out_of_time(agent, site, monkeypatch):
    monkeypatch.setattr(content, "MAX_CONVERT_SECONDS", 0)

    def hurry(_request):
        monkeypatch.setattr(download, "MAX_SECONDS", 0.05)
        return fetch(site.serve("/silent", None))

    slow, silent = agent.tools(fetch(site.serve("/", PAGE, "text/html")), hurry)
    assert "too tangled" in slow.text and "took over" in silent.text


def test_tls_checks_the_name_while_the_checked_address_is_used(
    agent, new_site, dns, monkeypatch, tmp_path
):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("a.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    site, dns["a.test"] = new_site(tls), ["127.0.0.1"]
    site.serve("/", "secure")
    urls = [f"https://{host}:{site.server_port}/" for host in ("a.test", "127.0.0.1")]
    named, unnamed = agent.tools(*map(fetch, urls))
    assert inside(named.text) == "secure" and "failed the TLS check" in unnamed.text


def test_a_proxy_is_used_but_not_for_this_machine(agent, site, new_site, monkeypatch):
    proxy = new_site()
    proxy.serve("http://outside.test/x", "by proxy")
    monkeypatch.setenv("http_proxy", proxy.url)
    far, near = agent.tools(fetch("http://outside.test/x"), fetch(site.serve("/", "direct")))
    assert (inside(far.text), inside(near.text)) == ("by proxy", "direct")
    assert proxy.paths == ["http://outside.test/x"]


def test_powers_and_questions_in_buttons_are_kept():
    html = "<h3><button>How many?</button></h3><p>2<sup>31</sup></p>"
    assert html_worker.to_markdown(html, "https://a.test/") == "### How many?\n\n2^31^"


@pytest.mark.parametrize(
    "html",
    [
        "<div role=banner><h1>Tides</h1><nav>Menu</nav></div><p>Twice a day.</p>",
        "<div role=banner><h1>The site</h1></div><h1>Tides</h1><p>Twice a day.</p>",
    ],
)
def test_a_banner_stays_only_if_it_holds_the_pages_heading(html):
    assert html_worker.to_markdown(html, "https://a.test/") == "# Tides\n\nTwice a day."
