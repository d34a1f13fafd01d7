const { lookUp } = require("host");
const { Options, unsupported, fill, textOf } = require("intl/options");
const { toDecimal, scaled } = require("intl/decimal");
const { readDigitOptions, readNumberingSystem } = require("intl/digits");
const { pluralOf } = require("intl/plural");

/** Locales that leave four-digit numbers ungrouped. Babel does not carry this part of CLDR. */
const GROUPS_FROM_FIVE_DIGITS =
  /^(be|bg|et|hu|hy|ia|it|ka|lv|pl|sl|sq|pt-(PT|AO|CH|CV|GQ|GW|LU|MO|MZ|ST|TL)|es(-(ES|EA|GQ|IC|PH))?$)\b/;
const NUMERIC_TEXT = /^[+-]?(\d+\.?\d*|\.\d+)$/;

const part = (type, value) => ({ type, value });

class NumberFormat {
  #settings;
  #data;
  #digits;
  #localize;
  #currency;
  #unit;

  constructor(locales, given) {
    const options = new Options(locales, given);
    const { locale } = options;
    this.#settings = options.resolved;
    this.#localize = readNumberingSystem(options, lookUp("numbering_system", locale));
    this.#data = lookUp("number_data", locale, options.resolved.numberingSystem);
    const style = options.choice("style", "decimal percent currency unit", "decimal");
    if (style === "currency") this.#readCurrency(options);
    if (style === "unit") this.#readUnit(options);

    const notation = options.choice(
      "notation",
      "standard compact scientific engineering",
      "standard",
    );
    const compact = notation === "compact";
    if (compact) options.choice("compactDisplay", "short long", "short");
    let places = [0, style === "percent" || compact ? 0 : 3];
    if (style === "currency" && notation === "standard")
      places = Array(2).fill(this.#currency.digits);
    this.#digits = readDigitOptions(options, places, compact);
    options.choice("signDisplay", "auto always never exceptZero negative", "auto");
    const grouping = options.get("useGrouping");
    if (typeof grouping === "boolean") options.resolved.useGrouping = grouping && "always";
    else options.choice("useGrouping", "auto always min2", compact ? "min2" : "auto");
    this.format = this.format.bind(this);
  }

  #readCurrency(options) {
    const code = options.get("currency")?.toUpperCase();
    if (code === undefined) throw new TypeError("Currency code is required with currency style.");
    if (!/^[A-Z]{3}$/.test(code)) throw new RangeError(`Invalid currency code : ${code}`);
    options.resolved.currency = code;
    this.#currency = lookUp("currency", options.locale, code);
    const display = options.choice("currencyDisplay", "symbol narrowSymbol code name", "symbol");
    if (!this.#currency[display]) throw unsupported(`The narrow symbol of ${code}`);
    options.choice("currencySign", "standard accounting", "standard");
  }

  #readUnit(options) {
    const unit = (options.resolved.unit = options.get("unit"));
    if (unit === undefined) throw new TypeError("Unit is required with unit style.");
    const width = options.choice("unitDisplay", "short long narrow", "short");
    this.#unit = lookUp("unit", options.locale, unit, width);
    if (!this.#unit) throw unsupported(`The unit ${unit}`);
  }

  resolvedOptions() {
    return { ...this.#settings };
  }

  format(value) {
    return textOf(this.formatToParts(value));
  }

  formatRange() {
    throw unsupported("formatRange");
  }

  formatToParts(given) {
    const exact =
      typeof given === "bigint" || (typeof given === "string" && NUMERIC_TEXT.test(given));
    const value = exact ? given : Number(given);
    const { symbols } = this.#data;
    let number;
    if (exact || Number.isFinite(value)) {
      number = this.#layOut(scaled(toDecimal(value), this.#settings.style === "percent" ? 2 : 0));
    } else {
      const parts = [Number.isNaN(value) ? part("nan", symbols.nan) : part("infinity", "∞")];
      number = { parts, negative: value < 0, zero: Number.isNaN(value), plural: () => "other" };
    }
    return this.#withUnit(this.#withAffixes(number), number);
  }

  /** The power of ten that the notation takes out of a number with `point` whole digits. */
  #exponentFor(point) {
    const { notation } = this.#settings;
    if (notation === "scientific") return point - 1;
    if (notation === "engineering") return Math.floor((point - 1) / 3) * 3;
    const step = notation === "compact" && this.#compactStep(point);
    return step && step.patterns.other !== "0"
      ? step.magnitude + 1 - step.patterns.other.match(/0+/)[0].length
      : 0;
  }

  #compactStep(point) {
    const { style, currencyDisplay, compactDisplay } = this.#settings;
    const kind = style === "currency" && currencyDisplay !== "name" ? "currency" : compactDisplay;
    return this.#data.compact[kind].findLast(({ magnitude }) => magnitude < point);
  }

  #layOut(decimal) {
    const { locale, notation } = this.#settings;
    let exponent = this.#exponentFor(decimal.point);
    // Rounding may carry into the next power of ten, as 999,999 does into 1M.
    const point = this.#digits.round(scaled(decimal, -exponent)).point + exponent;
    if (point > decimal.point) exponent = this.#exponentFor(point);
    const mantissa = this.#digits.round(scaled(decimal, -exponent));
    const [whole, fraction] = this.#digits.write(mantissa);

    const parts = this.#grouped(whole);
    if (fraction)
      parts.push(
        part("decimal", this.#symbol("decimal")),
        part("fraction", this.#localize(fraction)),
      );
    const plural = (extraZeros = exponent) =>
      extraZeros > 0 ? "other" : pluralOf(locale, whole, fraction);
    const number = { parts, negative: decimal.negative, zero: !mantissa.digits, plural };
    if (notation === "compact" && exponent) {
      const { patterns } = this.#compactStep(point);
      number.compact =
        (whole + fraction === "1" && patterns[1]) || patterns[plural(0)] || patterns.other;
    } else if (notation === "scientific" || notation === "engineering") {
      parts.push(part("exponentSeparator", this.#symbol("exponential")));
      if (exponent < 0) parts.push(part("exponentMinusSign", this.#symbol("minusSign")));
      parts.push(part("exponentInteger", this.#localize(String(Math.abs(exponent)))));
    }
    return number;
  }

  #symbol(name) {
    const { symbols } = this.#data;
    return (
      (this.#currency && symbols[`currency${name[0].toUpperCase()}${name.slice(1)}`]) ||
      symbols[name]
    );
  }

  #pattern() {
    const { style, currencyDisplay, currencySign } = this.#settings;
    if (style === "currency" && currencyDisplay !== "name")
      return this.#data.patterns[currencySign];
    return this.#data.patterns[style === "percent" ? style : "decimal"];
  }

  #grouped(whole) {
    const { useGrouping, locale } = this.#settings;
    const [first, later] = this.#pattern().grouping;
    const sparing =
      useGrouping === "min2" || (useGrouping === "auto" && GROUPS_FROM_FIVE_DIGITS.test(locale));
    const parts = [];
    let end = whole.length;
    if (useGrouping && end >= first + (sparing ? 2 : 1)) {
      for (let size = first; end > size; end -= size, size = later) {
        const digits = this.#localize(whole.slice(end - size, end));
        parts.push(part("integer", digits), part("group", this.#symbol("group")));
      }
    }
    parts.push(part("integer", this.#localize(whole.slice(0, end))));
    return parts.reverse();
  }

  #signOf({ negative, zero }) {
    const { signDisplay } = this.#settings;
    if (signDisplay === "never" || (zero && /^(exceptZero|negative)$/.test(signDisplay))) return "";
    if (negative) return "-";
    return signDisplay === "always" || signDisplay === "exceptZero" ? "+" : "";
  }

  #withAffixes(number) {
    const sign = this.#signOf(number);
    const { positive, negative } = this.#pattern();
    let template = sign ? negative : positive;
    if (sign === "+")
      template = negative.includes("-") ? negative.replace("-", "+") : `+${positive}`;
    if (number.compact) {
      const compact = number.compact
        .split(";")[0]
        .replace(/0+/, "#")
        .replace(/'(.*?)'/g, "$1");
      template = compact.includes("¤") ? sign + compact : template.replace("#", compact);
    }
    const { currency: code, currencyDisplay } = this.#settings;
    const currency = code && this.#currency[currencyDisplay];
    // A currency that is written in letters is kept apart from the digits.
    if (/[^\p{S}\p{Z}]$/u.test(currency)) template = template.replace("¤#", "¤\xa0#");
    if (/^[^\p{S}\p{Z}]/u.test(currency)) template = template.replace("#¤", "#\xa0¤");
    return template.match(/[#¤%+]|(?<!\p{L})-|\s+|[^#¤%+\s-]+(-\p{L}+)*/gu).flatMap((token) => {
      if (token === "#") return number.parts;
      if (token === "¤") return part("currency", currency);
      const symbol = { "%": "percentSign", "+": "plusSign", "-": "minusSign" }[token];
      if (symbol) return part(symbol, this.#symbol(symbol));
      return part(/\p{L}/u.test(token) ? "compact" : "literal", token);
    });
  }

  #withUnit(parts, number) {
    const inPlural = (forms) => forms[number.plural()] ?? forms.other;
    if (this.#settings.currencyDisplay === "name") {
      const name = [part("currency", inPlural(this.#currency.name))];
      return fill(inPlural(this.#data.currencyNamePatterns), parts, name);
    }
    if (!this.#unit) return parts;
    return inPlural(this.#unit)
      .split(/(\s*\{0\}\s*)/)
      .filter(Boolean)
      .flatMap((piece) => (piece.includes("{0}") ? fill(piece, parts) : part("unit", piece)));
  }
}

module.exports = { NumberFormat };
