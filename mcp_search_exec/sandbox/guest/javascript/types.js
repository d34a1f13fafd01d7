// Tells built-in kinds of object apart by their internals, which a prototype can misstate.

const { isWrappedAsync } = require("functions");

const TypedArray = Object.getPrototypeOf(Uint8Array);
const getter = (Class, key) => Object.getOwnPropertyDescriptor(Class.prototype, key).get;
const typedArrayName = getter(TypedArray, Symbol.toStringTag);

const branded = (Class, method) => (value) => {
  // Checked first because a throw is slow.
  if (!(value instanceof Class)) return false;
  try {
    method.call(value);
    return true;
  } catch {
    return false;
  }
};

const tagged = (pattern) => (value) => pattern.test(value?.[Symbol.toStringTag] ?? "");
const isNativeAsync = tagged(/^Async(Generator)?Function$/);
const BOXES = [Number, String, Boolean, BigInt, Symbol].map((Class) => ({
  Class,
  holds: branded(Class, Class.prototype.valueOf),
}));

const types = {
  isDate: branded(Date, Date.prototype.getTime),
  isRegExp: branded(RegExp, getter(RegExp, "source")),
  isMap: branded(Map, getter(Map, "size")),
  isSet: branded(Set, getter(Set, "size")),
  isWeakMap: branded(WeakMap, WeakMap.prototype.has),
  isWeakSet: branded(WeakSet, WeakSet.prototype.has),
  isArrayBuffer: branded(ArrayBuffer, getter(ArrayBuffer, "byteLength")),
  isDataView: branded(DataView, getter(DataView, "buffer")),
  isArrayBufferView: ArrayBuffer.isView,
  isTypedArray: (value) => typedArrayName.call(value) !== undefined,
  isUint8Array: (value) => typedArrayName.call(value) === "Uint8Array",
  isPromise: (value) => value instanceof Promise,
  isNativeError: Error.isError,
  isAsyncFunction: (value) => isWrappedAsync(value) || isNativeAsync(value),
  isGeneratorFunction: tagged(/GeneratorFunction$/),
  isGeneratorObject: tagged(/Generator$/),
  isBoxedPrimitive: (value) => BOXES.some(({ holds }) => holds(value)),
};

const unbox = (value) =>
  BOXES.find(({ holds }) => holds(value)).Class.prototype.valueOf.call(value);

function ownEnumerableKeys(object) {
  const symbols = Object.getOwnPropertySymbols(object);
  return Object.keys(object).concat(
    symbols.filter((symbol) => Object.prototype.propertyIsEnumerable.call(object, symbol)),
  );
}

module.exports = { types, unbox, ownEnumerableKeys };
