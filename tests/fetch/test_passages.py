import json
import random
import re

import pytest

from mcp_search_exec.fetch.worker.query.passages import Finder
from mcp_search_exec.text import cut
from tests.fetch.samples import prose

SECTIONS = {
    "Install": "Installing takes one command.",
    "Retries": "A failed request is tried again with set_backoff.",
    "Languages": "There are bindings for C++ as well.",
    "Menu": "The café opens at nine.",
    "缓存": "缓存的过期时间默认是一小时。",
    "代理": "可以通过环境变量设置代理服务器。猫也行。",
}
TEXT = "# Guide\n\n" + "".join(
    f"## {title}\n\n{prose(title)} {line}\n\n" for title, line in SECTIONS.items()
)


def best_passages(text, query, max_chars):
    found = Finder(text, query, max_chars).choose(max_chars)
    return found.text, found.sections_left_out


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("how do I install it?", "Install"),
        ("retry", "Retries"),
        ("backoff", "Retries"),
        ("C++", "Languages"),
        ("CAFE", "Menu"),
        ("缓存多久过期", "缓存"),
        ("如何设置代理", "代理"),
        ("猫", "代理"),
    ],
)
def test_only_the_matching_section_is_given_with_its_offset(query, title):
    passages, left_out = best_passages(TEXT, query, 4000)
    label = f"[start={TEXT.index(f'## {title}')}, in: Guide > {title}]"
    assert passages == f"{label}\n## {title}\n\n{prose(title)} {SECTIONS[title]}"
    assert left_out == 0


def test_words_that_are_absent_match_nothing():
    assert best_passages(TEXT, "what is the zeppelin", 4000) == ("", 0)
    assert best_passages("", "zeppelin", 4000) == ("", 0)


def test_a_comment_in_code_is_not_a_heading():
    text = "## Real\n\n```sh\n# comment\nzeppelin\n```\n\n## Other\n\nwords"
    assert best_passages(text, "zeppelin", 4000)[0].endswith(
        "## Real\n\n```sh\n# comment\nzeppelin\n```"
    )


def test_a_match_is_found_anywhere_and_fits_any_budget():
    rng = random.Random(2)
    for _ in range(200):
        words = prose(rng.random(), 800).split()
        words.insert(rng.randrange(len(words)), "zeppelin")
        text = "".join(
            word + rng.choice([" "] * 30 + ["\n\n", "\n\n## ", "\n```\n"]) for word in words
        )
        budget = rng.randrange(100, 3000)
        passages, _ = best_passages(text, "zeppelin", budget)
        assert "zeppelin" in passages
        assert len(passages) <= budget
        for offset, first_line in re.findall(r"^\[start=(\d+).*\n(.*)", passages, re.MULTILINE):
            assert text.startswith(first_line.rstrip(), int(offset))


def test_every_cut_makes_progress_within_its_budget():
    rng = random.Random(3)
    for _ in range(2000):
        text = "".join(rng.choices("ab 。\n🙂", k=rng.randrange(1, 60)))
        start, budget = rng.randrange(len(text)), rng.randrange(1, 30)
        assert start < cut(text, start, budget) <= min(start + budget, len(text))


def test_a_query_finds_text_that_json_has_escaped():
    text = json.dumps({"city": "北京"})
    assert text in best_passages(text, "北京", 500)[0]


@pytest.mark.parametrize(
    ("above", "header", "row"),
    [
        ("Intro\n\n", "| City | Size |\n| --- | --- |", "| t{} | 5 |"),
        ("", "city,size", '"t{}, a",5'),
    ],
)
def test_rows_from_the_middle_of_a_table_come_with_its_header(above, header, row):
    text = above + "\n".join([header, *map(row.format, range(900))])
    passages = best_passages(text, "t512", 600)[0]
    assert passages.split("\n")[1] == header.split("\n")[0]
    assert row.format(512) in passages
    assert len(passages) <= 600


def test_a_tiny_budget_still_finds_the_match():
    assert best_passages("Zeppelins are slow.", "zeppelins", 9)[0] == "[…]\nZeppe"


def test_a_query_that_names_a_heading_gets_the_start_of_its_section():
    later = "\n\n".join(f"{prose(number)} Standby servers, standby servers." for number in range(9))
    text = f"## 2.1 Standby servers\n\nFirst words. {prose('a', 200)}\n\n{later}\n\n{TEXT}"
    assert "First words." in best_passages(text, "standby servers", 1200)[0]


def test_a_word_is_found_despite_a_hyphen():
    assert "ho-moscedastic" in best_passages(f"{TEXT}Are ho-moscedastic.", "homoscedastic", 900)[0]


def test_the_definition_of_a_term_comes_before_mentions_of_it():
    mentions = f"## Use\n\nSet pump.rate, and check pump.rate again. {prose('use')}\n\n"
    text = f"{mentions}## Settings\n\n`pump.rate`\nLitres a minute. {prose('set')}\n\n{TEXT}"
    assert "Litres a minute" in best_passages(text, "pump.rate", 750)[0]


def test_evidence_from_many_sections_fits_where_the_sections_would_not():
    facts = [f"Zeppelin number {number} flew." for number in range(6)]
    filler = " ".join(prose(number, 10) for number in range(8))
    text = "".join(f"## Part\n\n{filler} {fact} {filler}\n\n" for fact in facts)
    passages, left_out = best_passages(text, "zeppelin", 2000)
    assert [fact for fact in facts if fact not in passages] == []
    assert left_out == 0


@pytest.mark.parametrize(
    ("query", "line"),
    [("библиотека", "Книги лежат в библиотеке."), ("Versicherungen", "Die Versicherung zahlt.")],
)
def test_a_word_is_found_with_another_ending(query, line):
    assert line in best_passages(f"{TEXT}## More\n\n{line}", query, 900)[0]
