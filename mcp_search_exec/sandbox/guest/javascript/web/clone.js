const { types, unbox } = require("types");

const ERRORS = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };

function copyProperties(from, to, copy) {
  for (const key of Object.keys(from)) {
    const value = copy(from[key]);
    Object.defineProperty(to, key, { value, writable: true, enumerable: true, configurable: true });
  }
}

function structuredClone(root, { transfer = [] } = {}) {
  const copies = new Map();

  function copy(value) {
    const uncloneable =
      ["function", "symbol"].includes(typeof value) ||
      [Promise, WeakMap, WeakSet, WeakRef].some((Class) => value instanceof Class);
    if (uncloneable) {
      throw new DOMException(`${String(value)} could not be cloned.`, "DataCloneError");
    }
    if (Object(value) !== value) return value;
    if (copies.has(value)) return copies.get(value);
    const made = emptyCopy(value);
    copies.set(value, made);
    if (types.isMap(value)) value.forEach((item, key) => made.set(copy(key), copy(item)));
    else if (types.isSet(value)) value.forEach((item) => made.add(copy(item)));
    else if (Array.isArray(made) || made.constructor === Object) copyProperties(value, made, copy);
    return made;
  }

  function emptyCopy(value) {
    if (Array.isArray(value)) return new Array(value.length);
    if (types.isMap(value)) return new Map();
    if (types.isSet(value)) return new Set();
    if (types.isDate(value)) return new Date(value.getTime());
    if (types.isRegExp(value)) return new RegExp(value.source, value.flags);
    if (types.isBoxedPrimitive(value)) return Object(unbox(value));
    if (types.isArrayBuffer(value)) return value.slice(0);
    if (ArrayBuffer.isView(value)) {
      const View = globalThis[value[Symbol.toStringTag]];
      return new View(copy(value.buffer), value.byteOffset, value.length ?? value.byteLength);
    }
    if (!types.isNativeError(value)) return {};
    const Kind = Object.hasOwn(ERRORS, value.name) ? ERRORS[value.name] : Error;
    const error = new Kind(value.message, "cause" in value ? { cause: copy(value.cause) } : {});
    return Object.assign(error, { stack: value.stack });
  }

  const clone = copy(root);
  for (const buffer of transfer) buffer.transfer();
  return clone;
}

module.exports = { structuredClone };
