const { EXIT, call, stdout, stderr } = require("host");
const { define, refuse } = require("define");
const { nextTick } = require("loop");
const { Buffer } = require("node/buffer");
const { Emitter, Readable, Writable, textSink } = require("node/streams");
const { performance } = require("web/performance");

let stdin;

function hrtime([earlierSeconds, earlierNanoseconds] = [0, 0]) {
  const elapsed = Number(hrtime.bigint()) - earlierSeconds * 1e9 - earlierNanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(performance.now() * 1e6));

const process = Object.assign(new Emitter(), {
  argv: ["node", "/work/main.js"],
  env: {},
  platform: "linux",
  arch: "wasm32",
  pid: 1,
  version: "quickjs",
  // Packages look for these before they use `fs`.
  versions: { node: "22.0.0", quickjs: "ng" },
  release: { name: "node" },
  exitCode: undefined,
  stdout: new Writable(textSink(stdout)),
  stderr: new Writable(textSink(stderr)),
  nextTick,
  hrtime,
  cwd: () => "/work",
  uptime: () => performance.now() / 1000,
  emitWarning: (warning) => stderr(`Warning: ${warning?.message ?? warning}\n`),
  exit(code) {
    if (call.exited) throw EXIT;
    process.exitCode = code ?? process.exitCode;
    call.exited = true;
    throw EXIT;
  },
});
process.stdout.fd = 1;
process.stderr.fd = 2;

define(process, {
  get stdin() {
    return (stdin ??= Object.assign(new Readable(() => Buffer.from(call.stdin)), { fd: 0 }));
  },
});

// Under Node, assigning TZ changes the local time.
Object.defineProperty(process.env, "TZ", {
  get: () => call.timeZone,
  set(zone) {
    call.timeZone = new Intl.DateTimeFormat("en-US", { timeZone: zone }).resolvedOptions().timeZone;
  },
});

refuse(process, "process.", "chdir", "Use absolute paths; relative ones start at /work.");
refuse(process, "process.", "memoryUsage cpuUsage", "performance.now() measures time.");

function resetProcess() {
  stdin = undefined;
  process.exitCode = undefined;
  process.removeAllListeners();
}

module.exports = { process, resetProcess };
