// The globals that Node has and QuickJS lacks.

const { define, refuse } = require("define");
const { timers } = require("loop");
const { load, mainModule } = require("modules");
const { deadlines: _, ...events } = require("web/events");

define(globalThis, {
  global: globalThis,
  require: load,
  module: mainModule,
  exports: mainModule.exports,
  __dirname: "/work",
  __filename: "/work/main.js",
  console: require("console").console,
  process: require("node/process").process,
  Buffer: require("node/buffer").Buffer,
  Date: require("engine/date").LocalDate,
  Intl: require("intl/index"),
  crypto: require("node/crypto").webcrypto,
  performance: require("web/performance").performance,
  ...timers,
  ...require("web/clone"),
  ...events,
  ...require("web/text"),
  ...require("web/url"),
  ...require("web/web"),
  ...require("fetch/fetch"),
  ...require("documents"),
});

refuse(
  globalThis,
  "",
  "prompt alert confirm",
  "Pass `stdin`, and read it with `readline` or `fs`.",
);
refuse(globalThis, "", "Blob", "Use a Buffer; Buffer.byteLength(text) gives a size.");
refuse(globalThis, "", "FormData", "Send JSON or URLSearchParams.");
refuse(globalThis, "", "Worker", "There are no other threads; call the function directly.");
refuse(globalThis, "", "ReadableStream WritableStream TransformStream", "Use async generators.");
