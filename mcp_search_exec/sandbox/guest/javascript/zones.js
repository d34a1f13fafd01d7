// Offsets from UTC in IANA time zones. QuickJS knows none, so the host lists them year by year.

const { lookUp } = require("host");

const DAY_MS = 86400000;
const YEAR_MS = 365.2425 * DAY_MS;

let recent = {};

/** The zone's rule at `time`: `{ offset, daylight }`, with the offset in milliseconds. */
function ruleAt(zone, time) {
  if (zone === "UTC") return { offset: 0, daylight: false };
  const span = Math.floor(time / YEAR_MS);
  if (recent.zone !== zone || recent.span !== span) {
    const [start, end] = [span, span + 1].map((edge) => (edge * YEAR_MS) / 1000);
    recent = { zone, span, rules: lookUp("zone_rules", zone, start, end) };
  }
  return recent.rules.findLast((rule) => rule.start <= time);
}

/** The time at which clocks in `zone` show `wall`. A skipped or repeated hour uses the older rule. */
function fromWallClock(zone, wall) {
  if (zone === "UTC" || !Number.isFinite(wall)) return wall;
  const before = ruleAt(zone, wall - DAY_MS).offset;
  const after = ruleAt(zone, wall + DAY_MS).offset;
  const holds = (offset) => ruleAt(zone, wall - offset).offset === offset;
  return wall - (before === after || holds(before) || !holds(after) ? before : after);
}

/** An offset's sign, hours and minutes, as text. */
function offsetParts(offset) {
  const minutes = Math.trunc(Math.abs(offset) / 60000);
  const twoDigits = (number) => String(number).padStart(2, "0");
  return [offset < 0 ? "-" : "+", twoDigits(Math.trunc(minutes / 60)), twoDigits(minutes % 60)];
}

module.exports = { ruleAt, fromWallClock, offsetParts };
