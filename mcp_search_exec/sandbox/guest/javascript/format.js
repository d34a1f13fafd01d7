// `util.format`: what console.log does with its arguments.

const { inspect } = require("inspect");

function hasOwnToString(value) {
  const method = value[Symbol.toPrimitive] ?? value.toString;
  if (typeof method !== "function" || value instanceof Date || value instanceof Error) return false;
  return !String(method).includes("[native code]") && !(value instanceof Uint8Array);
}

const numeric = (convert) => (value) => {
  if (typeof value === "symbol") return "NaN";
  return inspect(typeof value === "bigint" && convert !== parseFloat ? value : convert(value));
};

const SPECIFIERS = {
  s(value, options) {
    if (typeof value === "number" || typeof value === "bigint") return inspect(value);
    if (typeof value !== "object" || value === null || hasOwnToString(value)) return String(value);
    return inspect(value, { ...options, depth: 0 });
  },
  d: numeric(Number),
  i: numeric(parseInt),
  f: numeric(parseFloat),
  j(value) {
    try {
      return JSON.stringify(value);
    } catch (error) {
      if (/circular/i.test(error.message)) return "[Circular]";
      throw error;
    }
  },
  o: (value, options) => inspect(value, { ...options, showHidden: true, depth: 4 }),
  O: inspect,
  c: () => "",
};

function formatWithOptions(options, ...values) {
  if (typeof values[0] === "string" && values.length > 1 && values[0].includes("%")) {
    const text = values.shift().replace(/%([sdifjoOc%])/g, (whole, letter) => {
      if (letter === "%") return "%";
      return values.length ? SPECIFIERS[letter](values.shift(), options) : whole;
    });
    values.unshift(text);
  }
  return values
    .map((value) => {
      if (typeof value === "string") return value;
      return typeof value === "number" && value !== 0 && !options
        ? String(value)
        : inspect(value, options);
    })
    .join(" ");
}

const format = (...values) => formatWithOptions(undefined, ...values);

module.exports = { format, formatWithOptions };
