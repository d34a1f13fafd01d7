const { codedError } = require("define");
const { inspect } = require("inspect");
const { request, attachment } = require("host");
const { URLSearchParams, link } = require("web/search-params");

const SHOWN =
  "href origin protocol username password host hostname port pathname search searchParams hash";

/** The host parses. */
function parseOrThrow(input, base, name = null, value = "") {
  const texts = [input, value, ...(base === undefined ? [] : [base])].map(String);
  const parts = request("url", name, texts.map(attachment));
  if (parts) return parts;
  throw Object.assign(codedError(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input });
}

class URL {
  #parts;
  #params = new URLSearchParams();
  #reloadParams = link(this.#params, (query) => {
    this.#parts = parseOrThrow(this.href, undefined, "search", query);
  });

  static {
    for (const name of SHOWN.split(" ").filter((name) => name !== "searchParams")) {
      Object.defineProperty(this.prototype, name, {
        get() {
          return this.#parts[name];
        },
        set(value) {
          if (name === "href") this.#load(parseOrThrow(value));
          else if (name !== "origin") this.#load(parseOrThrow(this.href, undefined, name, value));
        },
      });
    }
  }

  static parse(input, base) {
    try {
      return new URL(input, base);
    } catch {
      return null;
    }
  }

  static canParse(input, base) {
    return URL.parse(input, base) !== null;
  }

  constructor(input, base) {
    this.#load(parseOrThrow(input, base));
  }

  #load(parts) {
    this.#parts = parts;
    this.#reloadParams(parts.search);
  }

  get searchParams() {
    return this.#params;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }

  [inspect.custom](_, options) {
    const fields = Object.fromEntries(SHOWN.split(" ").map((name) => [name, this[name]]));
    return `URL ${inspect(fields, options)}`;
  }
}

module.exports = { URL, URLSearchParams };
