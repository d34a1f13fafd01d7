import pytest

pytestmark = pytest.mark.anyio

PROGRAM = """\
interface Item {
  name: string;
  price?: { amount: number };
}

// Types take up lines that the stripped program lacks.
type Total = number;
enum Rate { Low = 1, High }

class Cart<T extends Item> {
  constructor(private readonly items: T[]) {}

  total(rate: Rate): Total {
    let sum: Total = 0;

    for (const item of this.items) {
      sum += item.price!.amount * rate;
    }
    return sum;
  }
}

new Cart<Item>([ITEM]).total(Rate.High) satisfies number
"""


@pytest.mark.parametrize(
    ("code", "result"),
    [
        (PROGRAM.replace("ITEM", "{ name: 'a', price: { amount: 21 } }"), "42"),
        ("namespace N { export const a = 1 }\nN.a", "1"),
        ("import { sep, type ParsedPath } from 'path'\nexport const s: string = sep\ns", "/"),
        ("import assert from 'assert'\nassert(true)\nreturn <number>await 2", "2"),
        ("import path = require('path')\npath.sep", "/"),
        ("abstract class A { abstract f(): void }\ndeclare const x: 1\ntotal = 3; total", "3"),
        ("type Only = 'types'", None),
    ],
)
async def test_typescript_runs(run, code, result):
    done = await run(code, language="ts")
    assert (done.error, done.result) == (None, result)


async def test_an_error_has_the_lines_of_the_typescript(run):
    done = await run(PROGRAM.replace("ITEM", "{ name: 'a' }"), language="ts")
    assert done.error == (
        "TypeError: Cannot read properties of undefined (reading 'amount')\n"
        "    at total (main.ts:17)\n"
        "        sum += item.price!.amount * rate;\n"
        "    at main.ts:23"
    )


@pytest.mark.parametrize("line", [1, 7, 14, 19, 23])
async def test_a_syntax_error_has_its_line(run, line):
    lines = PROGRAM.splitlines()
    lines[line - 1] = "let broken: = 1"
    done = await run("\n".join(lines), language="ts")
    assert done.error.splitlines()[1:] == [f"    at main.ts:{line}", "        let broken: = 1"]


async def test_a_program_too_long_to_match_gives_no_line_rather_than_a_wrong_one(run):
    done = await run("type T = 1\n" + "String(1 as T)\n" * 5000 + "null!.x", language="ts")
    assert done.error.endswith("\n    at main.ts")


async def test_decorators_are_refused_by_name(run):
    done = await run("function d(c: any) {}\n@d class A {}", language="ts")
    assert "Decorators are not supported" in done.error


async def test_a_session_is_shared_with_javascript(run):
    await run("enum E { A = 6 }\nconst n: number = 7", language="ts", session="both")
    assert (await run("E.A * n", session="both")).result == "42"


async def test_an_enum_merges_within_a_call_but_replaces_an_earlier_calls(run):
    await run("enum E { Old }", language="ts", session="enums")
    code = "enum E { A }\nenum E { B = 4 }\nObject.keys(E).join()"
    assert (await run(code, language="ts", session="enums")).result == "0,4,A,B"


async def test_a_field_can_read_a_parameter_property(run):
    code = """
        class Base { constructor(public id: number) {} }
        class Bucket extends Base {
          static made = 0;
          #spare = this.size + 1;
          "two words" = this.id;
          slots: number[] = this.empty();
          spare = () => this.#spare;
          count: number;
          constructor(private size: number) {
            super(7);
            this.count = this.slots.length;
          }
          empty() { return new Array(this.size).fill(0) }
        }
        const bucket = new Bucket(2);
        JSON.stringify([bucket, bucket.spare()])"""
    done = await run(code, language="ts")
    assert done.result == '[{"id":7,"size":2,"two words":7,"slots":[0,0],"count":2},3]'


async def test_a_decorator_on_a_method_is_named_as_the_cause(run):
    code = "const log = (f: any) => f\nclass A {\n  @log\n  run(): void {}\n}"
    done = await run(code, language="ts")
    assert "Decorators are not supported" in done.error
