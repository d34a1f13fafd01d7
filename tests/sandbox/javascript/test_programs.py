"""What Node has no answer for: results, error reports, sessions and refusals."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.client import connect

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("const a = 6\na * 7 // why", "42"),
        ("{a: 1, b: [2n]}", "{ a: 1, b: [ 2n ] }"),
        ("JSON.stringify([1], null, 1)", "[\n 1\n]"),
        ("''", "''"),
        ("null", "null"),
        ("if (false) 1\nelse if (true) { 2 } else 3", "2"),
        ("try { JSON.parse('{') } catch (error) { error.name } finally { 0 }", "SyntaxError"),
        ("f()\nfunction f() { return 1 }", "1"),
        ("if (true) return 1\n2", "1"),
        ("(async () => 8)()", "8"),
        ("const seen = []; setTimeout(() => seen.push(1)); seen", "[ 1 ]"),
        ("({a: {b: {c: {d: 1}}}})", "{\n  a: { b: { c: { d: 1 } } }\n}"),
        ("\ufeff1 +\r\n1\r\n", "2"),
        ("'🙂'.slice(1) + '\ud800'.length", "\ufffd1"),
        ("const a = 1", None),
        ("// nothing", None),
        ("setTimeout(() => {})", None),
        ("process.stdin.on('end', () => {})", None),
        ("process.stdout.write('a')", None),
        ("module.exports = {}", None),
    ],
)
async def test_the_result_is_the_last_value_worth_showing(run, code, result):
    done = await run(code)
    assert (done.error, done.result) == (None, result)


@pytest.mark.parametrize("session", [None, "lines"])
@pytest.mark.parametrize(
    "statement",
    [
        "a.x",
        "return a.x",
        "const { x } = a",
        "var y = missing",
        "if (a.x) {}",
        "for (const item of a) {}",
        "switch (a.x) {}",
        "await a.x",
    ],
)
@pytest.mark.parametrize("frame", ["%s", "(async () => { String(1); %s })()"])
async def test_an_error_names_the_line_of_its_statement(run, frame, statement, session):
    code = "import {\n  ok,\n} from 'assert'\nconst a = null; ok(1);\n" + frame % f"\n{statement}\n"
    done = await run(code, session=session)
    assert done.error.splitlines()[1:3] == ["    at main.js:6", f"        {statement}"]


async def test_a_report_has_only_the_callers_frames(run):
    done = await run(
        "class RefusedError extends Error {}\n"
        "function check(n) {\n"
        "  if (n < 0) {}\n"
        "  else if (n > 1) throw new RefusedError('too big')\n"
        "}\n"
        "async function main() {\n"
        "  [2].forEach(check)\n"
        "}\n"
        "main()"
    )
    assert done.error == (
        "RefusedError: too big\n"
        "    at check (main.js:4)\n"
        "        else if (n > 1) throw new RefusedError('too big')\n"
        "    at main (main.js:7)\n"
        "    at main.js:9"
    )


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            "let a\nlet b = = 2",
            "SyntaxError: unexpected token in expression: '='\n    at main.js:2",
        ),
        ("export function f() {\n  1 +* 2\n}", "main.js:2"),
        ("function f() {\n  return 1", "Unexpected end of input"),
        ("let a\nlet b = /(?P<x>a)/", "invalid group\n    at main.js:2\n        let b ="),
        ("[1].forEach((x) => {\n  String(await x)\n})", "only valid in async functions"),
        ("async function f() { await 1 2 }", "expecting ';'"),
        ("JSON.parse('<html>')", "Unexpected token '<', the text is not valid JSON"),
        ("new (class extends Map { constructor() { this.a = 1 } })", "Must call super"),
        ("throw { status: 5 }", "Uncaught { status: 5 }"),
        ("await new Promise(() => {})", "never settled"),
        ("process.exit(3)", "exited with status 3"),
        ("function f() { f() } f()", "Maximum call stack size exceeded"),
        ("const a = []; for (;;) a.push(new Uint8Array(1e7))", "the limit is 256 MB"),
        ("const a = []; for (;;) a.push(Array(500).fill(a))", "the limit is 256 MB"),
        ("({ [require('util').inspect.custom]() { throw Error('in display') } })", "in display"),
        ("require('assert').deepStrictEqual([1], [2])", "[ 1 ] should equal [ 2 ]"),
        ("import pad from 'left-pad'", "Only well-known npm packages"),
        ("require('https')", "web.fetch"),
        ("require('child_process')", "documents.convert"),
        ("require('node:querystring')", "URLSearchParams"),
        ("import { nothing } from 'fs'", "no export named 'nothing'"),
        ("require('fs').openSync('a')", "readFile"),
        ("require('crypto').pbkdf2Sync()", "python"),
        ("await fetch('page')", "Failed to parse URL from page"),
        ("await web.search('anything')", "WebError: Code has no internet access"),
        ("await require('readline/promises').createInterface(process.stdin).question()", "stdin"),
        ("const R = RegExp; /(a)/.test('a'); R.$1", "match()"),
        ("/[\\w&&\\d]/v.test('1')", "v flag"),
        ("[].push(...Array(70000).fill(1))", "use a loop"),
        ("(1).toLocaleString('en', { roundingIncrement: 5 })", "roundingIncrement"),
        ("new Date().toLocaleString('en', { dayPeriod: 'long' })", "dayPeriod"),
        ("new Date().toLocaleString('th')", "buddhist calendar"),
        ("new Date().toLocaleString('ja-u-ca-japanese')", "use one of: gregory"),
        ("'中'.localeCompare('文', 'ja')", "Ordering the character 中 for ja"),
        ("'中'.localeCompare('𠮷', 'zh')", "Ordering the character 𠮷 for zh"),
        ("'a'.localeCompare('b', 'hu')", "Alphabetical order for hu"),
        ("new Intl.Segmenter('en', { granularity: 'word' })", "use one of: grapheme"),
    ],
)
async def test_a_failure_says_what_happened_or_what_to_do(run, code, words):
    done = await run(code)
    assert words in done.error
    assert len(done.error) < 400


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("o.no()", "o.no is "),
        ("console.log('é🙂', o.no(Math.abs(n)))", "o.no is "),
        ("[1].map((x) => x.no()).join()", "x.no is "),
        ("o.same(n).no(n).same()", "o.same(n).no is "),
        ("[1]\n  .map(String)\n  .no()", "(intermediate value).no is "),
        ("o.no(new Promise(async () => {}))", "o.no is "),
        ("new n()", "n is "),
        ("o.same(o.no(n))", "o.no or o.same is "),
        ("try { [1].map(n) } catch (error) { throw o.same(error) }", ""),
    ],
)
async def test_what_is_not_a_function_is_named(run, call, named):
    done = await run(f"const n = 1, o = {{ same: (x) => x }};\n{call}")
    assert done.error.splitlines()[0] == f"TypeError: {named}not a function"


async def test_an_error_that_is_thrown_on_shows_the_line_where_it_arose(run):
    done = await run("try {\n  null.x\n} catch (error) {\n  throw error\n}")
    assert done.error.splitlines()[1:] == ["    at main.js:2", "        null.x"]


async def test_typescript_sent_as_javascript_is_pointed_out(run):
    typed, broken = await run("const a: number = 1"), await run("const a = (")
    assert 'language to "typescript"' in typed.notes[0]
    assert not broken.notes


async def test_a_long_result_keeps_both_ends_and_counts_what_is_between(run):
    done = await run("'<' + 'x'.repeat(1e6) + '>'")
    head, _, rest = done.result.partition("[... ")
    count, _, tail = rest.partition(" characters left out ...]")
    assert (head[0], tail[-1]) == ("<", ">")
    assert head.count("x") + int(count.replace(",", "")) + tail.count("x") == 1_000_000


async def test_a_huge_result_says_its_whole_length(run):
    done = await run("'x'.repeat(1e8) + '>'")
    assert done.result.endswith("x>\n[100,000,001 characters in all]")


async def test_fresh_sandboxes_share_no_random_numbers(run):
    code = "[Math.random(), crypto.randomUUID()].join()"
    draws = [(await run(code)).result.split(",") for _ in range(4)]
    assert len({value for draw in draws for value in draw}) == 8


async def test_local_time_is_that_of_the_setting():
    zone = ZoneInfo("Pacific/Kiritimati")
    code = "JSON.stringify([new Date().toLocaleDateString('en-CA'), new Date(2030, 0).getTime()])"
    async with connect(timezone=zone.key, tools="execute_code") as server:
        before = datetime.now(zone).date().isoformat()
        answer = await server.javascript(code)
    today, new_year = json.loads(answer.text[answer.text.index("[") :])
    assert today in (before, datetime.now(zone).date().isoformat())
    assert new_year == datetime(2030, 1, 1, tzinfo=zone).timestamp() * 1000


@pytest.mark.parametrize(
    ("calls", "result"),
    [
        (
            ["const a = 1, { b } = { b: 2 }; let c; var d = 4", "[a, b, c, d]"],
            "[ 1, 2, undefined, 4 ]",
        ),
        (["const k = 1", "const k = 2", "let k = 3", "k += 1; k"], "4"),
        (["class A {}", "class A { x = 1 }", "new A()"], "A { x: 1 }"),
        (["const n = 1; const f = () => n", "const n = 2", "f()"], "2"),
        (
            [
                "function a() { return 1 } function b() { return a() }",
                "function a() { return 2 }",
                "b()",
            ],
            "2",
        ),
        (["const a = await Promise.resolve(1)", "a"], "1"),
        (["import { sep } from 'path'; export const a = 1", "sep + a"], "/1"),
        (["let a = 1; null.x; let b = 2", "a"], "1"),
        (["let a = 1", "null.x; let a = 2", "a"], "1"),
        (["const c = 1", "try { c = 2 } catch {} c"], "1"),
        (["let a = 1; process.exit(1)", "console.log(a); a"], "1"),
        (["let a = 1; (function f() { f() })()", "a"], "1"),
        (
            [
                "let n = 0; setInterval(() => n++, 50); null.x",
                "await new Promise(r => setTimeout(r, 80)); n",
            ],
            "0",
        ),
        (["Promise.reject(1); Promise.reject(2); 0", "'clean'"], "clean"),
        (["class Map {} const Object = 1, JSON = 2", "new Set([{ a: 1 }])"], "Set(1) { { a: 1 } }"),
        (
            ["require('fs').writeFileSync('a', 'kept')", "require('fs').readFileSync('a', 'utf8')"],
            "kept",
        ),
    ],
)
async def test_a_session_keeps_declarations_and_lets_them_be_made_again(run, calls, result):
    for number, code in enumerate(calls):
        done = await run(code, session="kept", reset=number == 0)
    assert (done.error, done.result) == (None, result)


@pytest.mark.parametrize("bomb", ["held = { held }", "held = [held, new Uint8Array(1e5)]"])
async def test_a_session_that_fills_its_memory_is_rolled_back(run, bomb):
    await run("let kept = 7, ballast = new Uint8Array(2e8)", session="full", reset=True)
    filled = await run(f"kept = 8; let held; for (;;) {bomb}", session="full")
    assert "the limit is 256 MB" in filled.error
    assert "rolled back" in " ".join(filled.notes)
    assert (await run("kept", session="full")).result == "7"


async def test_memory_too_full_to_make_an_error_is_reported_as_full(run):
    done = await run("let held = new Uint8Array(2.3e8); for (;;) held = { held }")
    assert "the limit is 256 MB" in done.error


async def test_a_frame_from_an_earlier_call_shows_that_calls_source(run):
    await run("\nfunction f(a) { return a.x }", session="frames")
    done = await run("f()", session="frames")
    assert done.error.splitlines()[1:] == [
        "    at f (earlier-call.js:2)",
        "        function f(a) { return a.x }",
        "    at main.js:1",
    ]


async def test_each_call_in_a_session_has_its_own_input(run):
    code = "require('fs').readFileSync(0, 'utf8')"
    assert [(await run(code, session="input", stdin=text)).result for text in "ab"] == ["a", "b"]
