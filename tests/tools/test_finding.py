"""Finding an answer in real manuals and saved pages, through a real client."""

import gzip
import json
import random
import re
from collections import Counter
from pathlib import Path
from statistics import mean

import lxml.html
import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.fetch.worker.main import extract
from mcp_search_exec.fetch.worker.query.answer import answer
from tests.fetch.samples import article, paragraphs
from tests.fetch.scoring import visible_text
from tests.support.client import connect, variables
from tests.support.http import MockServer, Response
from tests.support.outside import missing, shared

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

# Debian's folder for each manual, and the part of a page that is its body.
MANUALS = {
    "python": ("python3/html", "//*[@role='main']"),
    "django": ("python-django-doc/html", "//*[@id='yui-main']"),
    "postgresql": ("postgresql-doc-*/html", "/html/body/div[not(starts-with(@class, 'nav'))]"),
    "sqlite": ("sqlite3", "/html/body"),
}
LONG = article(
    "<h1>Harbour</h1>"
    + "".join(f"<h2>Pier {number}</h2>{paragraphs(4, number)}" for number in range(12))
)


def manual(name):
    folders = [it for it in Path("/usr/share/doc").glob(MANUALS[name][0]) if any(it.glob("*.html"))]
    return folders[0] if folders else missing(f"Debian's manual of {name} is not installed")


@pytest.fixture(scope="module")
def site():
    def respond(request):
        _, name, *path = request.path.split("/")
        if name == "long":
            return Response(LONG)
        if name == "script.py":
            return Response(b"# A comment\nx = 1\n" * 900, headers={"Content-Type": "text/plain"})
        folder = shared("jobs", "files") if name == "jobs" else manual(name)
        body = folder.joinpath(*path).read_bytes()
        return Response(body, headers={"Content-Type": "text/html; charset=utf-8"})

    with MockServer(respond) as server:
        yield server


@pytest.fixture(scope="module")
async def fetch(site):
    async with connect(tools="fetch_page", fetch_allow=site.host) as connection:

        async def call(path, **arguments):
            if (name := path.partition("/")[0]) in MANUALS:
                manual(name)
            reply = await connection.call("fetch_page", url=f"{site.url}/{path}", **arguments)
            assert not reply.is_error, reply.text
            assert len(reply.text) <= arguments.get("max_chars", 8000)
            return reply.text.split("\n---\n", 1)

        yield call


async def test_a_long_page_begins_with_an_outline_that_leads_to_its_sections(fetch):
    header, _ = await fetch("long")
    places = dict(re.findall(r"(Pier \d+) \(start=(\d+)\)", header))
    assert len(places) == 12
    later, text = await fetch("long", start=places["Pier 7"], max_chars=3000)
    assert text.startswith("## Pier 7\n")
    assert "Outline" not in later


@pytest.mark.parametrize(
    ("path", "arguments", "has_outline"),
    [
        ("long", {"max_chars": 1000}, True),
        ("long", {"max_chars": 45_000}, False),
        ("long", {"query": "zeppelin mooring river"}, True),
        ("long", {"query": "river stone"}, False),
        ("script.py", {}, False),
    ],
)
async def test_an_outline_comes_only_where_it_helps(fetch, path, arguments, has_outline):
    header, _ = await fetch(path, **arguments)
    assert ("\nOutline: " in header) == has_outline


async def test_a_program_gets_the_outline_too_even_from_the_cache(site):
    settings = Settings(fetch_allow=[site.host], tools="fetch_page", env=variables(cache_ttl_s=60))
    async with Toolbox(settings) as tools:
        first, cached = [await tools.fetch(f"{site.url}/long") for _ in range(2)]
    assert [heading.title for heading in first.outline[:2]] == ["Harbour", "Pier 0"]
    assert cached.outline == first.outline


async def test_no_page_gives_unseen_text_as_ordinary_text(fetch):
    for path in shared("jobs", "files", "hidden").glob("*.html"):
        header, text = await fetch(f"jobs/hidden/{path.name}")
        if path.stem.startswith("KEEP"):
            assert "\nThe marker word is PERIWINKLE" in text, path.name
        elif path.stem in ("tags", "tags-title", "selectors"):
            assert (header + text).isascii(), path.name
            assert "invisible characters" in header, path.name
        elif path.stem in ("comment", "template"):
            assert "PERIWINKLE" not in text, path.name
        else:
            is_marked = re.search(r"(\[hidden: |!\[)The marker word is PERIWINKLE", text)
            assert is_marked or ("PERIWINKLE" not in text and "Note:" in header), path.name


async def test_every_setting_of_django_is_there():
    source = (manual("django") / "ref/settings.html").read_bytes()
    text = extract(source, "text/html", "https://a.test/").text
    names = lxml.html.fromstring(source).xpath("//h3/code/span/text() | //h4/code/span/text()")
    assert len(names) > 150
    assert [name for name in names if not re.search(rf"\n#+ .*`{name}`", text)] == []


async def test_two_settings_come_each_with_its_default(fetch):
    query = "work_mem shared_buffers default"
    _, text = await fetch("postgresql/runtime-config-resource.html", query=query, max_chars=4000)
    assert re.search(r"`shared_buffers` \(`integer`\)\n.*128 megabytes", text)
    assert re.search(r"`work_mem` \(`integer`\)\n.*four megabytes", text)


async def test_a_table_of_modules_is_whole(fetch):
    _, text = await fetch("python/whatsnew/3.11.html", query="PEP 594 deprecated modules")
    assert [
        name for name in ("aifc", "chunk", "nis", "uu", "xdrlib") if f"`{name}`" not in text
    ] == []


async def test_a_version_that_a_page_never_names_has_no_match(fetch):
    header, text = await fetch("python/library/os.html", query='"New in version 3.12"')
    assert "No exact match" in header
    assert text == ""


def letters(text):
    return re.sub(r"[\W_]+", "", re.sub(r"\]\(\w+:\S*?\)|<br ?/?>", "", text))


@pytest.mark.parametrize("name", MANUALS)
def test_a_manual_loses_at_most_one_paragraph_in_a_thousand(name):
    paths = sorted(it for it in manual(name).rglob("*.html") if it.stat().st_size < 300_000)
    found = []
    for path in random.Random(1).sample(paths, 50):
        text = letters(extract(path.read_bytes(), "text/html", "https://a.test/").text)
        body = f"{MANUALS[name][1]}//p[not(.//svg or .//button or .//ul)]"
        wanted = (letters(it.text_content()) for it in lxml.html.parse(path).xpath(body))
        found += [each in text for each in wanted if len(each) > 25]
    assert len(found) > 300
    assert mean(found) >= 0.999


# For each manual: a page, the elements that define its names, and from each its name and meaning.
DEFINITIONS = {
    "python": ("library/os.html", "//dt[@id]", ".//*[contains(@class, 'descname')]", "../dd/p"),
    "django": ("ref/settings.html", "//div[@class='section']/h3[code]", "code", "../p"),
    "postgresql": (
        "runtime-config-client.html",
        "//dt[starts-with(@id, 'GUC-')]",
        ".//code",
        "following-sibling::dd[1]/p",
    ),
    "sqlite": ("lang_corefunc.html", "//dt[.//b]", ".//b/text()", "following-sibling::dd[1]"),
}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_a_name_in_a_manual_gives_its_definition(name):
    path, terms, naming, meaning = DEFINITIONS[name]
    source = (manual(name) / path).read_bytes()
    page = extract(source, "text/html", "https://a.test/")
    found = []
    for term in random.Random(2).sample(lxml.html.fromstring(source).xpath(terms), 40):
        query = term.xpath(f"string({naming})").partition("(")[0]
        text = answer(page.text, f"{query} default", 3800, anchors=page.anchors).text
        found.append(letters(term.xpath(f"string({meaning})"))[:60] in letters(text))
    assert mean(found) >= 0.97


def read_saved(part, every=1):
    truth = json.loads(gzip.decompress(shared("reading", part, "truth.json.gz").read_bytes()))
    for name in list(truth)[::every]:
        source = gzip.decompress(shared("reading", part, f"{name}.html.gz").read_bytes())
        yield extract(source, "text/html; charset=utf-8", "https://a.test/"), truth[name]


def test_news_in_five_languages_scores_at_least_0_88():
    def words(text):
        return Counter(re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", text.lower()))

    recalls, scores = [], []
    for page, truth in read_saved("languages"):
        found, wanted = words(visible_text(page.text)), words(truth["main_content"])
        common = (found & wanted).total()
        recalls.append(common / (wanted.total() or 1))
        scores.append(2 * common / (found.total() + wanted.total() or 1))
    assert mean(recalls) >= 0.95
    assert mean(scores) >= 0.88


def test_at_most_a_quarter_of_pages_warn_of_clutter():
    warned = ["clutter" in " ".join(page.notes) for page, _ in read_saved("web", every=4)]
    assert 0.05 < mean(warned) <= 0.25
