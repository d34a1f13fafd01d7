// Mends QuickJS's wrong answers. corrections.py makes the program call what is exported here.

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

/** QuickJS matches wrongly under `v`. Written out, that flag is replaced before the program runs. */
function regexFlags(flags) {
  if (!String(flags).includes("v")) return flags;
  throw new SyntaxError('A computed "v" flag is not supported in this sandbox. Use "u".');
}

module.exports = { extremes, regexFlags };
