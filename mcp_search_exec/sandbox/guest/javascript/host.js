// The one door to the host. services.py answers these requests.

const { __stdout, __stderr, __request, __promiseState, __promiseResult } = globalThis;
for (const name of ["__stdout", "__stderr", "__request", "__promiseState", "__promiseResult"]) {
  delete globalThis[name];
}

const { parse, stringify } = JSON;
const MAX_REQUEST_CHARS = 21e6; // Under the host's limit even at three bytes each.
const WRITE_CHARS = 1 << 18;

/** Thrown to unwind the program. Code that catches it can no longer reach the host. */
const EXIT = Object.freeze({ message: "process.exit() was called" });

/** What belongs to the current call. */
const call = { stdin: "", timeZone: "UTC", exited: false };

function request(name, ...args) {
  if (call.exited) throw EXIT;
  const message = stringify([name, ...args]);
  if (message.length > MAX_REQUEST_CHARS) {
    throw new RangeError("The data is too large for this function in the sandbox (about 15 MB)");
  }
  const reply = parse(__request(message));
  if (reply.error === undefined) return reply.value;
  const Kind = reply.code === "range" ? RangeError : Error;
  const error = new Kind(reply.error);
  if (reply.code && Kind === Error) error.code = reply.code;
  throw error;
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
  for (let start = 0, end; start < text.length; start = end) {
    end = start + WRITE_CHARS;
    if (text.codePointAt(end - 1) > 0xffff) end++;
    send(text.slice(start, end).toWellFormed());
  }
};

function promiseDetails(promise) {
  const state = ["pending", "fulfilled", "rejected"][__promiseState(promise)];
  return { state, value: state === "pending" ? undefined : __promiseResult(promise) };
}

module.exports = {
  EXIT,
  call,
  request,
  lookUp,
  promiseDetails,
  stdout: writer(__stdout),
  stderr: writer(__stderr),
};
