// Builds the page's elements. A string only ever becomes a text node, never markup.

const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  download: "M10 3v10M6 9l4 4 4-4M3 13v3a1 1 0 0 0 1 1h12a1 1 0 0 0 1-1v-3",
  previous: "M12 5l-5 5 5 5",
  next: "M8 5l5 5-5 5",
};

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function icon(name) {
  const drawing = document.createElementNS(SVG, "svg");
  drawing.setAttribute("viewBox", "0 0 20 20");
  drawing.ariaHidden = "true";
  drawing.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", ICONS[name]);
  return drawing;
}

/** A file's badge and name over a line of detail, with a control beside them. */
export function heading(name, kind, detail, control) {
  const extension = /\.(\w{1,4})$/.exec(name)?.[1] ?? "file";
  const badge = element(
    "span",
    { className: "badge", ariaHidden: "true" },
    extension.toUpperCase(),
  );
  badge.dataset.kind = kind;
  const title = element("h2", {}, name);
  return element(
    "div",
    { className: "heading" },
    badge,
    element("div", {}, title, detail),
    control,
  );
}

export function say(place, text, tone) {
  place.textContent = text;
  for (const each of ["failed", "done"]) place.classList.toggle(each, each === tone);
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function describeSize(bytes) {
  if (bytes < 1024) return counted(bytes, "byte");
  const [size, unit] = bytes < 1 << 20 ? [bytes / 1024, "KB"] : [bytes / (1 << 20), "MB"];
  return `${size.toFixed(size < 10 ? 1 : 0)} ${unit}`;
}
