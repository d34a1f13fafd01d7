// Just enough of streams for standard input and output, and for files.

const { later } = require("loop");
const { bytesOf, utf8 } = require("encodings");
const { Buffer } = require("node/buffer");
const EventEmitter = require("node/events");

/** An emitter of our own making, which is never worth showing as a result. */
class Emitter extends EventEmitter {}

/** Delivers all of its content as one chunk. */
class Readable extends Emitter {
  #load;
  #encoding;
  #unread;
  #started = false;
  #paused = false;

  constructor(load, encoding) {
    super();
    this.#load = load;
    this.#encoding = encoding;
  }

  setEncoding(encoding) {
    this.#encoding = encoding;
    return this;
  }

  on(name, listener) {
    if (name === "data" || name === "readable") this.resume();
    return super.on(name, listener);
  }

  once(name, listener) {
    if (name === "data" || name === "readable") this.resume();
    return super.once(name, listener);
  }

  resume() {
    this.#paused = false;
    if (!this.#started) later(() => this.#flow());
    this.#started = true;
    return this;
  }

  pause() {
    this.#paused = true;
    return this;
  }

  destroy() {
    return this.pause();
  }

  #flow() {
    if (this.#paused) return void (this.#started = false);
    try {
      this.#unread ??= this.#load();
    } catch (error) {
      return void this.emit("error", error);
    }
    if (!this.emit("readable")) this.read();
    later(() => {
      this.emit("end");
      this.emit("close");
    });
  }

  read(size = Infinity) {
    this.#unread ??= this.#load();
    if (!this.#unread.length) return null;
    const bytes = this.#unread.subarray(0, size);
    this.#unread = this.#unread.subarray(bytes.length);
    const chunk = this.#encoding ? bytes.toString(this.#encoding) : bytes;
    this.emit("data", chunk);
    return chunk;
  }

  pipe(destination) {
    this.on("data", (chunk) => destination.write(chunk));
    this.on("end", () => destination.end());
    return destination;
  }

  async *[Symbol.asyncIterator]() {
    const chunk = this.read();
    if (chunk !== null) yield chunk;
  }
}

/** Writes at once, so it never asks the caller to wait. */
class Writable extends Emitter {
  #sink;

  constructor(sink) {
    super();
    this.#sink = sink;
  }

  write(chunk, ...rest) {
    const encoded = typeof rest[0] === "string";
    this.#sink(
      typeof chunk === "string" && !encoded ? chunk : Buffer.from(bytesOf(chunk, rest[0])),
    );
    if (typeof rest.at(-1) === "function") later(rest.at(-1));
    return true;
  }

  end(...args) {
    if (typeof args.at(-1) === "function") this.once("finish", args.pop());
    if (args[0] !== undefined) this.write(...args);
    later(() => {
      this.emit("finish");
      this.emit("close");
    });
    return this;
  }

  close(callback) {
    this.end(callback);
  }
}

const textSink = (write) => (chunk) =>
  write(typeof chunk === "string" ? chunk : utf8.decode(chunk));

module.exports = { Emitter, Readable, Writable, textSink };
