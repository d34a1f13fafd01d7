// Sees through what rewrite.py does to the caller's functions.

const { define } = require("define");

const { toString } = Function.prototype;
const LINE_MARKS = /(?<=else\s*)\{0x0;(?=if\b)|\/\*else\*\/\}|(?<!\w)0x0;(?=\S)/g;
const CORRECTIONS = / __sandbox\.(?:extremes|regexFlags)\(|\/\*corrected\*\/\)/g;
const WRAPPED_ASYNC = /^[^(]*\(\/\*async\*\//;

function isWrappedAsync(value) {
  return typeof value === "function" && WRAPPED_ASYNC.test(toString.call(value));
}

define(Function.prototype, {
  toString() {
    return toString
      .call(this)
      .replace(/^([^(]*)__kept_/, "$1")
      .replace(LINE_MARKS, "")
      .replace(CORRECTIONS, "");
  },
  get constructor() {
    return isWrappedAsync(this) ? AsyncFunction : Function;
  },
  set constructor(value) {
    define(this, { constructor: value });
  },
  get [Symbol.toStringTag]() {
    return isWrappedAsync(this) ? "AsyncFunction" : undefined;
  },
  set [Symbol.toStringTag](value) {
    define(this, { [Symbol.toStringTag]: value });
  },
});

const AsyncFunction = (async () => {}).constructor;

module.exports = { isWrappedAsync, sourceOf: (value) => toString.call(value) };
