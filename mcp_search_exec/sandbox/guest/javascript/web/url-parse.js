// The URL standard's parser. A failure is thrown, and `URL` words it.

const { request } = require("host");
const { encode, decode } = require("web/percent");

const DEFAULT_PORTS = new Map(
  Object.entries({
    "http:": "80",
    "https:": "443",
    "ws:": "80",
    "wss:": "443",
    "ftp:": "21",
    "file:": "",
  }),
);
const isSpecial = (protocol) => DEFAULT_PORTS.has(protocol);

function check(condition) {
  if (!condition) throw new TypeError("Invalid URL");
}

function parseIpv4(labels) {
  const numbers = labels.map((label) => Number(label.replace(/^0(?=\d)/, "0o") || NaN));
  const last = numbers.pop();
  check(numbers.length < 4 && numbers.every((n) => n < 256) && last < 256 ** (4 - numbers.length));
  const address = numbers.reduce((sum, n, index) => sum + n * 256 ** (3 - index), last);
  return [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join(".");
}

function parseHostname(text, protocol) {
  if (text.startsWith("[")) return request("hostname", text);
  check(!/[\0 #/:<>?@[\\\]^|]/.test(text));
  if (!isSpecial(protocol)) return encode.opaque(text);
  let name = decode(text).toLowerCase();
  if (/[^\0-~]/.test(name)) name = request("hostname", name);
  check(!/[\0- #%/:<>?@[\\\]^|\x7f]/.test(name) && (name || protocol === "file:"));
  const labels = name.replace(/\.$/, "").split(".");
  if (/^(\d+|0x[\da-f]*)$/.test(labels.at(-1))) return parseIpv4(labels);
  return protocol === "file:" && name === "localhost" ? "" : name;
}

function parsePort(text, protocol) {
  check(/^\d*$/.test(text) && text < 65536);
  const port = text && String(Number(text));
  return port === DEFAULT_PORTS.get(protocol) ? "" : port;
}

function parseHost(text, protocol) {
  const [, name, port] = /^(\[.*\]|[^:]*):?(.*)$/s.exec(text);
  return { hostname: parseHostname(name, protocol), port: parsePort(port, protocol) };
}

function parseAuthority(text, protocol) {
  const at = text.lastIndexOf("@");
  const [, username, password] = /^([^:]*):?(.*)$/s.exec(text.slice(0, Math.max(at, 0)));
  return {
    username: encode.userinfo(username),
    password: encode.userinfo(password),
    ...parseHost(text.slice(at + 1), protocol),
  };
}

function parsePath(text, protocol) {
  if (!text && !isSpecial(protocol)) return "";
  const given = text.replace(/^\//, "").split("/");
  const segments = [];
  given.forEach((segment, index) => {
    const dots = segment.replace(/%2e/gi, ".");
    if (dots === "..") segments.pop();
    if (dots !== "." && dots !== "..") segments.push(encode.path(segment));
    else if (index === given.length - 1) segments.push("");
  });
  return `/${segments.join("/")}`;
}

const parseQuery = (text, protocol) => encode[isSpecial(protocol) ? "specialQuery" : "query"](text);

/** The URL's parts. `hostname` is null without an authority; `search` and `hash` keep their marks. */
function parseUrl(input, base) {
  const text = input.replace(/^[\0- ]+|[\0- ]+$|[\t\n\r]/g, "");
  const [, scheme, body, query, fragment = ""] =
    /^([a-z][a-z\d+.-]*:)?([^?#]*)(\?[^#]*)?(#.*)?$/is.exec(text);
  const protocol = scheme?.toLowerCase() ?? base?.protocol;
  check(protocol);
  const special = isSpecial(protocol);
  const rest = special ? body.replaceAll("\\", "/") : body;
  const relative = !scheme || (special && protocol === base?.protocol);
  const ending = { search: parseQuery(query ?? "", protocol), hash: encode.fragment(fragment) };
  const bare = { protocol, username: "", password: "", hostname: null, port: "", ...ending };

  if (rest.startsWith("//") || (special && !relative && protocol !== "file:")) {
    const slashes = special && protocol !== "file:" ? /^\/*/ : /^\/\//;
    const [, authority, path] = /^([^/]*)(.*)$/s.exec(rest.replace(slashes, ""));
    return { ...bare, ...parseAuthority(authority, protocol), pathname: parsePath(path, protocol) };
  }
  if (!relative) {
    if (special) return { ...bare, hostname: "", pathname: parsePath(rest, protocol) };
    return { ...bare, pathname: rest[0] === "/" ? parsePath(rest, protocol) : encode.opaque(rest) };
  }
  check(base.hostname !== null || base.pathname[0] === "/" || text[0] === "#");
  if (!rest) return { ...base, ...ending, search: query ? ending.search : base.search };
  const path = rest[0] === "/" ? rest : base.pathname.replace(/[^/]*$/, "") + rest;
  return { ...base, ...ending, pathname: parsePath(path, protocol) };
}

module.exports = {
  isSpecial,
  parseUrl,
  parseHost,
  parseHostname,
  parsePort,
  parsePath,
  parseQuery,
};
