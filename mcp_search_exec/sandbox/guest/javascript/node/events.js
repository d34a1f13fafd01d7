const { callable } = require("define");
const { inspect } = require("inspect");

// Kept outside the instances, so that `EventEmitter.call(this)` has nothing to set up.
const registries = new WeakMap();
const registry = (emitter) => registries.getOrInsertComputed(emitter, () => new Map());
const entries = (emitter, name) => registry(emitter).get(name) ?? [];

function store(emitter, name, list) {
  if (list.length) registry(emitter).set(name, list);
  else registry(emitter).delete(name);
  return emitter;
}

function add(emitter, name, listener, { once, first } = {}) {
  if (typeof listener !== "function") {
    throw new TypeError('The "listener" argument must be of type function');
  }
  emitter.emit("newListener", name, listener);
  const list = entries(emitter, name);
  return store(emitter, name, list.toSpliced(first ? 0 : list.length, 0, { listener, once }));
}

class EventEmitter {
  static defaultMaxListeners = 10;

  static once(emitter, name) {
    return new Promise((resolve, reject) => {
      if (name !== "error") emitter.once("error", reject);
      emitter.once(name, (...args) => {
        emitter.off("error", reject);
        resolve(args);
      });
    });
  }

  on(name, listener) {
    return add(this, name, listener);
  }

  addListener(name, listener) {
    return this.on(name, listener);
  }

  once(name, listener) {
    return add(this, name, listener, { once: true });
  }

  prependListener(name, listener) {
    return add(this, name, listener, { first: true });
  }

  prependOnceListener(name, listener) {
    return add(this, name, listener, { first: true, once: true });
  }

  removeListener(name, listener) {
    const list = entries(this, name);
    const index = list.findLastIndex((entry) => entry.listener === listener);
    if (index < 0) return this;
    store(this, name, list.toSpliced(index, 1));
    this.emit("removeListener", name, listener);
    return this;
  }

  off(name, listener) {
    return this.removeListener(name, listener);
  }

  removeAllListeners(name) {
    if (name === undefined) registries.delete(this);
    else registry(this).delete(name);
    return this;
  }

  emit(name, ...args) {
    const list = entries(this, name);
    if (name === "error" && !list.length) {
      throw args[0] instanceof Error
        ? args[0]
        : new Error(`Unhandled error. (${inspect(args[0])})`);
    }
    for (const { listener, once } of list) {
      if (once) this.removeListener(name, listener);
      listener.apply(this, args);
    }
    return list.length > 0;
  }

  listeners(name) {
    return entries(this, name).map((entry) => entry.listener);
  }

  listenerCount(name) {
    return entries(this, name).length;
  }

  eventNames() {
    return [...registry(this).keys()];
  }

  setMaxListeners() {
    return this;
  }
}

module.exports = EventEmitter.EventEmitter = callable(EventEmitter);
