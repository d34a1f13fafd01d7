// Compares text as the Unicode Collation Algorithm does, for the alphabets of everyday use:
// by letters first, then by accents, then by case.

const { Options, unsupported } = require("intl/options");

/** Punctuation, symbols and digits in order. Letters follow, by code point. */
const NON_LETTERS =
  "\t\n\v\f\r _-‐‒–—,、;:!¡?¿.。·'‘’‚‹›\"“”„«»()[]{}§¶@*/\\&#%‰†‡•`´¨^¯°©®←→↑↓+±÷×<=>¬|¦~−";
const CURRENCIES = "¤¢$£¥₩₪₫€₹₽";
const ACCENTS =
  "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335";
/** Letters that count as others with an accent, though Unicode does not decompose them. */
const VARIANTS = {
  ß: "s\u036fs",
  æ: "a\u036fe",
  œ: "o\u036fe",
  ø: "o\u0338",
  ł: "l\u0335",
  đ: "d\u0335",
  ð: "d\u036f",
  ħ: "h\u0335",
  ς: "σ",
  ґ: "г\u036f",
};
/** Chains of letters, each sorting just after the one before. */
const ROOT_CHAINS = "i<ı е<є и<і<й";
const TAILORINGS = {
  es: "n<ñ",
  sv: "z<å<ä<ö",
  fi: "z<å<ä<ö",
  da: "z<æ<ø<å",
  nb: "z<æ<ø<å",
  nn: "z<æ<ø<å",
  no: "z<æ<ø<å",
  pl: "a<ą c<ć e<ę l<ł n<ń o<ó s<ś z<ź<ż",
  cs: "c<č h<ch r<ř s<š z<ž",
  tr: "c<ç g<ğ h<ı o<ö s<ş u<ü",
  ro: "a<ă<â i<î s<ș t<ț",
  vi: "a<ă<â d<đ e<ê o<ô<ơ u<ư",
  uk: "г<ґ и<і<ї<й",
};
const UNTAILORED = /^(en|de|fr|it|pt|nl|id|ms|ca|ga|sw|ru|bg|el|zh|ja|ko)$/;
const [SYMBOLS, CURRENCY, DIGITS, LETTERS] = [1e3, 2e6, 3e6, 4e6];
const MAX_CACHED_KEYS = 50000;

function rankLetters(chains) {
  const ranks = new Map();
  for (const chain of chains.split(" ").filter(Boolean)) {
    const [anchor, ...letters] = chain.split("<");
    letters.forEach((letter, index) => {
      ranks.set(letter.normalize("NFD"), LETTERS + anchor.codePointAt(0) + (index + 1) / 10);
    });
  }
  return ranks;
}

function rankOf(character) {
  if (NON_LETTERS.includes(character)) return 1 + NON_LETTERS.indexOf(character);
  if (CURRENCIES.includes(character)) return CURRENCY + CURRENCIES.indexOf(character);
  const code = character.codePointAt(0);
  if (/\d/.test(character)) return DIGITS + code;
  if (!/\p{L}/u.test(character)) return SYMBOLS + code;
  if (code >= 0x30a1 && code <= 0x30f6) return LETTERS + code - 0x60; // Katakana, as hiragana.
  return LETTERS + code;
}

/** Weights as a string, so that the engine does the comparing. */
const packed = (weight) => String.fromCharCode(1 + ((weight * 10) >> 15), (weight * 10) & 0x7fff);

class Collator {
  #settings;
  #language;
  #ranks;
  #units;
  #keys = new Map();

  constructor(locales, given) {
    const options = new Options(locales, given);
    const language = (this.#language = options.language);
    this.#settings = options.resolved;
    if (!TAILORINGS[language] && !UNTAILORED.test(language)) {
      throw unsupported(`Alphabetical order for ${options.locale}`);
    }
    options.choice("usage", "sort search", "sort");
    options.choice("sensitivity", "base accent case variant", "variant");
    options.resolved.ignorePunctuation = Boolean(options.get("ignorePunctuation"));
    options.choice("collation", "default", "default");
    const numeric = (options.resolved.numeric = Boolean(options.get("numeric")));
    options.choice("caseFirst", "upper lower false", language === "da" ? "upper" : "false");
    this.#ranks = rankLetters(`${ROOT_CHAINS} ${TAILORINGS[language] ?? ""}`);
    const units = [...this.#ranks.keys(), numeric ? "\\d+" : "\\d", "[^]"];
    this.#units = new RegExp(units.join("|"), "giu");
    this.compare = this.compare.bind(this);
  }

  resolvedOptions() {
    return { ...this.#settings };
  }

  compare(first, second) {
    const [a, b] = [this.#keyOf(String(first)), this.#keyOf(String(second))];
    return a < b ? -1 : a > b ? 1 : 0;
  }

  #keyOf(text) {
    if (this.#keys.size > MAX_CACHED_KEYS) this.#keys.clear();
    return this.#keys.get(text) ?? this.#keys.getOrInsert(text, this.#makeKey(text));
  }

  #makeKey(text) {
    const { sensitivity, ignorePunctuation, caseFirst, numeric, locale } = this.#settings;
    if (/^(zh|ja|ko)$/.test(this.#language) && /\p{Script=Han}/u.test(text)) {
      throw unsupported(`Ordering Chinese characters for ${locale}`);
    }
    let [letters, accents, cases] = ["", "", ""];
    const add = (unit) => {
      const lower = this.#language === "tr" && unit === "I" ? "ı" : unit.toLowerCase();
      if (/^\p{Mn}/u.test(unit) && !/[\u0900-\u0eff]/.test(unit)) {
        accents += packed(
          2 + (ACCENTS.includes(unit) ? ACCENTS.indexOf(unit) : unit.codePointAt(0)),
        );
      } else if (VARIANTS[lower] && !this.#ranks.has(lower)) {
        for (const piece of VARIANTS[lower]) add(unit === lower ? piece : piece.toUpperCase());
      } else {
        if (numeric && /^\d/.test(unit)) {
          const digits = unit.replace(/^0+/, "");
          letters += packed(DIGITS + digits.length) + digits;
        } else letters += packed(this.#ranks.get(lower) ?? rankOf(lower));
        accents += packed(1);
        cases += (unit !== lower) === (caseFirst === "upper") ? "a" : "b";
        if (/[\u30a1-\u30f6]/.test(unit)) cases += "z";
      }
    };
    const ignored = ignorePunctuation
      ? /[\p{P}\s\p{Cc}\p{Cf}]/gu
      : /[^\P{Cc}\t-\r]|[\p{Cf}\ufe0f]/gu;
    for (const unit of text.normalize("NFKD").replace(ignored, "").match(this.#units) ?? [])
      add(unit);
    const levels = { base: [], accent: [accents], case: [cases], variant: [accents, cases] };
    return [letters, ...levels[sensitivity]].join("\0");
  }
}

module.exports = { Collator };
