// Chooses the CLDR date pattern that best fits the fields asked for, as ICU does.
// A skeleton lists the fields, such as "yMMMd"; a pattern lays them out, such as "MMM d, y".

const { unsupported } = require("intl/options");

const TOKEN = /'(?:[^']|'')*'|([a-zA-Z])\1*|[^a-zA-Z']+/g;
const FIELD_LETTERS = {
  era: "G",
  year: "yY",
  month: "ML",
  weekday: "Ece",
  day: "d",
  dayPeriod: "aB",
  hour: "hHkK",
  minute: "m",
  second: "s",
  fractionalSecond: "S",
  timeZoneName: "zvO",
};
const DATE_FIELDS = ["era", "year", "month", "weekday", "day"];

function fieldOf(token) {
  return Object.keys(FIELD_LETTERS).find((field) => FIELD_LETTERS[field].includes(token[0]));
}

/** A skeleton's or pattern's tokens, by field. Fields that we never ask for come under "undefined". */
function fieldsOf(text) {
  const tokens = text.match(TOKEN).filter((token) => /^[a-z]/i.test(token) && token !== "a");
  return Object.fromEntries(tokens.map((token) => [fieldOf(token), token]));
}

const isText = (token) =>
  "GEcezvOaB".includes(token[0]) || ("ML".includes(token[0]) && token.length > 2);
const lengthOf = (token) => ("GEc".includes(token[0]) ? Math.max(token.length, 3) : token.length);
/** Text widths in order of size: narrow (five letters) is the smallest. */
const sizeOf = (token) => (isText(token) && token.length === 5 ? 1 : lengthOf(token));

function distance(wanted, offered) {
  const fields = Object.keys(wanted);
  if (fields.length !== Object.keys(offered).length) return Infinity;
  return fields.reduce((sum, field) => {
    const [a, b] = [wanted[field], offered[field]];
    if (!b || (field === "hour" && a[0] !== b[0])) return Infinity;
    if (field === "timeZoneName" && a[0] !== b[0]) sum += 16;
    return sum + (isText(a) === isText(b) ? Math.abs(sizeOf(a) - sizeOf(b)) : 256);
  }, 0);
}

function adjusted({ pattern, fields, stated }, wanted) {
  return pattern.replace(TOKEN, (token) => {
    const field = /^[a-z]/i.test(token) && fieldOf(token);
    const asked = wanted[field];
    if (!asked || field === "minute" || field === "second") return token;
    if (field === "timeZoneName") return asked;
    const offered = fields[field];
    const keep =
      stated && (offered.length === lengthOf(asked) || isText(offered) !== isText(token));
    return keep ? token : token[0].repeat(lengthOf(asked));
  });
}

const candidateLists = new WeakMap();

function candidatesOf(data) {
  return candidateLists.getOrInsertComputed(data, () => [
    ...Object.entries(data.skeletons).map(([skeleton, pattern]) => {
      return { pattern, fields: fieldsOf(skeleton), stated: true };
    }),
    ...[...Object.values(data.dateStyles), ...Object.values(data.timeStyles)].map((pattern) => {
      return { pattern, fields: fieldsOf(pattern), stated: false };
    }),
  ]);
}

function bestFit(data, wanted) {
  let [best, least] = [undefined, Infinity];
  for (const candidate of candidatesOf(data)) {
    const gap = distance(wanted, candidate.fields);
    if (gap < least) [best, least] = [candidate, gap];
  }
  if (best) return adjusted(best, wanted);
  const tokens = Object.values(wanted);
  if (tokens.length === 1) return wanted.minute?.[0] ?? wanted.second?.[0] ?? tokens[0];
  const { timeZoneName, ...others } = wanted;
  if (timeZoneName) return `${bestFit(data, others)} ${timeZoneName}`;
  throw unsupported(`A date format of only ${Object.keys(wanted).join(", ")}`);
}

function combine(data, style, datePattern, timePattern) {
  if (!datePattern || !timePattern) return datePattern || timePattern;
  return data.joiners[style].replace("{1}", datePattern).replace("{0}", timePattern);
}

function patternFor(data, skeleton) {
  const { fractionalSecond, ...wanted } = fieldsOf(skeleton);
  const halves = [true, false].map((isDate) => {
    const half = Object.entries(wanted).filter(([field]) => DATE_FIELDS.includes(field) === isDate);
    return half.length ? Object.fromEntries(half) : undefined;
  });
  const whole = candidatesOf(data).some(({ fields }) => distance(wanted, fields) < Infinity);
  let style = { 3: "medium", 4: "long" }[wanted.month?.length] ?? "short";
  if (style === "long" && wanted.weekday) style = "full";
  const pattern = whole
    ? bestFit(data, wanted)
    : combine(data, style, ...halves.map((half) => half && bestFit(data, half)));
  if (!fractionalSecond) return pattern;
  if (!wanted.second) throw unsupported("fractionalSecondDigits without second");
  return pattern.replace(TOKEN, (token) =>
    token[0] === "s" ? token + data.decimal + fractionalSecond : token,
  );
}

module.exports = { TOKEN, fieldOf, patternFor, combine };
