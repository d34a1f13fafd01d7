// Helpers for installing built-ins, and for refusing what the sandbox lacks.

/** Adds properties the way built-ins have them: writable, and hidden from enumeration. */
function define(target, properties) {
  for (const key of Reflect.ownKeys(properties)) {
    const descriptor = Object.getOwnPropertyDescriptor(properties, key);
    Object.defineProperty(target, key, { ...descriptor, enumerable: false });
  }
  return target;
}

function codedError(Kind, code, message) {
  return define(new Kind(message), { code });
}

function unavailable(what, advice) {
  return new Error(`${what} is not available in this sandbox. ${advice}`);
}

/** Gives `target` functions that fail with advice, which is more use than "not a function". */
function refuse(target, prefix, names, advice) {
  for (const name of names.split(" ")) {
    define(target, {
      [name]: function () {
        throw unavailable(prefix + name, advice);
      },
    });
  }
  return target;
}

/** Lets a class be called without `new`, as Node's older constructors can be. */
function callable(Class) {
  return new Proxy(Class, { apply: (_, __, args) => new Class(...args) });
}

module.exports = { define, codedError, unavailable, refuse, callable };
