// The digit options that NumberFormat and PluralRules share, and numbering systems.

const { unsupported } = require("intl/options");
const { rounded, split } = require("intl/decimal");

const ROUNDING_MODES = "ceil floor expand trunc halfCeil halfFloor halfExpand halfTrunc halfEven";
const DIGITS = {
  latn: "0123456789",
  arab: "٠١٢٣٤٥٦٧٨٩",
  arabext: "۰۱۲۳۴۵۶۷۸۹",
  deva: "०१२३४५६७८९",
  beng: "০১২৩৪৫৬৭৮৯",
  thai: "๐๑๒๓๔๕๖๗๘๙",
  mymr: "၀၁၂၃၄၅၆၇၈၉",
  hanidec: "〇一二三四五六七八九",
};

/** Gives `{ round, write }`: one rounds a decimal, the other pads its two runs of digits. */
function readDigitOptions(options, [defaultLeast, defaultMost], compact = false) {
  const leastWhole = options.integer("minimumIntegerDigits", 1, 21) ?? 1;
  let least = options.integer("minimumFractionDigits", 0, 100);
  let most = options.integer("maximumFractionDigits", 0, 100);
  const leastSignificant = options.integer("minimumSignificantDigits", 1, 21);
  const mostSignificant = options.integer("maximumSignificantDigits", leastSignificant ?? 1, 21);
  const significant = Boolean(leastSignificant ?? mostSignificant);
  const brief = compact && !significant && (least ?? most) === undefined;
  least ??= Math.min(defaultLeast, most ?? Infinity);
  most ??= Math.max(defaultMost, least);
  if (least > most) throw new RangeError("maximumFractionDigits value is out of range.");
  options.resolved.minimumIntegerDigits = leastWhole;
  if (!significant) {
    Object.assign(options.resolved, { minimumFractionDigits: least, maximumFractionDigits: most });
  }
  options.choice("roundingIncrement", "1");
  options.choice("roundingPriority", "auto");
  const mode = options.choice("roundingMode", ROUNDING_MODES, "halfExpand");
  const zeros = options.choice("trailingZeroDisplay", "auto stripIfInteger", "auto");

  return {
    round(decimal) {
      if (significant) return rounded(decimal, mostSignificant ?? 21, mode);
      return rounded(decimal, brief ? Math.max(decimal.point, 2) : decimal.point + most, mode);
    },
    write(decimal) {
      const [whole, fraction] = split(decimal);
      const wanted = significant ? (leastSignificant ?? 1) - decimal.point : least;
      const bare = zeros === "stripIfInteger" && !fraction;
      return [whole.padStart(leastWhole, "0"), bare ? "" : fraction.padEnd(wanted, "0")];
    },
  };
}

/** Gives a function that rewrites ASCII digits in the chosen numbering system. */
function readNumberingSystem(options, fallback) {
  const system = options.choice("numberingSystem", Object.keys(DIGITS).join(" "), fallback);
  if (system === "latn") return (text) => text;
  if (!DIGITS[system]) throw unsupported(`The numbering system ${system}`);
  return (text) => text.replace(/\d/g, (digit) => DIGITS[system][digit]);
}

module.exports = { readDigitOptions, readNumberingSystem };
