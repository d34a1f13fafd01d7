// The well-known npm packages. The server installs each, with what it needs, as one folder.

const { call, request } = require("host");
const { codedError } = require("define");
const fs = require("node/fs");
const { watchExcelJS, watchSheetJS } = require("packages/workbooks");

const FOLDER = "/usr/local/lib/packages";

// A session keeps the versions that it has, for as long as the cache does.
const installed = new Map();

/** `{ folder, file }` for a name such as `lodash/fp`, or undefined if it is not in the catalogue. */
function provide(name) {
  const [packageName] = name.split("/");
  const held = installed.get(packageName);
  if (held && request("file_kind", held.folder)) return held;
  const answer = request("install_npm_package", packageName);
  if (answer === null) return undefined;
  if (answer.failure) throw codedError(Error, "MODULE_NOT_FOUND", answer.failure);
  call.notes.push(`Installed ${packageName} ${answer.version}.`);
  const folder = `${FOLDER}/${answer.bundle}`;
  const file = answer.file && `${folder}/node_modules/${packageName}/${answer.file}`;
  installed.set(packageName, { folder, file });
  return installed.get(packageName);
}

/** exceljs runs as its build for browsers, which has no files. */
function addFileMethods({ Workbook }) {
  const { xlsx, csv } = new Workbook();
  for (const format of [xlsx, csv]) {
    Object.getPrototypeOf(format).writeFile = async function (file, options) {
      fs.writeFileSync(file, await this.writeBuffer(options));
    };
  }
  Object.getPrototypeOf(xlsx).readFile = async function (file, options) {
    return this.load(fs.readFileSync(file), options);
  };
  Object.getPrototypeOf(csv).readFile = async () => {
    throw new Error("exceljs cannot read CSV here. Use papaparse, and add its rows.");
  };
}

const ADAPTERS = { __proto__: null, exceljs: [addFileMethods, watchExcelJS], xlsx: [watchSheetJS] };
const adapted = new WeakSet();

function adapt(name, exports) {
  if (name in ADAPTERS && !adapted.has(exports)) {
    adapted.add(exports);
    for (const adapter of ADAPTERS[name]) adapter(exports);
  }
  return exports;
}

module.exports = { provide, adapt };
