"""Chromium drives the panel, through the official host bridge, against a real server."""

import base64
import hashlib
import os
import random
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest
from playwright.async_api import async_playwright, expect

from tests.support.installers import output_of
from tests.support.outside import node_modules, program
from tests.support.panel import MAKE_FILES, MARKUP, connect_with_apps
from tests.support.servers import PATIENCE_S, HttpServer

pytestmark = [pytest.mark.slow, pytest.mark.anyio]
expect.set_options(timeout=PATIENCE_S * 1000)

# With these, Chromium opens no connection of its own.
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
ABLE = {"serverTools": {}, "downloadFile": {}, "updateModelContext": {"text": {}}}
DROP = """(zone, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


@pytest.fixture(scope="module")
def host_script():
    modules = node_modules("@modelcontextprotocol/ext-apps")
    source = Path(__file__).with_name("panel_host.js")
    environment = {**os.environ, "NODE_PATH": str(modules)}
    return output_of(program("esbuild"), source, "--bundle", env=environment)


@pytest.fixture(scope="module")
async def browser():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        yield browser
        await browser.close()


@pytest.fixture(scope="module")
async def server(isolated_environment, tmp_path_factory):
    """Over HTTP, where a message may hold least."""
    with HttpServer(output_dir=tmp_path_factory.mktemp("output"), disk_mb=8) as process:
        async with connect_with_apps(f"{process.url}/mcp") as connection:
            made = await connection.python(MAKE_FILES, session="s")
            assert not made.is_error, made.text
            yield connection


@pytest.fixture
def show(browser, host_script, server):
    """Calls show_files as a chat client would, and gives the client's page and the panel in it."""

    closed = anyio.Event()

    def as_json(result):
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    async def call_tool(call):
        if call["arguments"].get("panel") == "preview" and "stuck" in call["arguments"]["file"]:
            await closed.wait()
        return as_json(await server.client.call_tool(call["name"], call["arguments"]))

    @asynccontextmanager
    async def show(abilities=ABLE, theme="light", width=720, **arguments):
        [tool] = [t for t in (await server.client.list_tools()).tools if t.name == "show_files"]
        [resource] = (await server.client.read_resource(tool.meta["ui"]["resourceUri"])).contents
        result = as_json(await server.client.call_tool("show_files", arguments))
        async with await browser.new_context(viewport={"width": width, "height": 900}) as context:
            page, faults = await context.new_page(), []
            page.on("pageerror", lambda error: faults.append(error.message))
            page.on("dialog", lambda dialog: faults.append(dialog.message))
            page.on("request", lambda request: faults.append(request.url))
            await page.expose_function("callTool", call_tool)
            await page.set_content("<!doctype html><body>")
            await page.add_script_tag(content=host_script)
            call = {"html": resource.text, "input": arguments, "result": result}
            await page.evaluate("openPanel", call | {"theme": theme, "abilities": abilities})
            panel = page.frame_locator("iframe")
            await expect(panel.locator("#drop")).to_be_enabled()
            yield page, panel
            closed.set()
            assert not faults

    return show


async def heard(page, kind, count=1):
    """What the panel last asked of the client, once it has done so `count` times."""
    found = f"heard.filter(each => each.kind === '{kind}')[{count - 1}]"
    return await (await page.wait_for_function(found, timeout=PATIENCE_S * 1000)).json_value()


async def test_a_chart_a_pdf_and_tables_are_shown_and_work_by_keyboard(show):
    files = ["chart.png", "report.pdf", "report.xlsx", "sales.csv", "page.html", "drawing.svg"]
    async with show(files=files, session="s", width=400) as (page, panel):
        await expect(panel.get_by_alt_text("chart.png")).to_have_js_property("naturalWidth", 600)
        await expect(panel.get_by_alt_text("drawing.svg")).to_have_js_property("naturalWidth", 40)
        await expect(panel.locator("pre")).to_have_text(MARKUP)
        await expect(panel.get_by_text("First 20 of 120 rows")).to_be_visible()
        await expect(panel.get_by_role("cell", name=MARKUP)).to_have_count(5)

        first_page = await panel.get_by_alt_text("Page 1 of report.pdf").get_attribute("src")
        await panel.get_by_label("Download report.pdf").focus()
        for key in ("Tab", "Tab", "Enter"):
            await page.keyboard.press(key)
        assert (
            await panel.get_by_alt_text("Page 2 of report.pdf").get_attribute("src") != first_page
        )
        await panel.get_by_role("button", name="All sales").press("Space")
        await expect(panel.get_by_text("First 20 of 120 rows")).to_have_count(2)
        assert await panel.locator("html").evaluate("it => it.scrollWidth <= it.clientWidth")


async def test_the_panel_follows_the_clients_theme(show):
    async with show(theme="dark") as (page, panel):
        await expect(panel.locator("#drop")).to_have_css("background-color", "rgb(33, 34, 38)")
        await page.evaluate("setTheme('light')")
        await expect(panel.locator("#drop")).to_have_css("background-color", "rgb(255, 255, 255)")


async def test_a_download_of_several_pieces_has_the_right_bytes(show):
    async with show(files=["data #1.bin"], session="s") as (page, panel):
        await panel.get_by_role("button", name="Download data #1.bin").click()
        [content] = (await heard(page, "download"))["contents"]
    assert content["resource"]["uri"] == "file:///data %231.bin"
    assert base64.b64decode(content["resource"]["blob"]) == random.Random(1).randbytes(1_500_000)


async def test_files_that_are_dropped_or_chosen_are_read_by_the_next_call(show, server):
    large = random.Random(2).randbytes(5_000_000)
    async with show(session="uploads") as (page, panel):
        await panel.locator("#drop").evaluate(DROP, ["prix été.csv", "a,b\n1,2"])
        await heard(page, "context")
        async with page.expect_file_chooser() as opening:
            await panel.locator("#drop").press("Enter")
        chosen = {"large.bin": large, "huge.bin": large * 2, "empty.txt": b""}
        files = [{"name": name, "mimeType": "a/b", "buffer": it} for name, it in chosen.items()]
        await (await opening.value).set_files(files)
        [news] = (await heard(page, "context", 3))["content"]
        await expect(panel.get_by_text("Not added. It is over the limit of 8")).to_be_visible()
    for name in ("prix été.csv", "large.bin", "empty.txt"):
        assert f'"/work/{name}"' in news["text"]
    code = "import hashlib; print(open('prix été.csv').read(), open('empty.txt').read(), end='')\n"
    code += "print(hashlib.sha256(open('large.bin', 'rb').read()).hexdigest())"
    read = await server.python(code, session="uploads")
    assert f"a,b\n1,2 {hashlib.sha256(large).hexdigest()}" in read.text


async def test_a_client_that_can_do_less_gets_a_link_and_a_message(show):
    modest = {"serverTools": {}, "openLinks": {}, "message": {"text": {}}}
    async with show(modest, files=["chart.png"]) as (page, panel):
        await panel.get_by_role("button", name="Download chart.png").click()
        assert (await heard(page, "link"))["url"].endswith("/chart.png")
        await panel.locator("#drop").evaluate(DROP, ["a.txt", "text"])
        assert 'session "files-' in (await heard(page, "message"))["content"][0]["text"]


async def test_a_slow_preview_holds_up_neither_downloads_nor_other_cards(show, server):
    await server.python("open('stuck.txt', 'w').write('slow')", session="s")
    async with show(files=["stuck.txt", "sales.csv", "absent.pdf"], session="s") as (page, panel):
        await expect(panel.get_by_text("First 20 of 120 rows")).to_be_visible()
        await panel.get_by_role("button", name="Download stuck.txt").click()
        [content] = (await heard(page, "download"))["contents"]
        absent = panel.locator(".card", has_text="absent.pdf")
        await expect(absent).to_contain_text("This file was not found.")
    assert base64.b64decode(content["resource"]["blob"]) == b"slow"


async def test_a_dropped_file_takes_its_namesakes_card_and_is_listed_on_reopening(show, server):
    await server.python("open('list.txt', 'w').write('wrong')", session="fix")
    async with show(files=["list.txt"], session="fix") as (_, panel):
        await expect(panel.locator("pre")).to_have_text("wrong")
        await panel.locator("#drop").evaluate(DROP, ["list.txt", "right"])
        await expect(panel.get_by_text("replacing the earlier file")).to_be_visible()
        await expect(panel.locator("pre")).to_have_text("right")
    async with show(session="fix") as (_, panel):
        await expect(panel.get_by_role("listitem").filter(has_text="list.txt")).to_be_visible()


async def test_at_360_pixels_nothing_is_cut_and_a_page_can_be_enlarged(show, server):
    name = "quarterly_revenue_by_region_and_product_line_final_v2.csv"
    await server.python(
        f"open({name!r}, 'w').write('note,n\\n' + 'word ' * 60 + ',1')", session="s"
    )
    async with show(files=[name, "report.pdf"], session="s", width=360) as (page, panel):
        await expect(panel.get_by_role("cell").first).to_have_text("word " * 60)
        await panel.get_by_role("button", name="Enlarge").press("Enter")
        await page.keyboard.press("ArrowRight")
        stage = panel.get_by_role("region", name="Pages of report.pdf")
        await expect(stage).not_to_have_js_property("scrollLeft", 0)
        await expect(stage.locator("img")).to_have_js_property("clientWidth", 900)
        cut = "all => all.filter(it => it.scrollWidth > it.clientWidth).map(it => it.textContent)"
        assert not await panel.locator("html, h2, th, td").evaluate_all(cut)


async def test_a_table_that_starts_with_numbers_has_no_header(show, server):
    await server.python("open('bare.csv', 'w').write('4;12,50\\n5;7,25')", session="s")
    async with show(files=["bare.csv"], session="s") as (_, panel):
        await expect(panel.get_by_role("cell")).to_have_text(["4", "12,50", "5", "7,25"])
        await expect(panel.get_by_text("2 rows")).to_be_visible()
