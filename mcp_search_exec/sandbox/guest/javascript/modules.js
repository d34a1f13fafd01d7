// `require` and `import`: the built-in modules, and the files and packages in the sandbox.

const { attachment, request } = require("host");
const { codedError } = require("define");
const { withoutBom } = require("encodings");
const { evaluate } = require("engine/stack");
const assert = require("node/assert");
const fs = require("node/fs");
const path = require("node/path");
const readline = require("node/readline");
const timers = require("node/timers");
const { fileURLToPath } = require("node/url");
const util = require("node/util");
const { adapt, provide } = require("packages/catalogue");
const { dynamicImport, link, namespaceOf } = require("packages/es-module");
const { resolve, isPath, isDeclaredModule, forgetFiles } = require("packages/resolve");

const BUILT_IN = {
  __proto__: null,
  assert,
  "assert/strict": assert.strict,
  buffer: require("node/buffer"),
  console: require("console").console,
  crypto: require("node/crypto"),
  events: require("node/events"),
  fs,
  "fs/promises": fs.promises,
  module: { createRequire: (file) => requireFrom(path.dirname(asPath(file))) },
  os: require("node/os"),
  path,
  "path/posix": path,
  perf_hooks: { performance: require("web/performance").performance },
  process: require("node/process").process,
  readline,
  "readline/promises": readline.promises,
  timers,
  "timers/promises": timers.promises,
  url: require("node/url"),
  util,
  "util/types": util.types,
  web: require("web/web").web,
  documents: require("documents").documents,
  zlib: require("node/zlib"),
};

const ADVICE = [
  [
    /^(https?|http2|net|tls|dns|dgram|axios|node-fetch|undici|got|request|puppeteer)$/,
    "There are no sockets; use `fetch`, or read pages with `await web.fetch(url)`.",
  ],
  [
    /^child_process$/,
    "There are no other processes. For PDFs and pictures, `await documents.convert(source, target)`.",
  ],
  [/^(worker_threads|cluster)$/, "There are no other processes or threads."],
  [/^stream$/, "Work on whole strings or buffers, as from `fs.readFileSync`."],
  [/^querystring$/, "Use `URLSearchParams`."],
  [/^(test|jest|mocha|chai|vitest)$/, "Call your tests directly, and check with `assert`."],
];
const LISTING =
  "Only well-known npm packages, such as lodash, docx and d3, can be installed, which `require` " +
  'does by itself. Language "python" has many more libraries.';
const NOT_FOUND = "MODULE_NOT_FOUND";

const mainModule = { id: ".", filename: "/work/main.js", exports: {}, parent: null };
const loaded = new Map();
// The files that this call has read, which are not read again until the next.
const current = new Set();
// The files that failed to load in this call for lack of a module, and whose browser build did not.
const replaced = new Map();

const asPath = (name) => (String(name).startsWith("file:") ? fileURLToPath(name) : String(name));

/** The catalogue's package, for a name that the caller's own code asks for and nothing else has. */
function catalogued(folder, name, way) {
  const isCallers = !isPath(name) && !name.startsWith("node:") && !folder.includes("/node_modules");
  return isCallers && !resolve(folder, name, ["node", way]) ? provide(name) : undefined;
}

function find(folder, name, conditions) {
  const file = name.startsWith("node:") ? undefined : resolve(folder, name, conditions);
  if (file) return file;
  const advice = isPath(name)
    ? "There is no such file in the sandbox."
    : (ADVICE.find(([pattern]) => pattern.test(name.replace(/^node:/, "")))?.[1] ?? LISTING);
  throw codedError(Error, NOT_FOUND, `Cannot find module '${name}'. ${advice}`);
}

/** `way` is "require" or "import". */
function loadFrom(importer, given, way) {
  const name = asPath(given);
  const bare = name.replace(/^node:/, "");
  if (bare in BUILT_IN) return BUILT_IN[bare];
  const known = catalogued(importer, name, way);
  if (known?.file && !name.includes("/")) return adapt(name, loadFile(known.file));
  const folder = known?.folder ?? importer;
  const file = find(folder, name, ["node", way]);
  try {
    const exports = loadFile(replaced.get(file) ?? file);
    return known ? adapt(name, exports) : exports;
  } catch (error) {
    // A package's build for browsers does without the modules of Node that are missing here.
    const other =
      error?.code === NOT_FOUND && !isPath(name) && resolve(folder, name, ["browser", way]);
    if (!other || other === file) throw error;
    try {
      const exports = loadFile(other);
      replaced.set(file, other);
      return exports;
    } catch {
      throw error;
    }
  }
}

/** A file that has changed is run again, since each call would be a new process under Node. */
function loadFile(file) {
  if (current.has(file)) return loaded.get(file).module.exports;
  if (file.endsWith(".node")) throw new Error(`${file} is native code, which cannot run here.`);
  const source = withoutBom(fs.readFileSync(file, "utf8"));
  if (file.includes("/node_modules/")) current.add(file);
  if (loaded.get(file)?.source === source) return loaded.get(file).module.exports;
  const module = { id: file, filename: file, exports: {}, parent: mainModule };
  loaded.set(file, { source, module });
  try {
    if (file.endsWith(".json")) module.exports = JSON.parse(source);
    else compile(module, source)();
  } catch (error) {
    loaded.delete(file);
    current.delete(file);
    throw error;
  }
  return module.exports;
}

/** A function that runs the file. As in Node, what is not CommonJS is tried as an ES module. */
function compile(module, source) {
  const { filename } = module;
  const parse = (code) => evaluate(code, { name: path.basename(filename), source });
  const body = source.startsWith("#!") ? `//${source}` : source;
  try {
    const declared = isDeclaredModule(filename) && asEsModule(module, body, parse);
    if (declared) return declared;
    try {
      return asCommonJs(module, body, parse);
    } catch (error) {
      const detected = asEsModule(module, body, parse);
      if (detected) return detected;
      throw error;
    }
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    const advice = /await/.test(error.message)
      ? " Only the program itself can await at its top level."
      : "";
    throw new SyntaxError(`${filename}: ${error.message}.${advice}`);
  }
}

const NEEDS_REWRITING = /\bimport\s*\(|\\p\{L[ul]|[^\w\s]\/[dgimsy]*v[dgimsy]*[.,;)]/;

function asCommonJs(module, body, parse) {
  const { filename, exports } = module;
  const folder = path.dirname(filename);
  const code = NEEDS_REWRITING.test(body) ? request("common_js", attachment(body)) : body;
  const names = "exports, require, module, __filename, __dirname, __import";
  const run = parse(`(function (${names}) {${code}\n})`);
  const importLater = dynamicImport((name) => loadFrom(folder, name, "import"));
  module.require = requireFrom(folder);
  return () => run.call(exports, exports, module.require, module, filename, folder, importLater);
}

/** Null if the file neither imports nor exports. */
function asEsModule(module, body, parse) {
  const rewritten = request("es_module", attachment(body));
  if (rewritten === null) return null;
  const strict = `(function () {"use strict";${rewritten}\n})()`;
  const run = parse(`(function (__module) {with (__module.imported) ${strict}})`);
  const folder = path.dirname(module.filename);
  return () => run(link(module, (name) => loadFrom(folder, name, "import")));
}

function requireFrom(folder) {
  return Object.assign((name) => loadFrom(folder, name, "require"), {
    main: mainModule,
    resolve: (name) =>
      name.replace(/^node:/, "") in BUILT_IN
        ? name
        : find(catalogued(folder, name, "require")?.folder ?? folder, name, ["node", "require"]),
  });
}

const load = requireFrom("/work");

/** The namespace that `import` gives, checked for the names that the statement asks for. */
function importNow(name, wanted = []) {
  const exports = loadFrom("/work", name, "import");
  const namespace = namespaceOf(exports);
  for (const key of wanted) {
    if (key in namespace) continue;
    if (!(key in Object(exports))) {
      throw new SyntaxError(`The module '${name}' has no export named '${key}' in this sandbox`);
    }
    namespace[key] = exports[key];
  }
  return namespace;
}

function resetModules() {
  current.clear();
  replaced.clear();
  forgetFiles();
}

module.exports = { load, importNow, mainModule, resetModules };
