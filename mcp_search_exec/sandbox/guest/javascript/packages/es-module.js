// What an ES module uses once the host's es_modules.py has made it a function.

const { pathToFileURL } = require("node/url");
const path = require("node/path");

const namespaces = new WeakSet();

function addGetter(target, name, get) {
  Object.defineProperty(target, name, { get, enumerable: true, configurable: true });
}

/** What `import` gives for a module's exports. A CommonJS module's are also its default. */
function namespaceOf(exports) {
  return namespaces.has(exports) ? exports : { __proto__: null, ...exports, default: exports };
}

/** A function that reads one export, or the whole namespace for `*`. */
function reader(name, exports, key) {
  if (key === "*") {
    const namespace = namespaceOf(exports);
    return () => namespace;
  }
  if (!namespaces.has(exports) && key === "default") return () => exports;
  return () => {
    const value = exports[key];
    // Checked when it is read, since a module in a cycle may not have all its exports before.
    if (value !== undefined || key in Object(exports)) return value;
    throw new SyntaxError(`The module '${name}' has no export named '${key}' in this sandbox`);
  };
}

/** A package's `import()`. Node's modules are imported ahead of need, so a missing one fails on use. */
const dynamicImport = (load) => async (name) => {
  try {
    return namespaceOf(load(name));
  } catch (error) {
    if (error?.code !== "MODULE_NOT_FOUND" || !String(name).startsWith("node:")) throw error;
    const fail = () => {
      throw error;
    };
    return { default: new Proxy({}, { get: fail }) };
  }
};

/** Gives the module its namespace, and gives what its code needs. `load` imports by name. */
function link(module, load) {
  const namespace = Object.create(null, { [Symbol.toStringTag]: { value: "Module" } });
  const imported = Object.create(null);
  namespaces.add(namespace);
  module.exports = namespace;

  const bindInto = (target) => (name, pairs) => {
    const exports = load(name);
    for (const [key, local] of pairs) addGetter(target, local, reader(name, exports, key));
  };
  return {
    imported,
    same: (value) => value,
    importFrom: bindInto(imported),
    exportFrom: bindInto(namespace),
    export(getters) {
      for (const [name, get] of Object.entries(getters)) addGetter(namespace, name, get);
      // Code that was compiled to CommonJS looks for this before it uses `default`.
      if ("default" in getters) Object.defineProperty(namespace, "__esModule", { value: true });
    },
    exportAll(name) {
      const exports = load(name);
      for (const key of Object.keys(exports)) {
        if (key !== "default" && !(key in namespace)) addGetter(namespace, key, () => exports[key]);
      }
    },
    import: dynamicImport(load),
    meta: {
      url: pathToFileURL(module.filename).href,
      filename: module.filename,
      dirname: path.dirname(module.filename),
    },
  };
}

module.exports = { dynamicImport, link, namespaceOf };
