const { codedError, define } = require("define");
const { bytesOf, codec, findCodec } = require("encodings");
const { inspect, showBytes } = require("inspect");

const latin1 = codec("latin1");

class Buffer extends Uint8Array {
  constructor(source, ...rest) {
    if (typeof source === "string") super(bytesOf(source, rest[0]).buffer);
    else super(source, ...rest);
  }

  static from(source, ...rest) {
    if (Object(source) !== source && typeof source !== "string") bytesOf(source);
    return new Buffer(source.type === "Buffer" ? source.data : source, ...rest);
  }

  static alloc(size, fill = 0, encoding = undefined) {
    return new Buffer(size).fill(fill, encoding);
  }

  static allocUnsafe(size) {
    return new Buffer(size);
  }

  static isBuffer(value) {
    return value instanceof Buffer;
  }

  static isEncoding(name) {
    return findCodec(name) !== undefined;
  }

  static byteLength(data, encoding) {
    return bytesOf(data, encoding).length;
  }

  static concat(parts, length = parts.reduce((sum, part) => sum + part.length, 0)) {
    const whole = new Buffer(length);
    let offset = 0;
    for (const part of parts) offset += Buffer.prototype.copy.call(part, whole, offset);
    return whole;
  }

  static compare(first, second) {
    const [a, b] = [first, second].map(latin1.decode);
    return (a > b) - (a < b);
  }

  toString(encoding, start = 0, end = this.length) {
    return codec(encoding).decode(this.subarray(Math.max(start, 0), Math.max(end, 0)));
  }

  toJSON() {
    return { type: "Buffer", data: [...this] };
  }

  slice(start, end) {
    return this.subarray(start, end);
  }

  equals(other) {
    return Buffer.compare(this, other) === 0;
  }

  compare(other, otherStart, otherEnd, start, end) {
    return Buffer.compare(this.subarray(start, end), other.subarray(otherStart, otherEnd));
  }

  copy(target, offset = 0, start = 0, end = this.length) {
    const part = this.subarray(start, Math.min(end, start + target.length - offset));
    target.set(part, offset);
    return part.length;
  }

  write(text, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    const [offset = 0, length = Infinity] = rest;
    const bytes = new Buffer(text, encoding);
    let end = Math.min(bytes.length, length, this.length - offset);
    // Only whole characters are written.
    if (codec(encoding) === codec("utf8")) while (bytes[end] >> 6 === 2) end--;
    return bytes.copy(this, offset, 0, end);
  }

  fill(value, ...rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    if (typeof value === "number") return super.fill(value, ...rest);
    const pattern = bytesOf(value, encoding);
    const part = this.subarray(...rest);
    for (let index = 0; index < part.length; index++) part[index] = pattern[index % pattern.length];
    return this;
  }

  #search(method, value, rest) {
    const encoding = typeof rest.at(-1) === "string" ? rest.pop() : undefined;
    const needle = typeof value === "number" ? Uint8Array.of(value) : bytesOf(value, encoding);
    const from = rest[0] < 0 ? rest[0] + this.length : rest[0];
    return latin1.decode(this)[method](latin1.decode(needle), from);
  }

  indexOf(value, ...rest) {
    return this.#search("indexOf", value, rest);
  }

  lastIndexOf(value, ...rest) {
    return this.#search("lastIndexOf", value, rest);
  }

  includes(value, ...rest) {
    return this.indexOf(value, ...rest) >= 0;
  }

  [inspect.custom]() {
    return `<Buffer ${showBytes(this)}>`;
  }
}

function outOfRange(name, received) {
  const message = `The value of "${name}" is out of range. Received ${received}`;
  return codedError(RangeError, "ERR_OUT_OF_RANGE", message);
}

function viewAt(buffer, offset, size) {
  if (!(offset >= 0 && offset + size <= buffer.length)) throw outOfRange("offset", offset);
  return new DataView(buffer.buffer, buffer.byteOffset + offset, size);
}

function checkFits(value, size, signed) {
  const span = 1n << BigInt(8 * size);
  const least = signed ? -span / 2n : 0n;
  if (value < least || value >= least + span) throw outOfRange("value", value);
}

function addAccessors(name, read, write) {
  for (const spelling of [name, name.replace("UInt", "Uint")]) {
    define(Buffer.prototype, { [`read${spelling}`]: read, [`write${spelling}`]: write });
  }
}

function addFixedSize(name, type, order) {
  const size = Number(/\d+/.exec(type)) / 8;
  addAccessors(
    name + order,
    function (offset = 0) {
      return viewAt(this, offset, size)[`get${type}`](0, order === "LE");
    },
    function (value, offset = 0) {
      if (name.includes("Int")) checkFits(value, size, !name.includes("UInt"));
      viewAt(this, offset, size)[`set${type}`](0, value, order === "LE");
      return offset + size;
    },
  );
}

function addVariableSize(name, order) {
  const positions = (size) =>
    Array.from({ length: size }, (_, n) => (order === "LE" ? n : size - 1 - n));
  addAccessors(
    name + order,
    function (offset, size) {
      const view = viewAt(this, offset, size);
      const value = positions(size).reduce((sum, at, n) => sum + view.getUint8(at) * 256 ** n, 0);
      return name === "Int" && value >= 256 ** size / 2 ? value - 256 ** size : value;
    },
    function (value, offset, size) {
      checkFits(value, size, name === "Int");
      const view = viewAt(this, offset, size);
      positions(size).forEach((at, n) => view.setUint8(at, Math.floor(value / 256 ** n)));
      return offset + size;
    },
  );
}

addFixedSize("Int8", "Int8", "");
addFixedSize("UInt8", "Uint8", "");
for (const order of ["LE", "BE"]) {
  for (const name of ["Int16", "UInt16", "Int32", "UInt32", "BigInt64", "BigUInt64"]) {
    addFixedSize(name, name.replace("UInt", "Uint"), order);
  }
  addFixedSize("Float", "Float32", order);
  addFixedSize("Double", "Float64", order);
  addVariableSize("Int", order);
  addVariableSize("UInt", order);
}

module.exports = { Buffer, atob, btoa };
