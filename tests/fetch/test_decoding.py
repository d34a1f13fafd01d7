import pytest

from mcp_search_exec.errors import FetchError
from mcp_search_exec.fetch.worker.main import extract

RUSSIAN = "Привет, это обычная страница на русском языке, и она не называет свою кодировку."
CHINESE = "这是一个普通的中文网页，它没有说明自己使用的编码，所以我们需要自己判断。"


def decode(body, content_type):
    page = extract(body, content_type, "https://site.test/", raw=True)
    return page.text, page.notes


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("Привет", "cp1251", "windows-1251"),
        ("東京①", "cp932", "Shift_JIS"),
        ("東京", "cp932", "x-sjis"),
        ("朱镕基", "gbk", "gb2312"),
        ("臺灣", "big5", "Big5"),
        ("똠방", "cp949", "euc-kr"),
        ("“5 €”", "cp1252", "ISO-8859-1"),
        ("สวัสดี", "cp874", "windows-874"),
    ],
)
@pytest.mark.parametrize(
    ("header", "markup"),
    [
        ('text/html; Charset="{}"', '<meta charset="koi8-r">'),
        ("text/html", '<!-- <meta charset="koi8-r"> --><META CHARSET={}>'),
        ("text/html", "<meta content='text/html; charset={}' http-equiv=Content-Type>"),
        ("text/html; charset=nonsense", '<meta name=a content="charset=koi8-r"><meta charset={}>'),
        ("application/xml", '<?xml version="1.0" encoding="{}"?>'),
    ],
)
def test_labels_mean_what_they_do_in_browsers(text, codec, label, header, markup):
    source = f"{markup.format(label)}<p>{text}"
    assert decode(source.encode(codec), header.format(label)) == (source, [])


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_the_header(codec):
    assert decode("café".encode(codec), "text/plain; charset=gbk") == ("café", [])


@pytest.mark.parametrize("label", ["utf-16", "rot13", "unicode_escape", "utf-7"])
def test_a_label_that_cannot_be_true_is_passed_over(label):
    source = f"<meta charset={label}>café \\n +AGE-"
    assert decode(source.encode(), "text/html")[0] == source


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "koi8-r"),
        (CHINESE, "gbk"),
        ("這是一個普通的中文網頁，它沒有說明自己使用的編碼，所以我們需要自己判斷。", "big5"),
        ("これは普通の日本語のページで、文字コードの指定がありません。", "cp932"),
        ("これは普通の日本語のページで、文字コードの指定がありません。", "euc_jp"),
        ("이것은 인코딩을 밝히지 않은 평범한 한국어 페이지입니다.", "cp949"),
        ("Le café était très animé, même à Noël.", "cp1252"),
        ("Größe und Maße für Übergänge", "cp1252"),
        ("El niño pidió más agua. ¿Vendrá mañana su compañero a la reunión del colegio?", "cp1252"),
        ("It’s £5 – a “fair” price, said the council, and tickets are on sale now.", "cp1252"),
    ],
)
@pytest.mark.parametrize(
    "script",
    ["", "var next = function (x) { return x + 1 };\n" * 1000],
    ids=["bare", "after a script"],
)
def test_an_unstated_encoding_is_detected_and_called_a_guess(text, codec, script):
    source = f"<html><head><script>{script}</script></head><body><p>{text}</p></body></html>"
    decoded, notes = decode(source.encode(codec), "text/html")
    assert decoded == source
    assert "guess" in notes[0]


def test_one_unlabelled_western_word_is_read():
    source = "<html><body><p>café</p></body></html>"
    assert decode(source.encode("cp1252"), "text/html")[0] == source


@pytest.mark.parametrize("source", ['(format t "~{ab~} x")', "key=+AGEAYgBj- and so on"])
def test_unlabelled_ascii_is_left_as_it_is(source):
    assert decode(source.encode(), "text/plain") == (source, [])


def test_unlabelled_iso_2022_jp_is_not_taken_for_ascii():
    assert decode("東京へようこそ".encode("iso2022_jp"), "text/plain")[0] == "東京へようこそ"


def test_unlabelled_utf_8_is_known_however_late_its_first_accent_comes():
    source = "plain words " * 50_000 + "café"
    assert decode(source.encode(), "text/plain") == (source, [])


def test_a_broken_byte_costs_one_character():
    text, notes = decode(CHINESE.encode() + b"\xff!", "text/plain; charset=utf-8")
    assert text == CHINESE + "\ufffd!"
    assert "could not be decoded" in notes[0]


@pytest.mark.parametrize(
    "body",
    ["Wide words".encode("utf-32"), "".join(map(chr, range(512))).encode("utf-16-le")],
    ids=["utf-32", "16-bit numbers"],
)
def test_what_browsers_cannot_decode_is_refused_rather_than_garbled(body):
    with pytest.raises(FetchError, match="binary data"):
        decode(body, "text/plain")


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("label", ["", "text/csv; charset=utf-8", "text/csv; charset=utf-16"])
@pytest.mark.parametrize("text", ["item,price\nRope,40\n", f"1;{RUSSIAN}\n", f"1,{CHINESE}\n"])
def test_utf16_needs_no_byte_order_mark(text, label, codec):
    note = f"The text has no byte order mark; {codec} is a guess."
    assert decode((text * 30).encode(codec), label) == (text * 30, [note])
