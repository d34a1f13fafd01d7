const { refuse } = require("define");
const { resolve } = require("node/path");
const { URL, URLSearchParams } = require("web/url");

module.exports = refuse(
  {
    URL,
    URLSearchParams,
    fileURLToPath: (url) => decodeURIComponent(new URL(url).pathname),
    pathToFileURL: (path) =>
      new URL(`file://${resolve(path).replace(/[%?#\\]/g, encodeURIComponent)}`),
  },
  "url.",
  "parse format resolve",
  "Use `new URL(text, base)`.",
);
