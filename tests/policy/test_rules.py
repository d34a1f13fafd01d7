"""The policy's parts, as pure functions."""

import random

import pytest

from mcp_search_exec import SettingsError
from mcp_search_exec.policy import ledger
from mcp_search_exec.policy.addresses import Address, TrustedSites, addresses_in


@pytest.mark.parametrize(
    "entry",
    ["example.org", "*.example.org", ".Example.ORG.", "https://example.org/", "a.test example.org"],
)
def test_a_trusted_site_covers_its_subdomains_and_no_look_alike(entry):
    trusted = TrustedSites([entry])
    inside = ["example.org/a", "http://a.b.EXAMPLE.org:8080", "example.org./"]
    outside = ["notexample.org", "example.org.test", "https://example.org@b.test", "еxample.org"]

    assert [url for url in inside + outside if Address.read(url) in trusted] == inside


def test_a_port_or_an_international_name_is_honoured():
    trusted = TrustedSites(["example.org:443", "bücher.test"])
    urls = ["example.org", "xn--bcher-kva.test", "example.org:8443", "http://example.org"]

    assert [url for url in urls if Address.read(url) in trusted] == urls[:2]


@pytest.mark.parametrize("entry", ["example.org/team", "*", "ftp://example.org", "10.0.0.0/8"])
def test_what_is_not_a_host_is_refused(entry):
    with pytest.raises(SettingsError, match="TRUSTED_SITES is not valid"):
        TrustedSites([entry])


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("[a](https://a.test/x_(y)).", "https://a.test/x_(y)"),
        ("[https://a.test/1](https://a.test/2)", "https://a.test/2"),
        ("(see https://a.test/x).", "a.test/x/"),
        ("**https://a.test/x**, or", "https://a.test/x"),
        ("| https://a.test/x|", "https://a.test/x"),
        ("At www.a.test/x.", "https://www.a.test/x"),
        ('{"next": "https://a.test/?f[]=1"}', "https://a.test/?f[]=1"),
        ("[a](https://a.test/K%C3%B6ln)", "https://a.test/Köln"),
        ("[a](<../my file.pdf>)", "https://b.test/my%20file.pdf"),
        ('[a](up.md "Title")', "https://b.test/docs/up.md"),
        ("<a href='?a=1&amp;b=2'>", "https://b.test/docs/?a=1&b=2"),
    ],
)
def test_an_address_is_found_as_a_model_would_copy_it(text, typed):
    found = {address.key for address in addresses_in(text, "https://b.test/docs/")}

    assert Address.read(typed).key in found


def test_any_text_can_be_searched():
    draw = random.Random(3)
    pieces = ["http://", "www.", "](", "href=", "a.test", *"()[]<>\"'/\\:@#%é\ud800\0 -9"]
    for _ in range(2000):
        text = "".join(draw.choices(pieces, k=20))
        assert all(each.key and each.site for each in addresses_in(text, "https://b.test/"))


@pytest.mark.anyio
async def test_the_budget_is_of_any_one_hour_and_of_one_user(monkeypatch):
    clock = [0]
    monkeypatch.setattr(ledger, "_now", lambda: clock[0])
    book, left = ledger.Ledger(), []
    for clock[0], user, chars in [
        (0, "a", 300),
        (1800, "a", 300),
        (1800, "a", 200),
        (1800, "b", 1),
        (3599, "a", 1),
        (3601, "a", 1),
    ]:
        left.append(await book.spend(user, chars, 500))

    assert left == [500, 200, 200, 500, 0, 300]
