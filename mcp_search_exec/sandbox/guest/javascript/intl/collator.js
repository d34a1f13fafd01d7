// Compares text as the Unicode Collation Algorithm does, for the alphabets of everyday use:
// by letters first, then by accents, then by case.

const { lookUp } = require("host");
const { Options, unsupported } = require("intl/options");

/** Punctuation, symbols and digits in order. Letters follow, by code point. */
const NON_LETTERS =
  "\t\n\v\f\r _-‐‒–—,、;:!¡?¿.。·'‘’‚‹›\"“”„«»()[]{}〈〉《》「」『』【】〔〕§¶@*/\\&#%‰†‡•`´¨^¯°©®←→↑↓+±÷×<=>¬|¦~−";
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
  sv: "z<å<ä<æ<ö<ø",
  fi: "z<å<ä<æ<ö<ø",
  da: "z<æ<ä<ö<ø<å",
  nb: "z<æ<ä<ö<ø<å",
  nn: "z<æ<ä<ö<ø<å",
  no: "z<æ<ä<ö<ø<å",
  pl: "a<ą c<ć e<ę l<ł n<ń o<ó s<ś z<ź<ż",
  cs: "c<č h<ch r<ř s<š z<ž",
  tr: "c<ç g<ğ h<ı o<ö s<ş u<ü",
  ro: "a<ă<â i<î s<ș t<ț",
  vi: "a<ă<â d<đ e<ê o<ô<ơ u<ư",
  uk: "г<ґ и<і<ї<й",
};
const UNTAILORED = /^(en|de|fr|it|pt|nl|id|ms|ca|ga|sw|ru|bg|el|zh|ja|ko)$/;
/** The scripts that a language puts before all others. */
const OWN_SCRIPTS = [
  [/^(ru|uk|bg)$/, /\p{Script=Cyrillic}/u],
  [/^el$/, /\p{Script=Greek}/u],
  [/^ko$/, /\p{Script=Hangul}/u],
  [/^ja$/, /[\p{Script=Latin}\p{Script=Hiragana}\p{Script=Katakana}]/u],
];
const BY_STROKE = /^zh-(Hant|TW|HK|MO)\b/;
/** Words whose first character has another reading, each with the character that it follows. */
const PINYIN_WORDS = { __proto__: null, 重庆: "虫", 沈阳: "弞", 藏文: "銺" };
const [SYMBOLS, CURRENCY, DIGITS, OWN_LETTERS, LETTERS] = [1e3, 2e6, 3e6, 4e6, 5e6];
const KATAKANA = /[\u30a1-\u30f6]/;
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
  if (KATAKANA.test(character)) return LETTERS + code - 0x60; // As hiragana.
  return LETTERS + code;
}

/** Weights as a string, so that the engine does the comparing. */
const packed = (weight) => String.fromCharCode(1 + ((weight * 10) >> 15), (weight * 10) & 0x7fff);

const joined = (weights) => [0, 1, 2].map((level) => weights.map((each) => each[level]).join(""));

class Collator {
  #settings;
  #language;
  #ownScript;
  #ranks;
  #units;
  #weights = new Map();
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
    const collation =
      language === "zh"
        ? options.choice(
            "collation",
            "pinyin stroke",
            BY_STROKE.test(options.locale) ? "stroke" : "pinyin",
          )
        : options.choice("collation", "default", "default");
    const numeric = (options.resolved.numeric = Boolean(options.get("numeric")));
    options.choice("caseFirst", "upper lower false", language === "da" ? "upper" : "false");
    this.#ranks = rankLetters(`${ROOT_CHAINS} ${TAILORINGS[language] ?? ""}`);
    this.#ownScript = OWN_SCRIPTS.find(([languages]) => languages.test(language))?.[1];
    const words = collation === "pinyin" ? Object.keys(PINYIN_WORDS) : [];
    const units = [...words, ...this.#ranks.keys(), numeric ? "\\d+" : "\\d", "[^]"];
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
    const { sensitivity, ignorePunctuation } = this.#settings;
    const ignored = ignorePunctuation
      ? /[\p{P}\s\p{Cc}\p{Cf}]/gu
      : /[^\P{Cc}\t-\r]|[\p{Cf}\ufe0f]/gu;
    const units = text.normalize("NFKD").replace(ignored, "").match(this.#units) ?? [];
    const weights = units.map(
      (unit) => this.#weights.get(unit) ?? this.#weights.getOrInsert(unit, this.#weigh(unit)),
    );
    const [letters, accents, cases] = joined(weights);
    const levels = { base: [], accent: [accents], case: [cases], variant: [accents, cases] };
    return [letters, ...levels[sensitivity]].join("\0");
  }

  /** What one letter, accent or number adds at each of the three levels. */
  #weigh(unit) {
    const { caseFirst, numeric } = this.#settings;
    if (/^(?![\u0900-\u0eff])\p{Mn}/u.test(unit)) {
      const order = ACCENTS.includes(unit) ? ACCENTS.indexOf(unit) : unit.codePointAt(0);
      return ["", packed(2 + order), ""];
    }
    if (PINYIN_WORDS[unit]) {
      const first = [packed(this.#rank(PINYIN_WORDS[unit]) + 0.5), packed(1), "a"];
      return joined([first, this.#weigh(unit[1])]);
    }
    const lower = this.#language === "tr" && unit === "I" ? "ı" : unit.toLowerCase();
    if (VARIANTS[lower] && !this.#ranks.has(lower)) {
      const pieces = unit === lower ? VARIANTS[lower] : VARIANTS[lower].toUpperCase();
      return joined(Array.from(pieces, (piece) => this.#weigh(piece)));
    }
    const digits = numeric && /^0*(\d+)$/.exec(unit)?.[1];
    const letter = digits ? packed(DIGITS + digits.length) + digits : packed(this.#rank(lower));
    const casing = (unit !== lower) === (caseFirst === "upper") ? "a" : "b";
    return [letter, packed(1), KATAKANA.test(unit) ? "c" : casing];
  }

  #rank(letter) {
    const { collation, locale } = this.#settings;
    if (/^(zh|ja|ko)$/.test(this.#language) && /\p{Script=Han}/u.test(letter)) {
      const index = this.#language === "zh" ? lookUp("han_order", collation).indexOf(letter) : -1;
      if (index < 0) throw unsupported(`Ordering the character ${letter} for ${locale}`);
      return OWN_LETTERS + index;
    }
    const rank = this.#ranks.get(letter) ?? rankOf(letter);
    return rank >= LETTERS && this.#ownScript?.test(letter) ? rank - LETTERS + OWN_LETTERS : rank;
  }
}

module.exports = { Collator };
