import random

import pytest

from mcp_search_exec.search.results.excerpts import best_parts
from tests.search.fakes import KEY, Hit
from tests.support.http import Response

pytestmark = pytest.mark.anyio

FILLER = "".join(f"The river is wide at mile {number}. " for number in range(400))
FACT = "Zeppelins were priced by length. One cost 900 marks."


@pytest.mark.parametrize("max_chars", [None, 1200])
async def test_a_match_deep_in_a_long_excerpt_reaches_the_reply(rig, max_chars):
    text = f"{FILLER}{FACT} {FILLER}"
    rig.add("parallel", [Hit("Page", f"https://a.org/{n}", text) for n in range(5)])
    tools = await rig.open(**({"max_chars": max_chars} if max_chars else {}))
    reply = await tools.call("web_search", {"query": "what is the price of a zeppelin"})
    assert reply.text.count(FACT) == 5
    assert len(reply.text) <= (max_chars or 5000)


async def test_the_excerpt_stands_in_for_a_page_that_cannot_be_read(rig, serve):
    page = serve(lambda _: Response(status=404))
    rig.add("exa", [Hit("Page", page.url, f"{FILLER}{FACT} The key is {KEY}. {FILLER}")])
    tools = await rig.open(fetch_allow=page.host)
    found = await tools.search("zeppelin", include_content=True)
    assert f"{FACT} The key is [hidden]." in found.results[0].content
    assert len(found.results[0].content) > len(found.results[0].snippet)
    assert found.notes == ("Result 1 could not be read, so the provider's excerpt is quoted.",)


def test_chinese_is_matched_without_spaces():
    text = "今天的会议很长。" * 100 + "北京明天有雨。" + "大家都回家了。" * 100
    assert "北京明天有雨。" in best_parts(text, "北京天气", 100)


def test_a_text_with_no_match_is_shown_from_its_start():
    assert best_parts(FILLER, "zeppelin", 30) == "The river is wide at mile 0.…"


def test_the_parts_fit_and_come_from_the_text_in_order():
    chance = random.Random(1)
    for _ in range(300):
        words = chance.choices(["a ", "word ", "x" * 90, ". ", "\n", "北京", "。", "q "], k=200)
        text, room = "".join(words), chance.randint(1, 900)
        shown = best_parts(text, chance.choice(["q", "北京 word", "?"]), room)
        assert len(shown) <= room
        position = 0
        for part in shown.split("…"):
            position = text.index(part.strip(), position)
