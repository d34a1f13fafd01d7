// Reads what the panel needs from the reply that the model got (tools/show_files.py).

function allIn(text, pattern) {
  return [...text.matchAll(pattern)].map((found) => found[1]);
}

export function readReply(text) {
  return {
    addresses: allIn(text, /^- (.+)/gm),
    missing: allIn(text, /^Not shown: ("(?:[^"\\]|\\.)*")/gm).map((name) => JSON.parse(name)),
    session: JSON.parse(allIn(text, /^Files that the user drops .*? (".*")\.$/gm)[0] ?? "null"),
  };
}
