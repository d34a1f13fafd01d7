import json
import subprocess

from mcp_search_exec.sandbox.worker.hostcalls.node.urls import url
from tests.support.outside import program

BASES = [
    *("http://u:p@a.test:81/b/c?q#f", "https://a.test", "ws://[::1]:443/?#", "mailto:a@b"),
    *("foo://h/a/b", "foo:/a/b", "blob:https://a.test/1", "postgres://u@db:5432"),
    *("file:///a/b", "file:////share/a", "file://h/C:/a", "file:///c|/a", "https://a.test/C:/a"),
]
PARTS = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search"]
VALUES = [
    *("", "a", "a b ", "/x/../y", "//h2/p", "\\x", "\\\\h", "?a=1#z", "#z", "?", "#", "80", "443"),
    *("8080x", "99999", "b.test:90", "b.test:", "b.test:x", ":80", "[::2]:9", "bü.test/x", "x@y"),
    *("https", "HTTPS:x", "ftp", "bar", "http:g", "https:g", "é%zz'`{", "\ta\nb", "..", "./"),
    *("0x7f.1", "a:b", "%2e%2e/x", "///x", "////x", "file:////x", "/d|/../x", "foo://@"),
]
IN_NODE = """
const cases = JSON.parse(require("fs").readFileSync(0));
console.log(JSON.stringify(cases.map(([base, part, value]) => {
  const url = part ? new URL(base) : URL.parse(value, base);
  if (part) url[part] = value;
  return url && [url.href, url.origin, url.host, url.pathname, url.search, url.hash];
})));
"""


def ours(base, part, value):
    parts = url(part, [text.encode() for text in ([base, value] if part else [value, "", base])])
    return parts and [parts[name] for name in ("href", "origin", "host", *PARTS[-2:], "hash")]


def test_links_and_setters_give_what_node_gives():
    cases = [(b, part, v) for b in BASES for part in (None, *PARTS, "hash") for v in VALUES]
    command = [program("node"), "-e", IN_NODE]

    in_node = json.loads(subprocess.check_output(command, input=json.dumps(cases).encode()))

    assert {case: ours(*case) for case in cases} == dict(zip(cases, in_node, strict=True))
