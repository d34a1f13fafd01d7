// Splits text into what a reader sees as characters. Words and sentences would need dictionaries.

const { Options } = require("intl/options");

const EXTEND = "[\\p{M}\\p{Emoji_Modifier}\\u200c\\u{e0020}-\\u{e007f}]";
const EMOJI = `\\p{Extended_Pictographic}(?:${EXTEND}*\\u200d\\p{Extended_Pictographic})*`;
const JAMO = "[\\u1100-\\u115f]+[\\u1160-\\u11a7]*[\\u11a8-\\u11ff]*";
const CONJUNCT = "[\\u0915-\\u0939](?:\\u093c?\\u094d[\\u0915-\\u0939])+";
const GRAPHEME = new RegExp(
  `\\r\\n|\\p{Cc}|(?:\\p{Regional_Indicator}{2}|${EMOJI}|${JAMO}|${CONJUNCT}|[^])(?:${EXTEND}|\\u200d)*`,
  "gu",
);

class Segmenter {
  constructor(locales, given) {
    new Options(locales, given).choice("granularity", "grapheme");
  }

  segment(text) {
    const input = String(text);
    const segments = Array.from(input.matchAll(GRAPHEME), ({ 0: segment, index }) => {
      return { segment, index, input };
    });
    return {
      [Symbol.iterator]: () => segments.values(),
      containing: (at) =>
        segments.find(({ segment, index }) => at >= index && at < index + segment.length),
    };
  }
}

module.exports = { Segmenter };
