"""Writes the files that sandbox/javascript/han.py reads, from the ICU in the `node` on PATH."""

from mcp_search_exec.sandbox.worker.hostcalls.node import han
from tests.sandbox.javascript.recordings import run_node

PROGRAM = """
const all = Array.from({ length: 0xa000 - 0x4e00 }, (_, i) => String.fromCharCode(0x4e00 + i));
all.sort(new Intl.Collator("zh", { collation: "%s" }).compare);
console.log(all.join("").match(/.{1,48}/g).join("\\n"));
"""

if __name__ == "__main__":
    for name, path in han.FILES.items():
        path.write_text(run_node(PROGRAM % name), "utf-8", newline="\n")
