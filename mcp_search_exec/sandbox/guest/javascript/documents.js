// `documents.read` and `documents.convert`. worker/hostcalls/documents.py answers them.

const { request } = require("host");
const { LocalDate } = require("engine/date");
const { watch } = require("engine/rejections");

class DocumentError extends Error {
  name = "DocumentError";
}

function pathOf(given) {
  if (typeof given !== "string") {
    throw new TypeError("documents takes a file's path as a string. Save the content first.");
  }
  return given;
}

async function ask(name, paths, options) {
  const offsetS = -60 * new LocalDate().getTimezoneOffset();
  let answer;
  try {
    answer = request(name, ...paths.map(pathOf), "/work", ...options, offsetS);
  } catch (error) {
    if (error.code) error.message = `${error.code}: ${error.message}, open '${paths[0]}'`;
    throw error;
  }
  if ("error" in answer) throw new DocumentError(answer.error);
  return answer.value;
}

const documents = {
  read: (path, { pages = "" } = {}) => watch(ask("document_read", [path], [String(pages)])),
  convert: (source, target, { dpi = null, pages = "" } = {}) =>
    watch(ask("document_convert", [source, target], [dpi, String(pages)])),
};

module.exports = { documents };
