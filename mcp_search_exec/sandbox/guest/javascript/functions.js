// Sees through what rewrite.py does to the caller's functions.

const { define } = require("define");

const { toString } = Function.prototype;
const WRAPPED_ASYNC = /^[^(]*\(\/\*async\*\//;

function isWrappedAsync(value) {
  return typeof value === "function" && WRAPPED_ASYNC.test(toString.call(value));
}

define(Function.prototype, {
  toString() {
    return toString.call(this).replace(/^([^(]*)__kept_/, "$1");
  },
  get constructor() {
    return isWrappedAsync(this) ? AsyncFunction : Function;
  },
  set constructor(value) {
    define(this, { constructor: value });
  },
});

const AsyncFunction = (async () => {}).constructor;

module.exports = { isWrappedAsync, sourceOf: (value) => toString.call(value) };
