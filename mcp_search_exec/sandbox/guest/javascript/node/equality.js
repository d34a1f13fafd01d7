// Deep equality, by the rules of Node's `assert`.

const { bytesOf } = require("encodings");
const { types, unbox, ownEnumerableKeys } = require("types");

const tagOf = (value) => Object.prototype.toString.call(value);
const isObject = (value) => typeof value === "object" && value !== null;
const looselyEqual = (a, b) => a == b || Object.is(a, b);

/** Whether each of `items` equals a different one of `candidates`. */
function pairOff(items, candidates, equal) {
  return items.every((item) => {
    const index = candidates.findIndex((candidate) => equal(item, candidate));
    return index >= 0 && candidates.splice(index, 1);
  });
}

function sameCollection(a, b, equal) {
  const lacking = (own, other) =>
    [...own.entries()].filter(
      ([key, value]) => !other.has(key) || (types.isMap(own) && !equal(value, other.get(key))),
    );
  const sameEntry = (x, y) => equal(x[0], y[0]) && equal(x[1], y[1]);
  return a.size === b.size && pairOff(lacking(a, b), lacking(b, a), sameEntry);
}

function sameInternals(a, b, equal) {
  if (Array.isArray(a) || types.isTypedArray(a)) return a.length === b.length;
  if (types.isDate(a)) return Object.is(a.getTime(), b.getTime());
  if (types.isRegExp(a)) return String(a) === String(b) && a.lastIndex === b.lastIndex;
  if (types.isMap(a) || types.isSet(a)) return sameCollection(a, b, equal);
  if (types.isBoxedPrimitive(a)) return Object.is(unbox(a), unbox(b));
  if (types.isArrayBuffer(a) || types.isDataView(a))
    return bytesOf(a).toHex() === bytesOf(b).toHex();
  if (a instanceof Error) {
    return ["name", "message", "cause", "errors"].every((key) => equal(a[key], b[key]));
  }
  // URLs keep their state in private fields.
  if (/^URL(SearchParams)?$/.test(a.constructor?.name)) return String(a) === String(b);
  return !(types.isWeakMap(a) || types.isWeakSet(a) || types.isPromise(a));
}

function isDeepEqual(first, second, strict) {
  const comparing = new Map();
  const keysOf = strict ? ownEnumerableKeys : Object.keys;

  function equal(a, b) {
    if (!isObject(a) || !isObject(b)) {
      return strict ? Object.is(a, b) : !isObject(a) && !isObject(b) && looselyEqual(a, b);
    }
    if (a === b || comparing.get(a) === b) return true;
    if (strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
    const keys = keysOf(a);
    if (tagOf(a) !== tagOf(b) || keys.length !== keysOf(b).length) return false;
    comparing.set(a, b);
    const same =
      sameInternals(a, b, equal) &&
      keys.every((key) => Object.hasOwn(b, key) && equal(a[key], b[key]));
    comparing.delete(a);
    return same;
  }

  return equal(first, second);
}

module.exports = { isDeepEqual, looselyEqual };
