// Exact decimal rounding. A decimal is `{ negative, digits, point }`: 0.digits × 10 ** point.

/** Like ICU, starts from the shortest digits that identify a number: 1.005 is exactly that. */
function toDecimal(value) {
  const text = Object.is(value, -0) ? "-0" : String(value);
  const [, sign, whole, fraction = "", exponent = 0] = /^([+-]?)(\d*)\.?(\d*)(?:e(.+))?$/i.exec(
    text,
  );
  return normalized(sign === "-", whole + fraction, whole.length + Number(exponent));
}

function normalized(negative, digits, point) {
  const first = digits.search(/[1-9]/);
  if (first < 0) return { negative, digits: "", point: 1 };
  return { negative, digits: digits.slice(first).replace(/0+$/, ""), point: point - first };
}

const scaled = (decimal, places) =>
  decimal.digits ? { ...decimal, point: decimal.point + places } : decimal;

/** For each direction, whether it rounds away from zero. */
const DIRECTIONS = {
  ceil: (negative) => !negative,
  floor: (negative) => negative,
  expand: () => true,
  trunc: () => false,
  even: (_, lastDigit) => lastDigit % 2 === 1,
};

/** Keeps the first `count` digits. */
function rounded(decimal, count, mode) {
  const { negative, digits, point } = decimal;
  if (digits.length <= count || !digits) return decimal;
  const kept = count > 0 ? digits.slice(0, count) : "";
  const dropped = count < 0 ? "0" : digits.slice(count);
  const decided = mode.startsWith("half") && dropped !== "5";
  const direction = DIRECTIONS[mode.replace("half", "").toLowerCase()];
  const away = decided ? dropped > "5" : direction(negative, Number(kept.at(-1) ?? 0));
  const result = away ? String(BigInt(kept) + 1n) : kept;
  return normalized(negative, result, point - count + result.length);
}

/** The digits before and after the point. */
function split({ digits, point }) {
  if (point <= 0) return ["0", "0".repeat(-point) + digits];
  return [digits.slice(0, point).padEnd(point, "0"), digits.slice(point)];
}

module.exports = { toDecimal, scaled, rounded, split };
