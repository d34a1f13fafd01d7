// The smaller Intl classes: plurals, lists, relative times and display names.

const { lookUp } = require("host");
const { Options, unsupported, fill, textOf } = require("intl/options");
const { toDecimal } = require("intl/decimal");
const { readDigitOptions } = require("intl/digits");
const { NumberFormat } = require("intl/number");
const { pluralOf } = require("intl/plural");

const WIDTHS = "long short narrow";

class PluralRules {
  #settings;
  #digits;

  constructor(locales, given) {
    const options = new Options(locales, given);
    this.#settings = options.resolved;
    options.choice("type", "cardinal ordinal", "cardinal");
    this.#digits = readDigitOptions(options, [0, 3]);
  }

  select(value) {
    if (!Number.isFinite(Number(value))) return "other";
    const { round, write } = this.#digits;
    const [whole, fraction] = write(round(toDecimal(Number(value))));
    return pluralOf(this.#settings.locale, whole, fraction, this.#settings.type);
  }

  resolvedOptions() {
    return { ...this.#settings };
  }
}

class ListFormat {
  #patterns;
  #language;

  constructor(locales, given) {
    const options = new Options(locales, given);
    const type = options.choice("type", "conjunction disjunction unit", "conjunction");
    this.#patterns = lookUp(
      "list_patterns",
      options.locale,
      type,
      options.choice("style", WIDTHS, "long"),
    );
    this.#language = options.language;
  }

  format(items) {
    return textOf(this.formatToParts(items));
  }

  formatToParts(items = []) {
    const elements = Array.from(items, (value) => {
      if (typeof value !== "string")
        throw new TypeError(`Iterable yielded ${value} which is not a string`);
      return [{ type: "element", value }];
    });
    if (elements.length < 2) return elements.flat();
    return elements.reduceRight((rest, element, index) => {
      let place = index === elements.length - 2 ? "end" : index === 0 ? "start" : "middle";
      if (elements.length === 2) place = "2";
      return fill(this.#beforeWord(this.#patterns[place], rest[0].value), element, rest);
    });
  }

  /** Spanish changes "y" and "o" before words that start with the same sound. */
  #beforeWord(pattern, word) {
    if (this.#language !== "es") return pattern;
    if (/^(i|hi(?![ae]))/i.test(word)) return pattern.replace(" y ", " e ");
    return /^(h?o|8|11\b)/i.test(word) ? pattern.replace(" o ", " u ") : pattern;
  }
}

class RelativeTimeFormat {
  #settings;
  #numbers;

  constructor(locales, given) {
    const options = new Options(locales, given);
    this.#settings = options.resolved;
    options.choice("style", WIDTHS, "long");
    options.choice("numeric", "always auto", "always");
    this.#numbers = new NumberFormat(locales, { numberingSystem: options.get("numberingSystem") });
  }

  format(value, given) {
    const { locale, style, numeric } = this.#settings;
    const unit = /^(year|quarter|month|week|day|hour|minute|second)s?$/.exec(given)?.[1];
    if (!unit || !Number.isFinite(Number(value))) {
      throw new RangeError(`Invalid value or unit for format(): ${value} ${given}`);
    }
    const { future, past, relative } = lookUp("relative_time", locale, unit, style);
    if (numeric === "auto" && relative[Number(value)]) return relative[Number(value)];
    const forms = value < 0 || Object.is(value, -0) ? past : future;
    const pattern = forms[new PluralRules(locale).select(Math.abs(value))] ?? forms.other;
    return pattern.replace("{0}", this.#numbers.format(Math.abs(value)));
  }
}

class DisplayNames {
  #settings;

  constructor(locales, given) {
    const options = new Options(locales, given);
    this.#settings = options.resolved;
    if (!options.choice("type", "language region script currency")) {
      throw new TypeError("The option type is required");
    }
    options.choice("style", "long");
    options.choice("fallback", "code none", "code");
    options.choice("languageDisplay", "dialect");
  }

  of(code) {
    const { locale, type, fallback } = this.#settings;
    const name = lookUp("display_name", locale, type, String(code));
    if (!name && String(code).includes("-")) throw unsupported(`The name of ${code}`);
    return name ?? (fallback === "code" ? code : undefined);
  }
}

module.exports = { PluralRules, ListFormat, RelativeTimeFormat, DisplayNames };
