// Stack traces in Node's form, holding only the caller's frames and line numbers.
//
// QuickJS gives all evaluated code one file name, so each script is pushed down to a range of
// lines of its own. Lines below the first range belong to the caller's own `eval`.

const { request } = require("host");
const { isWrappedAsync } = require("functions");
const { noteMatchesIfNamed } = require("last-match");

const MAX_FRAMES = 10;
const MAX_EXCERPT_CHARS = 160;
const NO_DECORATORS = "Decorators are not supported; call the function instead";
const evaluateGlobally = eval;

const scripts = [];
const origins = new WeakMap();
let nextLine = 2000;

/** QuickJS's wording of the commonest errors, and V8's. */
const WORDING = [
  [
    /^TypeError: cannot read property '(.*)' of (\w+)$/s,
    "Cannot read properties of $2 (reading '$1')",
  ],
  [
    /^TypeError: cannot set property '(.*)' of (\w+)$/s,
    "Cannot set properties of $2 (setting '$1')",
  ],
  [/^TypeError: empty array$/, "Reduce of empty array with no initial value"],
  [/^TypeError: circular reference$/, "Converting circular structure to JSON"],
  [/^TypeError: BigInt are forbidden in JSON.stringify$/, "Do not know how to serialize a BigInt"],
  [
    /^TypeError: cannot convert bigint to number$/i,
    "Cannot mix BigInt and other types, use explicit conversions",
  ],
  [/^ReferenceError: (\S+) is not initialized$/, "Cannot access '$1' before initialization"],
  [/^SyntaxError: unexpected token in expression: '@'$/, NO_DECORATORS],
  [
    /^SyntaxError: (invalid (regular expression flags|class range))$/,
    "$1 (set operations with the v flag are not supported)",
  ],
  [/^RangeError: invalid array length$/, "Invalid array length"],
  [/^RangeError: Date value is NaN$/, "Invalid time value"],
  [/^RangeError: BigInt division by zero$/, "Division by zero"],
  [/^RangeError: (too many arguments in function call.*)/, "$1; use a loop instead of spreading"],
];

function countLines(text) {
  return text.split(/\r\n|[\n\r\u2028\u2029]/).length;
}

/** Evaluates `code`, whose lines are those of `source`, or of `stripped` for TypeScript. */
function evaluate(code, { name, source, stripped }) {
  noteMatchesIfNamed(source, calledByProgram);
  const firstLine = nextLine;
  nextLine += countLines(code) + 1;
  scripts.push({ name, source, stripped, firstLine });
  return evaluateGlobally("\n".repeat(firstLine - 1) + code);
}

/** Tells the code of the last call from that of the call about to start. */
function retireScripts() {
  const latest = scripts.findLast(({ name }) => name.startsWith("main."));
  if (latest) latest.name = latest.name.replace("main", "earlier-call");
}

function locate(site) {
  if (site.getFileName() !== "<input>") return undefined;
  const script = scripts.findLast(({ firstLine }) => firstLine <= site.getLineNumber());
  if (!script) return undefined;
  let line = site.getLineNumber() - script.firstLine + 1;
  if (typeof script.stripped === "string") {
    script.lineMap ??= request("source_lines", script.source, script.stripped);
    line = script.lineMap[line - 1] ?? script.lineMap.at(-1);
  }
  // Only the wrapper's closing brace lies past the end.
  const lastLine = (script.lastLine ??= countLines(script.source));
  const pastEnd = line > lastLine;
  if (pastEnd) line = lastLine;
  return { script, line, pastEnd, place: line ? `${script.name}:${line}` : script.name };
}

/** Whether the function that asks was called by the program, directly or through a built-in. */
function calledByProgram() {
  const { prepareStackTrace: previous } = Error;
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => !site.isNative());
  const [, , caller] = new Error().stack;
  Error.prepareStackTrace = previous;
  return caller?.getFileName() === "<input>";
}

function callerFrames(error, sites) {
  const frames = [];
  for (const site of sites) {
    const location = locate(site);
    if (!location) continue;
    const name = site.getFunctionName()?.replace(/^<.*>$/, "");
    const running = site.getFunction();
    if (isWrappedAsync(running) && frames.length) frames.at(-1).name = name;
    else if (frames.length || !isErrorClassOf(error, running)) frames.push({ ...location, name });
  }
  return frames;
}

function isErrorClassOf(error, running) {
  return running?.prototype instanceof Error && error instanceof running;
}

function prepareStackTrace(error, sites) {
  const heading = Error.prototype.toString.call(error);
  const wording = WORDING.find(([pattern]) => pattern.test(heading));
  if (wording) error.message = heading.replace(...wording);
  const frames = callerFrames(error, sites).slice(0, MAX_FRAMES);
  if (frames[0]?.pastEnd && error instanceof SyntaxError) {
    error.message = "Unexpected end of input; check that the brackets balance";
  }
  if (error.message === "invalid property name" && /(^|\s)@\w/.test(sourceLine(frames[0]))) {
    error.message = NO_DECORATORS;
  }
  origins.set(error, frames[0]);
  const lines = frames.map(({ name, place }) => `\n    at ${name ? `${name} (${place})` : place}`);
  return Error.prototype.toString.call(error) + lines.join("");
}

function sourceLine(frame) {
  return frame?.script.source.split(/\r\n|[\n\r]/)[frame.line - 1]?.trim();
}

/** Puts the line of source that raised `error` under the first frame of its report. */
function withExcerpt(report, error) {
  const text = sourceLine(origins.get(error));
  if (!text || text.length > MAX_EXCERPT_CHARS) return report;
  const excerpt = (_, frame, brace) => `${frame}\n        ${text}${brace ? "\n{" : ""}`;
  return report.replace(/(\n {4}at .*?)( \{)?$/m, excerpt);
}

Error.prepareStackTrace = prepareStackTrace;
Error.stackTraceLimit = 3 * MAX_FRAMES; // Our own frames count, and are then left out.

module.exports = { evaluate, retireScripts, withExcerpt };
