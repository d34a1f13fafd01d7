// Built-ins for which QuickJS gives a wrong answer, or another than V8's.

const { define } = require("define");

const { asUintN } = BigInt;
const { acosh, max, min } = Math;

define(BigInt, {
  /** The engine gives a negative number when the top bit is set. */
  asUintN(bits, value) {
    const result = asUintN(bits, value);
    return result < 0n ? result + (1n << BigInt(Math.trunc(bits))) : result;
  },
});

define(Math, {
  acosh: (x) => (x < 1 ? NaN : acosh(x)),
});

const MAX_ARGUMENTS = 65535;

/** What to spread into `Math.max` or `Math.min`: of a list too long for a call, only its ends. */
function extremes(iterable) {
  const items = Array.isArray(iterable) ? iterable : [...iterable];
  if (items.length < MAX_ARGUMENTS / 8) return items; // A call may spread several lists.
  let [least, most] = [Infinity, -Infinity];
  for (const item of items) {
    least = min(least, item);
    most = max(most, item);
  }
  return [least, most];
}

module.exports = { extremes };
