"""Figures come back as pictures, once each."""

import struct

import pytest

from mcp_search_exec.fonts import find_cjk_fonts
from mcp_search_exec.sandbox.worker.machine.driver import MAX_IMAGE_BYTES, MAX_IMAGES
from tests.support import outside

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SETUP = "import matplotlib.pyplot as plt\nplt.rc('figure', figsize=(3, 2.5))\n"


def size(image):
    return struct.unpack_from(">II", image.data, 16)


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("plt.plot([1, 2])", 1),
        ("plt.hist([1, 2]); plt.xticks(rotation=45)", 1),
        ("plt.plot([1]); plt.show(); plt.plot([2]); plt.show()", 2),
        ("fig, ax = plt.subplots(); ax.plot([1]); fig.show(); plt.show(); fig", 1),
        ("plt.plot([1]); plt.savefig('a.png'); plt.savefig('a.pdf'); plt.savefig('a.svg')", 1),
        ("plt.plot([1]); plt.savefig('a'); plt.tight_layout(); plt.show()", 1),
        ("plt.plot([1]); plt.savefig('a.pdf'); plt.close()", 1),
        ("for n in 1, 2: plt.plot([0, n]); plt.savefig(f'{n}.png'); plt.cla()", 2),
        ("import io; plt.plot([1]); plt.savefig(io.BytesIO()); plt.close()", 1),
        ("plt.plot([1]); plt.close()", 0),
        ("import pandas as pd; plt.figure(); pd.DataFrame({'a': [1, 2]}).plot()", 1),
        ("import seaborn as sns; sns.displot([1, 2], height=2)", 1),
        ("import matplotlib; matplotlib.use('TkAgg'); plt.plot([1]); plt.show()", 1),
        ("from PIL import Image; im = Image.new('L', (9, 9)); im.save('a.png'); im", 1),
    ],
)
async def test_a_figure_comes_back_once_and_without_noise(run, code, count):
    execution = await run(SETUP + code)
    assert len(execution.images) == count
    assert (execution.result, execution.error, execution.stderr) == (None, None, "")


async def test_a_value_beside_a_figure_is_still_shown(run):
    assert (await run(SETUP + "42, plt.plot([1])")).result.startswith("(42, ")


async def test_a_figure_is_shown_in_its_own_call_only(run):
    failed = await run(SETUP + "plt.plot([1]); 1 / 0", session="figure")
    later = await run("1", session="figure")
    assert (len(failed.images), len(later.images)) == (1, 0)


async def test_a_large_file_is_kept_but_shown_smaller(run):
    code = "plt.plot([1]); plt.savefig('a.png', dpi=800); import PIL; PIL.Image.open('a.png').size"
    execution = await run(SETUP + code)
    assert execution.result == "(2400, 2000)"
    assert max(size(*execution.images)) <= 2000


async def test_heavy_pictures_are_shrunk_to_fit_the_reply(run):
    code = (
        "import numpy as np\nfrom PIL import Image\n"
        "for _ in range(12):\n"
        "  display(Image.fromarray(np.random.randint(0, 256, (300, 300, 3), 'u1')))"
    )
    execution = await run(code)
    assert len(execution.images) == MAX_IMAGES
    assert sum(len(image.data) for image in execution.images) <= MAX_IMAGE_BYTES
    assert execution.notes == ("Only the first 10 pictures are shown. Use subplots to show more.",)


async def test_a_legend_beyond_the_edge_is_included(run):
    execution = await run(SETUP + "plt.plot([1], label='a'); plt.legend(loc=(1.5, 0.5))")
    assert size(*execution.images)[0] > 400


async def test_a_stray_label_far_away_does_not_dwarf_the_chart(run):
    execution = await run(SETUP + "plt.plot([1, 2]); plt.text(5000, 5000, 'far')")
    assert size(*execution.images)[0] <= 900


@pytest.mark.parametrize(
    "calls",
    [
        ["plt.show(); plt.savefig('b.png')"],
        ["plt.show(); plt.tight_layout(); plt.savefig('b.png')"],
        ["", "plt.savefig('b.png')"],
        ["plt.show()", "plt.savefig('b.pdf')", "plt.savefig('b.png')"],
        ["plt.figure(); plt.plot([9]); plt.figure(1)", "plt.savefig('b.png')"],
    ],
)
async def test_saving_after_showing_saves_what_was_shown(run, calls):
    first = SETUP + "plt.plot([1, 2]); plt.savefig('a.png')\n" + calls[0]
    execution = await run(first, session="saved", reset=True)
    for code in calls[1:]:
        execution = await run(code, session="saved")
    same = await run("open('a.png', 'rb').read() == open('b.png', 'rb').read()", session="saved")
    assert same.result == "True"
    assert "last shown" in execution.notes[-1]


@pytest.mark.parametrize(
    "between", ["plt.title('a')", "plt.plot([2]); plt.close()", "plt.figure(1)"]
)
async def test_saving_a_figure_with_nothing_drawn_is_pointed_out(run, between):
    await run(SETUP + "plt.plot([1]); plt.figure(); plt.plot([2])", session="empty", reset=True)
    execution = await run(f"{between}; plt.savefig('a.png')", session="empty")
    assert "saved figure is empty" in execution.notes[-1]


async def test_a_figure_that_a_later_call_changes_is_shown_again(run):
    calls = ["_, ax = plt.subplots()", "ax.plot([1]); plt.show()", "ax.set_title('a')", "1"]
    executions = [await run(SETUP + code, session="changed") for code in calls]
    assert [len(execution.images) for execution in executions] == [1, 1, 1, 0]


async def test_a_figure_that_cannot_be_drawn_fails_only_its_own_call(run):
    calls = ["_, ax = plt.subplots(); ax.plot([1])", "ax.set_title('$^^$')", "1"]
    assert [(await run(SETUP + code, session="bad")).ok for code in calls] == [True, False, True]


async def test_large_integers_are_charted_in_code_that_never_names_numpy(run):
    code = "plt.bar(['a'], [2 * 10**9], bottom=[2 * 10**9])[0].get_bbox().y1 / 1"
    assert "4000000000.0" in (await run(SETUP + code)).result


async def test_cjk_labels_use_the_hosts_font(run):
    if not find_cjk_fonts():
        outside.missing("no CJK font is installed")
    execution = await run(
        SETUP + "plt.title('销售額'); plt.xlabel('面积 $m^2$'); plt.savefig('a.pdf')"
    )
    assert (len(execution.images), execution.stderr, execution.notes) == (1, "", ())


async def test_missing_fonts_and_characters_get_one_note_each(run):
    execution = await run(SETUP + "plt.rc('font', family='Nonesuch'); plt.title('ሀለሐ')")
    assert execution.stderr == ""
    assert ["not installed" in note for note in execution.notes] == [True, False]
    assert "boxes" in execution.notes[1]


async def test_code_that_looks_for_a_cjk_font_is_told_that_it_needs_none(run):
    if not find_cjk_fonts():
        outside.missing("no CJK font is installed")
    execution = await run("import matplotlib.font_manager as m; len(m.fontManager.ttflist)")
    assert "charts use it by themselves" in execution.notes[0]
