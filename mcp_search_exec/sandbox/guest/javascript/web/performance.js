const clock = globalThis.performance;
const START_UP_MS = 1;

let entries = [];
let origin;

/** Counts from first use, since the engine's own origin is when the image was built. */
function started() {
  return (origin ??= { clock: clock.now() - START_UP_MS, date: Date.now() - START_UP_MS });
}

const now = () => -started().clock + clock.now();

function record(entry) {
  entries.push(entry);
  return entry;
}

function timeOf(mark, otherwise) {
  if (typeof mark !== "string") return mark ?? otherwise;
  const found = entries.findLast(({ name, entryType }) => name === mark && entryType === "mark");
  if (!found) throw new SyntaxError(`The "${mark}" performance mark has not been set`);
  return found.startTime;
}

const clearer = (type) => (name) => {
  entries = entries.filter((entry) => entry.entryType !== type || (name && entry.name !== name));
};

const performance = {
  now,
  get timeOrigin() {
    return started().date;
  },
  mark: (name) => record({ name, entryType: "mark", startTime: now(), duration: 0 }),
  measure(name, from, to) {
    const { start, end } = typeof from === "object" ? from : { start: from, end: to };
    const startTime = timeOf(start, 0);
    const duration = timeOf(end, now()) - startTime;
    return record({ name, entryType: "measure", startTime, duration });
  },
  getEntries: () => [...entries],
  getEntriesByName: (name) => entries.filter((entry) => entry.name === name),
  getEntriesByType: (type) => entries.filter((entry) => entry.entryType === type),
  clearMarks: clearer("mark"),
  clearMeasures: clearer("measure"),
};

module.exports = { performance };
