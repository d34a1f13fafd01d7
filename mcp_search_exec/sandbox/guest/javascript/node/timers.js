const { timers } = require("loop");

function sleep(delay, value, { signal } = {}) {
  return new Promise((resolve, reject) => {
    const timer = timers.setTimeout(resolve, delay, value);
    const abort = () => {
      timer.close();
      const error = new Error("The operation was aborted", { cause: signal.reason });
      reject(Object.assign(error, { name: "AbortError", code: "ABORT_ERR" }));
    };
    if (signal?.aborted) abort();
    else signal?.addEventListener("abort", abort);
  });
}

const promises = {
  setTimeout: sleep,
  setImmediate: (value) => new Promise((resolve) => timers.setImmediate(resolve, value)),
  async *setInterval(delay, value, options) {
    for (;;) yield await sleep(delay, value, options);
  },
};

for (const name of ["setTimeout", "setImmediate"]) {
  timers[name][Symbol.for("nodejs.util.promisify.custom")] = promises[name];
}

module.exports = { ...timers, promises };
