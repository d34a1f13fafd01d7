const { codedError } = require("define");
const { inspect } = require("inspect");
const { encode } = require("web/percent");
const { URLSearchParams, link } = require("web/search-params");
const parser = require("web/url-parse");

const SHOWN =
  "href origin protocol username password host hostname port pathname search searchParams hash";

const marked = (mark, text) => (text === "" || text[0] === mark ? text : mark + text);
const unlessEmpty = (text) => (text.length > 1 ? text : "");

/** For each part, the changes that assigning it makes. */
const SETTERS = {
  protocol(text, { protocol, port }) {
    const wanted = `${/^[a-z][a-z\d+.-]*(?=:|$)/i.exec(text)[0].toLowerCase()}:`;
    if (parser.isSpecial(wanted) !== parser.isSpecial(protocol)) return {};
    return { protocol: wanted, port: parser.parsePort(port, wanted) };
  },
  username: (text) => ({ username: encode.userinfo(text) }),
  password: (text) => ({ password: encode.userinfo(text) }),
  host(text, { protocol, port }) {
    const host = parser.parseHost(text.split(/[/?#]/)[0], protocol);
    return /:\d+/.test(text) ? host : { ...host, port };
  },
  hostname: (text, { protocol }) => ({ hostname: parser.parseHostname(text, protocol) }),
  port: (text, { protocol }) => ({ port: parser.parsePort(/^\d+|^$/.exec(text)[0], protocol) }),
  pathname: (text, { protocol }) => ({ pathname: parser.parsePath(text, protocol) }),
  search: (text, { protocol }) => ({ search: parser.parseQuery(marked("?", text), protocol) }),
  hash: (text) => ({ hash: encode.fragment(marked("#", text)) }),
};

const GETTERS = {
  host: ({ hostname, port }) => (hostname ?? "") + marked(":", port),
  search: ({ search }) => unlessEmpty(search),
  hash: ({ hash }) => unlessEmpty(hash),
};

function parseOrThrow(input, base) {
  try {
    return parser.parseUrl(
      String(input),
      base === undefined ? base : parser.parseUrl(String(base)),
    );
  } catch {
    throw Object.assign(codedError(TypeError, "ERR_INVALID_URL", "Invalid URL"), { input });
  }
}

class URL {
  #parts;
  #params = new URLSearchParams();
  #reloadParams = link(this.#params, (query) => (this.#parts.search = marked("?", query)));

  static {
    for (const [name, changesFor] of Object.entries(SETTERS)) {
      Object.defineProperty(this.prototype, name, {
        get() {
          return GETTERS[name]?.(this.#parts) ?? this.#parts[name] ?? "";
        },
        set(value) {
          try {
            this.#load({ ...this.#parts, ...changesFor(String(value), this.#parts) });
          } catch {
            // The standard ignores an invalid value.
          }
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

  get href() {
    const { protocol, username, password, hostname, pathname, search, hash } = this.#parts;
    const credentials = username || password ? `${username}${marked(":", password)}@` : "";
    const authority = hostname === null ? "" : `//${credentials}${this.host}`;
    return protocol + authority + pathname + search + hash;
  }

  set href(value) {
    this.#load(parseOrThrow(value));
  }

  get origin() {
    const { protocol } = this.#parts;
    return parser.isSpecial(protocol) && protocol !== "file:"
      ? `${protocol}//${this.host}`
      : "null";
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
