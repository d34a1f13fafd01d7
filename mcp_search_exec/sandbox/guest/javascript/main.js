// Runs one program. The host calls `start`, then `step` until that returns the outcome.

const { EXIT, call } = require("host");
const { define } = require("define");
const loop = require("loop");
const rejections = require("engine/rejections");
const stack = require("engine/stack");
const { declare, declareFunction } = require("bindings");
const { inspect } = require("inspect");
const { resetConsole } = require("console");
const { process, resetProcess } = require("node/process");
const { Emitter } = require("node/streams");
const { importNow, mainModule, resetModules } = require("modules");
const { extremes, regexFlags } = require("engine/corrections");
require("engine/sort");
require("engine/splice");
require("globals");

const { parse, stringify } = JSON;
const { then } = Promise.prototype;
const RESULT_DISPLAY = { depth: 8, maxArrayLength: 1000, maxStringLength: Infinity };
const MAX_END_CHARS = 1 << 20;
const RESERVE_BYTES = 1 << 18;
const NEVER_SETTLED =
  "Error: the code awaited a promise that never settled, and nothing was left to settle it.";

/** What the rewritten code calls. */
const hooks = {
  declare,
  declareFunction,
  watch: rejections.watch,
  extremes,
  regexFlags,
  importNow,
  import: (name) => rejections.watch((async () => importNow(name))()),
  meta: { url: "file:///work/main.js", filename: "/work/main.js", dirname: "/work", main: true },
};

let run;
// Given back after a failure, so that there is room to report running out of memory.
let reserve = new ArrayBuffer(RESERVE_BYTES);

function start(text) {
  const program = parse(text);
  run = { settled: false, value: undefined, error: undefined };
  Object.assign(call, { stdin: program.stdin, timeZone: program.timeZone, exited: false });
  call.notes = [];
  loop.reset();
  rejections.forget();
  stack.retireScripts();
  resetConsole();
  resetProcess();
  resetModules();
  attempt(() => {
    reserve ??= new ArrayBuffer(RESERVE_BYTES);
    const finished = stack.evaluate(program.code, program).call(mainModule.exports, hooks);
    then.call(
      finished,
      (value) => Object.assign(run, { settled: true, value }),
      (error) => {
        run.settled = true;
        uncaught(error);
      },
    );
    loop.runTicks();
  });
  return "";
}

function step() {
  if (!stopped() && attempt(advance) !== false && !stopped()) return "";
  if (!stopped() && !run.settled) run.error = NEVER_SETTLED;
  return finish();
}

const stopped = () => call.exited || run.error !== undefined;

function advance() {
  if (loop.runTicks()) return true;
  const rejected = rejections.takeUnhandled();
  if (!rejected) return loop.runNext();
  const [promise, reason] = rejected;
  if (reason === EXIT || !process.emit("unhandledRejection", reason, promise)) throw reason;
  return true;
}

function attempt(action) {
  try {
    return action();
  } catch (error) {
    return uncaught(error);
  }
}

function uncaught(error) {
  if (stopped()) return;
  reserve = undefined;
  try {
    if (process.emit("uncaughtException", error)) return;
  } catch (second) {
    if (call.exited) return;
    error = second;
  }
  run.error = report(error);
  call.exited = true; // Microtasks that are already queued must not print after the failure.
}

function report(error) {
  try {
    if (!(error instanceof Error)) return `Uncaught ${inspect(error)}`;
    return stack.withExcerpt(inspect(error), error);
  } catch {
    return "Uncaught exception, which could not be shown";
  }
}

function finish() {
  const completed = !stopped();
  call.exited = false;
  let result;
  attempt(() => {
    if (completed) result = display(run.value);
    process.emit("exit", run.error === undefined ? (process.exitCode ?? 0) : 1);
  });
  if (Number(process.exitCode)) run.error ??= `The code exited with status ${process.exitCode}.`;
  const outcome = stringify([cut(result), cut(run.error), call.notes]);
  run.value = undefined;
  loop.reset();
  return outcome;
}

/** A last statement such as `setTimeout(...)` or `rl.on(...)` was not written for its value. */
function display(value) {
  if (value === undefined || value instanceof loop.Timeout || value instanceof Emitter) return;
  return typeof value === "string" && value ? value : inspect(value, RESULT_DISPLAY);
}

/** The host cuts text to the size of a reply; this only bounds what is sent to it. */
function cut(text) {
  if (!(text?.length > 2 * MAX_END_CHARS)) return text?.toWellFormed();
  const ends = text.slice(0, MAX_END_CHARS) + text.slice(-MAX_END_CHARS);
  return `${ends.toWellFormed()}\n[${text.length.toLocaleString()} characters in all]`;
}

const enqueue = queueMicrotask;
define(globalThis, {
  queueMicrotask(callback) {
    enqueue(typeof callback === "function" ? () => attempt(callback) : callback);
  },
});

module.exports = { start, step };
