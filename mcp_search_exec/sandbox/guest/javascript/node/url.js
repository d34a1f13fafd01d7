const { codedError, refuse } = require("define");
const { resolve } = require("node/path");
const { URL, URLSearchParams } = require("web/url");

function fileURLToPath(url) {
  const { protocol, host, pathname } = new URL(url);
  const fail = (code, message) => {
    throw codedError(TypeError, code, message);
  };
  if (protocol !== "file:") fail("ERR_INVALID_URL_SCHEME", "The URL must be of scheme file");
  if (host) fail("ERR_INVALID_FILE_URL_HOST", 'File URL host must be "localhost" or empty');
  if (/%2f/i.test(pathname)) fail("ERR_INVALID_FILE_URL_PATH", "File URL path has an encoded /");
  return decodeURIComponent(pathname);
}

function pathToFileURL(path) {
  const full = resolve(path).replace(/(?<!\/)$/, path.endsWith("/") ? "/" : "");
  return new URL(`file://${encodeURI(full).replace(/[?#~]/g, escapeCharacter)}`);
}

function escapeCharacter(character) {
  return `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
}

module.exports = refuse(
  {
    URL,
    URLSearchParams,
    fileURLToPath,
    pathToFileURL,
  },
  "url.",
  "parse format resolve",
  "Use `new URL(text, base)`.",
);
