"""What `query` makes of definitions, tables, quoted phrases and poor matches."""

import random
import re

import pytest

from mcp_search_exec.fetch.worker.query.answer import answer
from tests.fetch.samples import prose

MENTIONS = "".join(
    f"## Tuning {number}\n\nRaise pump_rate, as the default pump_rate is low. {prose(number)}\n\n"
    for number in range(20)
)


@pytest.mark.parametrize(
    "definition",
    [
        "`pump_rate` (`integer`)\nLitres a minute.",
        "### `PUMP_RATE`\n\nLitres a minute.",
        "`class boat.pump_rate(size=1)`\n`boat.pump_rate()`\nLitres a minute.",
        "**PRAGMA** *schema.***pump_rate;**\n\nLitres a minute.",
        "```\nint pump_rate(boat*);\n```\n\nLitres a minute.",
        "| Name | Use |\n| --- | --- |\n| `a` | No. |\n| `pump_rate` ( ) | Litres a minute. |",
    ],
)
@pytest.mark.parametrize("query", ["pump_rate", "what is the default of pump_rate?"])
def test_a_name_comes_with_its_definition(definition, query):
    assert (
        "Litres a minute."
        in answer(f"{MENTIONS}## All\n\n{definition}\n\n{MENTIONS}", query, 900).text
    )


def test_several_names_share_the_room():
    text = "".join(f"`set_{name}`\nMeans {name}. {prose(name, 900)}\n\n" for name in "abcd")
    found = answer(text, "set_a set_c set_d", 1500).text
    assert re.findall(r"Means (\w)", found) == ["a", "c", "d"]
    assert found.count("[goes on at start=") == 3


def test_a_full_name_finds_the_method_of_its_own_class():
    text = "".join(f"`close()`\nCloses a {kind}. {prose(kind)}\n\n" for kind in ("pipe", "gate"))
    anchors = {"io.Pipe.close": 0, "io.Gate.close": text.rindex("`close")}
    assert "Closes a gate." in answer(text, "Gate.close", 500, anchors=anchors).text


def test_a_passage_from_within_a_definition_is_labelled_with_its_term():
    filler = " ".join(prose(number, 10) for number in range(40))
    text = f"## Memory\n\n`buffers` (`integer`)\n{filler} It defaults to a zeppelin. {filler}"
    assert ", in: Memory, after: buffers (integer)]" in answer(text, "zeppelin", 600).text


ROWS = "| Module | Since |\n| --- | --- |\n" + "\n".join(f"| m{n} | 3.{n} |" for n in range(19))
ITEMS = "\n".join(f"- m{n} since 3.{n}" for n in range(19))


@pytest.mark.parametrize(("series", "unit"), [(ROWS, "rows"), (ITEMS, "items")])
@pytest.mark.parametrize("query", ["retired zeppelins", "m7"])
def test_a_table_or_list_is_whole_or_says_how_much_is_shown(series, unit, query):
    text = f"{prose(1, 300)}\n\nThese zeppelins are retired:\n\n{series}\n\n{prose(2, 300)}"
    assert series in answer(text, query, 900).text
    for room in range(300, 900, 37):
        found = answer(text, query, room).text
        shown = len(re.findall(r"\bm\d+", found))
        ranges = re.findall(rf"\[{unit} shown: (\d+)(?:-(\d+))? of 19\]", found)
        assert shown in (0, 19) or shown == sum(int(b or a) - int(a) + 1 for a, b in ranges)


VERSIONS = "\n\n".join(
    f"{prose(number)} *New in\nversion [3.{number}](https://a.test/)*." for number in (1, 10, 1, 11)
)


@pytest.mark.parametrize("query", ['"new in version 3.1"', "“New in version 3.1” river"])
def test_a_quoted_phrase_is_matched_exactly_and_counted(query):
    found = answer(VERSIONS, query, 4000)
    assert re.fullmatch(r'2 exact matches for ".ew in version 3.1"; 2 shown.', found.notes[0])


def test_a_phrase_that_is_absent_matches_nothing():
    found = answer(VERSIONS, '"New in version 3.12"', 4000)
    assert (found.text, found.is_weak) == ("", True)
    assert found.notes[0].startswith('No exact match for "New in version 3.12".')


def test_the_count_of_shown_matches_is_true_at_any_size():
    rng = random.Random(6)
    for _ in range(60):
        words = rng.choices(["red kite", "red", "kite", "sky.", "Sky\n\n", "\n\n## Top\n\n"], k=900)
        text, room = " ".join(words), rng.randrange(400, 4000)
        found = answer(text, '"red kite"', room)
        counts = re.match(r"(\d+) exact .*; (\d+) shown", found.notes[0]).groups()
        body = re.sub(r"\[start=.*", "|", found.text)
        assert [*map(int, counts)] == [len(re.findall(r"red\s+kite", it)) for it in (text, body)]
        assert len(found.text) + sum(len(note) + 7 for note in found.notes) <= room


def test_a_weak_match_says_so_and_names_the_missing_words():
    found = answer(MENTIONS, "zeppelin mooring fees pump", 2000)
    assert found.is_weak
    assert "weak match" in found.notes[0]
    assert "Not found: zeppelin, mooring, fees." in found.notes[0]
    assert not answer(MENTIONS, "default pump rate", 2000).is_weak


def test_a_name_is_said_to_be_absent_even_if_its_parts_are_there():
    text = f"{MENTIONS}`pump_rate`\nLitres a minute."
    assert "Not found: DEFAULT_PUMP." in answer(text, "pump_rate DEFAULT_PUMP", 2000).notes


GERMAN = "Die Boote fahren jeden Morgen um sechs Uhr aus dem Hafen, wenn es nicht stürmt. " * 9
RUSSIAN = "Лодки выходят из гавани каждое утро в шесть часов, если нет сильного шторма. " * 9
ENGLISH = "The boats leave the harbour at six each morning, unless there is a strong storm. " * 9


@pytest.mark.parametrize(
    ("text", "query", "language"),
    [
        (GERMAN, "departure time", "German"),
        (RUSSIAN, "departure time", "Russian"),
        (ENGLISH, "出发时间", "English"),
        (RUSSIAN, "цена билета", None),
        (ENGLISH, "ticket price", None),
        (GERMAN, "Boote Hafen", None),
    ],
)
def test_a_page_in_another_language_is_said_to_be(text, query, language):
    named = re.search(r"seems to be in (\w+)", " ".join(answer(text, query, 2000).notes))
    assert (named and named[1]) == language


@pytest.mark.parametrize("query", ["BILGE_LEVEL default", '"ten centimetres"'])
def test_what_the_main_content_lacks_is_sought_in_the_rest_of_the_page(query):
    rest = "We use cookies by default.\n\n## BILGE_LEVEL\n\nIt is ten centimetres."
    found = answer(MENTIONS, query, 2000, left_out=rest)
    assert "It is ten centimetres." in found.text.partition("[Outside the main content")[2]
    assert len(found.text) <= 2000
    assert "Outside" not in answer(MENTIONS, "pump_rate default", 2000, left_out=rest).text
