// Plural categories, from CLDR's rules as locales.py lays them out.

const { lookUp } = require("host");

/** The category of the number written with these digits before and after its point. */
function pluralOf(locale, whole, fraction = "", type = "cardinal") {
  const trimmed = fraction.replace(/0+$/, "");
  const operands = {
    n: Number(`${whole}.${fraction}`),
    i: Number(whole),
    v: fraction.length,
    w: trimmed.length,
    f: Number(fraction),
    t: Number(trimmed),
  };
  const holds = ([kind, ...terms]) => {
    if (kind === "or") return terms.some(holds);
    if (kind === "and") return terms.every(holds);
    if (kind === "not") return !holds(terms[0]);
    const [operand, modulus, ranges] = terms;
    const value = (operands[operand] ?? 0) % (modulus ?? Infinity);
    return Number.isInteger(value) && ranges.some(([low, high]) => value >= low && value <= high);
  };
  const rules = Object.entries(lookUp("plural_rules", locale, type));
  return rules.find(([, condition]) => holds(condition))?.[0] ?? "other";
}

module.exports = { pluralOf };
