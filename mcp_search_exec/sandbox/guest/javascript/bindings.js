// Top-level declarations, kept as globals so that they outlive the call and can be made again.
// declarations.py has turned each one into an assignment.

const constants = new Set();

function install(name, descriptor) {
  Object.defineProperty(globalThis, name, { configurable: true, enumerable: false, ...descriptor });
}

function variable(name, value) {
  constants.delete(name);
  install(name, { value, writable: true });
}

/** An accessor is slower than a plain value, so only constants at risk get one. */
function guard(name, value) {
  install(name, {
    get: () => value,
    set() {
      throw new TypeError("Assignment to constant variable.");
    },
  });
}

/** The first assignment is the declaration. Until then, an earlier call's value shows. */
function awaitDeclaration(name, initialize) {
  const earlier = Object.getOwnPropertyDescriptor(globalThis, name);
  install(name, {
    get() {
      if (earlier) return earlier.get ? earlier.get() : earlier.value;
      throw new ReferenceError(`Cannot access '${name}' before initialization`);
    },
    set: initialize,
  });
}

/** `assigned` holds every name that the code assigns to, in whichever scope. */
function declare({ vars, lets, consts, assigned }) {
  const atRisk = new Set(assigned);
  for (const name of atRisk) {
    if (constants.has(name)) guard(name, globalThis[name]);
  }
  for (const name of vars) {
    const earlier = Object.getOwnPropertyDescriptor(globalThis, name);
    variable(name, constants.has(name) ? globalThis[name] : earlier?.value);
  }
  for (const name of lets) awaitDeclaration(name, (value) => variable(name, value));
  for (const name of consts) {
    awaitDeclaration(name, (value) => {
      if (atRisk.has(name)) guard(name, value);
      else variable(name, value);
      constants.add(name);
    });
  }
}

function declareFunction(name, value) {
  variable(name, Object.defineProperty(value, "name", { value: name }));
}

module.exports = { declare, declareFunction };
