// Reads the locale and options of an Intl object. What we cannot honour throws.

const { lookUp } = require("host");

const DEFAULT_LOCALE = "en-US";
const TAG = /^[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2}|-\d{3})?(-[a-z\d]{1,8})*$/i;

function unsupported(what) {
  return new RangeError(`${what} is not supported in this sandbox; write that step yourself.`);
}

function canonical(tag) {
  if (tag === "default") return DEFAULT_LOCALE;
  if (!TAG.test(tag)) throw new RangeError("Incorrect locale information provided");
  const [base, ...extension] = String(tag)
    .toLowerCase()
    .split(/(?=-u-)/);
  const cased = base
    .replace(/-[a-z]{2}\b/, (region) => region.toUpperCase())
    .replace(/-([a-z])(?=[a-z]{3}\b)/, (start) => start.toUpperCase());
  return cased + extension.join("");
}

const getCanonicalLocales = (locales = []) => [...new Set([locales].flat().map(canonical))];
const isKnown = (tag) => tag === DEFAULT_LOCALE || lookUp("has_locale", tag.split("-u-")[0]);
const supportedLocalesOf = (locales) => getCanonicalLocales(locales).filter(isKnown);

const EXTENSION_KEYS = {
  nu: "numberingSystem",
  ca: "calendar",
  hc: "hourCycle",
  co: "collation",
  kn: "numeric",
  kf: "caseFirst",
};

class Options {
  #given;
  /** What has been read so far, as `resolvedOptions` gives it. */
  resolved = {};

  constructor(locales, given = {}) {
    const [locale, extension = ""] = (supportedLocalesOf(locales)[0] ?? DEFAULT_LOCALE).split(
      "-u-",
    );
    this.locale = this.resolved.locale = locale;
    this.language = locale.split("-")[0];
    this.#given = { ...given };
    for (const [, key, value = true] of extension.matchAll(/\b(\w\w)\b(?:-(\w{3,}))?/g)) {
      if (!EXTENSION_KEYS[key]) throw unsupported(`The locale extension -u-${key}`);
      this.#given[EXTENSION_KEYS[key]] ??= value === "false" ? false : value;
    }
  }

  get(name) {
    return this.#given[name];
  }

  #keep(name, value) {
    if (value !== undefined) this.resolved[name] = value;
    return value;
  }

  /** `allowed` is a list of values separated by spaces. */
  choice(name, allowed, fallback) {
    const value = this.get(name);
    if (value !== undefined && !allowed.split(" ").includes(String(value))) {
      const listed = allowed.replaceAll(" ", ", ");
      throw new RangeError(
        `Value ${value} is not supported for option ${name}; use one of: ${listed}`,
      );
    }
    return this.#keep(name, value === undefined ? fallback : String(value));
  }

  integer(name, least, most) {
    const value = this.get(name);
    if (value === undefined) return undefined;
    if (!(value >= least && value <= most)) throw new RangeError(`${name} value is out of range.`);
    return this.#keep(name, Math.floor(value));
  }

  refuse(name) {
    if (this.get(name) !== undefined) throw unsupported(`The option ${name}`);
  }
}

/** Fills the `{0}` and `{1}` of a CLDR pattern with lists of parts. */
function fill(pattern, ...lists) {
  const pieces = pattern.split(/\{(\d)\}/);
  return pieces.flatMap((piece, index) => {
    if (index % 2) return lists[piece];
    return piece ? [{ type: "literal", value: piece }] : [];
  });
}

const textOf = (parts) => parts.map((part) => part.value).join("");

module.exports = { Options, unsupported, getCanonicalLocales, supportedLocalesOf, fill, textOf };
