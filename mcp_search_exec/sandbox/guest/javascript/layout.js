// Arranges the entries of an inspected object on one line, in columns, or one to a line.

const WIDE =
  /[\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}\p{Emoji_Presentation}]/gu;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}\p{Cc}]/gu;
const MAX_COLUMNS = 15;
const SEPARATOR_WIDTH = 2;
/** A character is about this much taller than wide, and a block should look square. */
const ASPECT = 2.5;

/** The number of terminal cells that `text` takes. */
function widthOf(text) {
  if (/^[ -~]*$/.test(text)) return text.length;
  return [...text.normalize().replace(ZERO_WIDTH, "").replace(WIDE, "..")].length;
}

/** Packs many short entries into aligned rows. The last `extra` entries stay on their own. */
function inColumns(context, entries, extra, alignRight) {
  const count = entries.length - extra;
  const widths = entries.slice(0, count).map(widthOf);
  const total = widths.reduce((sum, width) => sum + width + SEPARATOR_WIDTH, 0);
  const longest = widths.reduce((most, width) => Math.max(most, width), 0);
  const cell = longest + SEPARATOR_WIDTH;
  if (cell * 3 + context.indent >= context.breakLength) return entries;
  if (total / cell <= 5 && longest > 6) return entries;

  const biasedCell = Math.max(cell - 3 - Math.sqrt(cell - total / entries.length), 1);
  const columns = Math.min(
    Math.round(Math.sqrt(ASPECT * biasedCell * count) / biasedCell),
    Math.floor((context.breakLength - context.indent) / cell),
    context.compact * 4,
    MAX_COLUMNS,
  );
  if (columns <= 1) return entries;

  const columnWidths = new Array(columns).fill(0);
  widths.forEach((width, index) => {
    columnWidths[index % columns] = Math.max(columnWidths[index % columns], width);
  });
  const rows = [];
  for (let first = 0; first < count; first += columns) {
    const cells = entries.slice(first, Math.min(first + columns, count));
    const padded = cells.map((entry, column) => {
      const padding = " ".repeat(columnWidths[column] - widths[first + column]);
      if (column === cells.length - 1) return alignRight ? padding + entry : entry;
      return alignRight ? `${padding}${entry}, ` : `${entry}, ${padding}`;
    });
    rows.push(padded.join(""));
  }
  return rows.concat(entries.slice(count));
}

function fitsOnOneLine(context, entries, used) {
  const length = entries.reduce((sum, entry) => sum + entry.length + 1, used);
  return length + entries.length <= context.breakLength;
}

function arrange(context, entries, { base, open, close, list }, level) {
  const start = base ? `${base} ${open}` : open;
  let lines = entries;
  if (context.compact && list && entries.length > 6) {
    const extra = entries.length > context.maxArrayLength ? 1 : 0;
    const numeric = entries.every((_, index) => /^(number|bigint)$/.test(typeof list[index]));
    lines = inColumns(context, entries, extra, numeric);
  }
  // Only the innermost few levels are joined up.
  if (context.compact && lines === entries && context.deepest - level < context.compact) {
    const used = context.indent + open.length + base.length + 10;
    if (fitsOnOneLine(context, lines, used) && !base.includes("\n")) {
      const joined = lines.join(", ");
      if (!joined.includes("\n")) return `${start} ${joined} ${close}`;
    }
  }
  const newline = `\n${" ".repeat(context.indent)}`;
  return `${start}${newline}  ${lines.join(`,${newline}  `)}${newline}${close}`;
}

module.exports = { arrange, widthOf };
