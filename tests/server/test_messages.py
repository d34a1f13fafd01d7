import json
import random

import pytest
from mcp import types

from mcp_search_exec.server.messages import UnreadableError, encode_message, read_message
from tests.support.servers import tool_call


def refusal(data):
    with pytest.raises(UnreadableError) as caught:
        read_message(data)
    reply = json.loads(encode_message(caught.value.reply))
    return reply["id"], reply["error"]["code"]


@pytest.mark.parametrize(
    ("spelling", "read"),
    [
        (rb"a\ud83d", "a\ufffd"),
        (rb"\ude00 \ud83d\ude00", "\ufffd 😀"),
        (b"caf\xe9", "caf\ufffd"),
        (b"a\tb", "a\tb"),
        (rb"\\ud83d", r"\ud83d"),
    ],
)
def test_a_badly_spelt_string_is_mended(spelling, read):
    data = json.dumps(tool_call(1, "t", text="HERE")).encode().replace(b"HERE", spelling)
    assert read_message(data).params["arguments"] == {"text": read}


def test_a_byte_order_mark_and_a_windows_line_end_are_ignored():
    assert read_message(b'\xef\xbb\xbf{"jsonrpc":"2.0","id":1,"method":"ping"}\r\n').id == 1


@pytest.mark.parametrize("data", [b"hello", b'{"id":1,', b"[" * 100_000, b"9" * 5000 + b"x"])
def test_what_is_not_json_is_a_parse_error(data):
    assert refusal(data) == (None, types.PARSE_ERROR)


@pytest.mark.parametrize(
    ("data", "answered_id"),
    [
        (b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]', None),
        (b'{"id":1,"method":"ping"}', 1),
        (b'{"jsonrpc":"2.0","id":"a"}', "a"),
        (b'{"jsonrpc":"2.0","id":2,"method":"ping","params":[1]}', 2),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', None),
        (b'{"jsonrpc":"2.0","id":true,"method":"ping"}', None),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}', None),
    ],
)
def test_an_invalid_request_is_refused_under_its_id_if_that_is_usable(data, answered_id):
    assert refusal(data) == (answered_id, types.INVALID_REQUEST)


def test_a_notification_may_carry_a_null_id():
    message = read_message(b'{"jsonrpc":"2.0","id":null,"method":"notifications/initialized"}')
    assert isinstance(message, types.JSONRPCNotification)


def test_any_damaged_message_is_either_read_or_refused_and_can_be_sent_on():
    generator = random.Random(7)
    whole = json.dumps(tool_call("id", "t", text="😀 é", n=[1.5, None])).encode()
    pieces = [b"", b'"', b"\\", b"\xff", b"{", b"]", b",", rb"\ud800", b"\0", b"1e999"]
    outcomes = set()
    for _ in range(3000):
        at = generator.randrange(len(whole))
        data = whole[:at] + generator.choice(pieces) + whole[at + generator.randrange(7) :]
        try:
            message = read_message(data)
        except UnreadableError as error:
            message = error.reply
        assert json.loads(encode_message(message))["jsonrpc"] == "2.0"
        outcomes.add(type(message))
    assert {types.JSONRPCRequest, types.JSONRPCError} <= outcomes


@pytest.mark.parametrize("depth", [150, 220, 300, 900])
def test_deep_nesting_is_either_read_or_refused(depth):
    data = b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":%s}}' % (
        b"[" * depth + b"]" * depth
    )
    try:
        sent_on = encode_message(read_message(data))
    except UnreadableError as error:
        sent_on = encode_message(error.reply)
    assert b'"jsonrpc":"2.0"' in sent_on
