// The one door to the host. worker/hostcalls/table.py answers these requests.

const { __stdout, __stderr, __request, __attach, __detach, __encode, __decode } = globalThis;
const { __promiseState, __promiseResult } = globalThis;
const DOORS = "stdout stderr request attach detach encode decode promiseState promiseResult";
for (const name of DOORS.split(" ")) delete globalThis[`__${name}`];

const { parse, stringify } = JSON;
const WRITE_CHARS = 1 << 18;
// No value of over 64 MB can cross a door, so larger ones go in pieces.
const PIECE_BYTES = 1 << 25;
const PIECE_CHARS = 1 << 24;

/** Thrown to unwind the program. Code that catches it can no longer reach the host. */
const EXIT = Object.freeze({ message: "process.exit() was called" });

/** What belongs to the current call. */
const call = { stdin: "", timeZone: "UTC", exited: false, notes: [] };

/** A door refuses a lone surrogate. Looking for one first would take longer than sending. */
function sendText(door, text) {
  try {
    return door(text);
  } catch {
    return door(text.toWellFormed());
  }
}

function bufferOf(bytes) {
  return (bytes.byteLength === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes)).buffer;
}

/** Marks an argument that the host is to get as bytes: a Uint8Array, or a string as its UTF-8. */
const attachment = (data) => ({
  toJSON() {
    return {
      $bytes: +(typeof data === "string" ? sendText(__attach, data) : __attach(bufferOf(data))),
    };
  },
});

function joined(pieces) {
  if (pieces.length === 1) return pieces[0];
  const whole = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  pieces.reduce((offset, piece) => (whole.set(piece, offset), offset + piece.length), 0);
  return whole;
}

function detach(key, value) {
  if (typeof value?.$bytes !== "number") return value;
  const pieces = [__detach(0)];
  while (pieces.at(-1).length === PIECE_BYTES) pieces.push(__detach(0));
  return joined(pieces);
}

/** Cuts text, but never inside a surrogate pair. */
function* slices(text, chars) {
  for (let start = 0, end; start < text.length; start = end) {
    end = start + chars;
    if (text.codePointAt(end - 1) > 0xffff) end++;
    yield text.slice(start, end);
  }
}

const toUtf8 = (text) =>
  joined(Array.from(slices(text, PIECE_CHARS), (slice) => sendText(__encode, slice)));

function fromUtf8(bytes) {
  let text = "";
  for (let start = 0, end; start < bytes.length; start = end) {
    end = start + PIECE_CHARS;
    for (let more = 0; more < 3 && bytes[end] >> 6 === 2; more++) end++; // the rest of a character
    text += __decode(bufferOf(bytes.subarray(start, end)));
  }
  return text;
}

/** Bytes in the answer come as Uint8Arrays. */
function request(name, ...args) {
  if (call.exited) throw EXIT;
  const text = __request(stringify([name, ...args]));
  const { value, error, code } = parse(text, text.includes('{"$bytes": ') ? detach : undefined);
  if (error === undefined) return value;
  if (code === "refused") throw new RangeError(error);
  throw code === "bug" ? new Error(error) : Object.assign(new Error(error), { code });
}

/** `request`, for answers that never change. */
const answers = new Map();
function lookUp(name, ...args) {
  const key = `${name} ${args.join(" ")}`;
  if (!answers.has(key)) answers.set(key, request(name, ...args));
  return answers.get(key);
}

const writer = (send) => (text) => {
  if (call.exited) throw EXIT;
  for (const slice of slices(text, WRITE_CHARS)) send(slice.toWellFormed());
};

function promiseDetails(promise) {
  const state = ["pending", "fulfilled", "rejected"][__promiseState(promise)];
  return { state, value: state === "pending" ? undefined : __promiseResult(promise) };
}

module.exports = {
  EXIT,
  call,
  attachment,
  request,
  lookUp,
  toUtf8,
  fromUtf8,
  promiseDetails,
  stdout: writer(__stdout),
  stderr: writer(__stderr),
};
