const { call, lookUp } = require("host");
const { ruleAt, offsetParts } = require("zones");
const { Options, unsupported, textOf } = require("intl/options");
const { readNumberingSystem } = require("intl/digits");
const { TOKEN, fieldOf, patternFor, combine } = require("intl/date-pattern");

const STYLES = "full long medium short";
const HOUR_LETTERS = { h11: "K", h12: "h", h23: "H", h24: "k" };
const OTHER_CALENDARS = { th: "buddhist", fa: "persian", ps: "persian" };

const numeric = (letter) => ({ numeric: letter, "2-digit": letter.repeat(2) });
const named = (letter) => ({
  short: letter.repeat(3),
  long: letter.repeat(4),
  narrow: letter.repeat(5),
});
/** For each option, its values and what they add to the skeleton. */
const COMPONENTS = {
  weekday: named("E"),
  era: named("G"),
  year: numeric("y"),
  month: { ...numeric("M"), ...named("M") },
  day: numeric("d"),
  hour: numeric("j"),
  minute: numeric("m"),
  second: numeric("s"),
  fractionalSecondDigits: { 1: "S", 2: "SS", 3: "SSS" },
  timeZoneName: { short: "z", long: "zzzz", shortOffset: "O", longOffset: "OOOO" },
};
const HALVES = {
  date: { fields: ["weekday", "year", "month", "day"], defaults: ["year", "month", "day"] },
  time: {
    fields: ["hour", "minute", "second", "fractionalSecondDigits"],
    defaults: ["hour", "minute", "second"],
  },
};

class DateTimeFormat {
  #settings;
  #data;
  #tokens;
  #localize;

  /** If none of the `required` halves is asked for, the `implied` ones are shown. */
  constructor(locales, given, { required = ["date", "time"], implied = ["date"] } = {}) {
    const options = new Options(locales, given);
    const settings = (this.#settings = options.resolved);
    this.#data = lookUp("date_data", options.locale);
    if (
      options.choice("calendar", "gregory", OTHER_CALENDARS[options.language] ?? "gregory") !==
      "gregory"
    ) {
      throw unsupported(`The ${settings.calendar} calendar`);
    }
    this.#localize = readNumberingSystem(options, lookUp("numbering_system", options.locale));
    const zone = options.get("timeZone");
    settings.timeZone = zone === undefined ? call.timeZone : lookUp("find_zone", String(zone));
    options.refuse("dayPeriod");

    const cycle = this.#readHourCycle(options);
    const components = Object.keys(COMPONENTS).filter((name) =>
      options.choice(name, Object.keys(COMPONENTS[name]).join(" ")),
    );
    const styles = ["dateStyle", "timeStyle"].filter((name) => options.choice(name, STYLES));
    if (styles.length && components.length) {
      throw new TypeError(`Can't set option ${components[0]} when ${styles[0]} is used`);
    }
    const misplaced = styles.find((name) => !required.includes(name.slice(0, 4)));
    if (misplaced) throw new TypeError(`Invalid option : ${misplaced}`);
    if (
      !styles.length &&
      !required.some((half) => HALVES[half].fields.some((name) => settings[name]))
    ) {
      for (const name of implied.flatMap((half) => HALVES[half].defaults))
        settings[name] = "numeric";
    }

    const pattern = styles.length ? this.#stylePattern(cycle) : this.#componentPattern(cycle);
    // V8 gives a plain space before AM and PM, where CLDR has a narrow one.
    this.#tokens = pattern.replaceAll("\u202f", " ").match(TOKEN);
    this.#tokens = this.#tokens.map((token) =>
      token.replace(/^[hHkK]+/, (run) => HOUR_LETTERS[cycle].repeat(run.length)),
    );
    if (settings.hour || settings.timeStyle)
      Object.assign(settings, { hourCycle: cycle, hour12: cycle < "h23" });
    this.format = this.format.bind(this);
  }

  #readHourCycle(options) {
    const twelve = options.get("hour12");
    if (twelve !== undefined) return twelve ? (options.language === "ja" ? "h11" : "h12") : "h23";
    return (
      options.choice("hourCycle", "h11 h12 h23 h24") ?? (this.#prefersTwelve() ? "h12" : "h23")
    );
  }

  #prefersTwelve() {
    return this.#data.timeStyles.short.match(TOKEN).some((token) => /^[hK]/.test(token));
  }

  #componentPattern(cycle) {
    const skeleton = Object.entries(COMPONENTS).map(
      ([name, tokens]) => tokens[this.#settings[name]] ?? "",
    );
    return patternFor(this.#data, skeleton.join("").replaceAll("j", cycle < "h23" ? "h" : "H"));
  }

  #stylePattern(cycle) {
    const { dateStyle, timeStyle } = this.#settings;
    let time = this.#data.timeStyles[timeStyle];
    if (time && cycle < "h23" !== this.#prefersTwelve()) {
      const rest = { full: "mmsszzzz", long: "mmssz", medium: "mmss", short: "mm" }[timeStyle];
      time = patternFor(this.#data, (cycle < "h23" ? "h" : "H") + rest);
    }
    return combine(this.#data, dateStyle, this.#data.dateStyles[dateStyle], time);
  }

  resolvedOptions() {
    return { ...this.#settings };
  }

  format(date) {
    return textOf(this.formatToParts(date));
  }

  formatRange() {
    throw unsupported("formatRange");
  }

  formatToParts(date = Date.now()) {
    const time = new Date(Number(date)).getTime();
    if (Number.isNaN(time)) throw new RangeError("Invalid time value");
    const rule = ruleAt(this.#settings.timeZone, time);
    const wall = new Date(time + rule.offset);
    const parts = [];
    for (const token of this.#tokens) {
      if (/^[a-z]/i.test(token)) {
        parts.push({ type: fieldOf(token), value: this.#fieldText(token, wall, rule) });
        continue;
      }
      const value = token.replace(/^'(.+)'$/, "$1").replaceAll("''", "'");
      if (parts.at(-1)?.type === "literal") parts.at(-1).value += value;
      else parts.push({ type: "literal", value });
    }
    return parts;
  }

  #fieldText(token, wall, rule) {
    const { months, weekdays, eras, periods } = this.#data;
    const width = { 4: "wide", 5: "narrow" }[token.length] ?? "abbreviated";
    const context = "Lc".includes(token[0]) ? "stand-alone" : "format";
    const padded = (number) => this.#localize(String(number).padStart(token.length, "0"));
    const [year, month, hour] = [wall.getUTCFullYear(), wall.getUTCMonth(), wall.getUTCHours()];
    switch (fieldOf(token)) {
      case "era":
        return eras[width][year > 0 ? 1 : 0];
      case "year":
        return padded((year > 0 ? year : 1 - year) % (token.length === 2 ? 100 : Infinity));
      case "month":
        return token.length > 2 ? months[context][width][month] : padded(month + 1);
      case "weekday":
        return weekdays[context][width][wall.getUTCDay()];
      case "day":
        return padded(wall.getUTCDate());
      case "dayPeriod":
        return periods[token[0]][hour];
      case "hour":
        return padded({ h: hour % 12 || 12, K: hour % 12, H: hour, k: hour || 24 }[token[0]]);
      case "minute":
        return padded(wall.getUTCMinutes());
      case "second":
        return padded(wall.getUTCSeconds());
      case "fractionalSecond":
        return padded(Math.floor(wall.getUTCMilliseconds() / 10 ** (3 - token.length)));
      case "timeZoneName":
        return this.#zoneText(token, rule);
      default:
        throw unsupported(`The date field ${token}`);
    }
  }

  #zoneText(token, { offset, daylight }) {
    const { locale, timeZone } = this.#settings;
    const long = token.length === 4;
    const variant = daylight ? "daylight" : "standard";
    const name =
      token[0] !== "O" && lookUp("zone_name", locale, timeZone, long ? "long" : "short", variant);
    if (name) return name;
    const [sign, hours, minutes] = offsetParts(offset);
    const short = Number(hours) + (minutes === "00" ? "" : `:${minutes}`);
    return this.#data.gmt.replace(
      "%s",
      this.#localize(sign + (long ? `${hours}:${minutes}` : short)),
    );
  }
}

module.exports = { DateTimeFormat };
