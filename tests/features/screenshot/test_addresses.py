"""Addresses are read and judged with a stubbed resolver. Nothing connects."""

import asyncio
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ketch.errors import ToolError
from ketch.features.screenshot import addresses
from ketch.features.screenshot.targets import site_of

NAMES = {
    "public.test": ["1.2.3.4"],
    "office.test": ["10.0.0.1"],
    "mixed.test": ["1.2.3.4", "::ffff:169.254.7.7"],
    "six.test": ["fe80::1%eth0"],
    "nat64.test": ["64:ff9b::10.0.0.1"],
}


@pytest.mark.parametrize(
    ("page", "host", "words"),
    [
        ("office.test", "office.test", None),
        ("office.test", "public.test", None),
        (None, "office.test", "private"),
        ("public.test", "office.test", "private"),
        ("public.test", "nat64.test", "private"),
        ("mixed.test", "mixed.test", "link-local"),
        (None, "six.test", "link-local"),
    ],
)
def test_the_guard(monkeypatch, page, host, words):
    async def look_up(name):
        return NAMES[name]

    monkeypatch.setattr(addresses, "look_up", look_up)
    refusal = asyncio.run(addresses.AddressGuard(page).refusal(host))
    assert words in refusal if words else refusal is None


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("localhost:3000/a?b#c", "http://localhost:3000/a?b#c"),
        ("HTTP://App.Test./A", "http://app.test/A"),
        ("http://0x7f.1", "http://127.0.0.1/"),
        ("[::1]:80", "http://[::1]/"),
        ("bücher.test", "https://xn--bcher-kva.test/"),
    ],
)
def test_an_address_has_one_spelling(written, url):
    assert site_of(written).url == url


@settings(max_examples=50)
@given(st.text("ab1.:@/\\[]%# \t", max_size=12))
def test_the_host_that_is_judged_is_the_one_in_the_url(rest):
    try:
        site = site_of(f"http://{rest}")
    except ToolError as error:
        assert "URL" in str(error)
    else:
        assert urlsplit(site.url).hostname == site.address.bare_host
        assert not set(urlsplit(site.url).netloc) & set("@\\% ")
