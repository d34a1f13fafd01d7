// Shows what is in a file: a picture, a document's pages, the first rows of tables, or text.

import { counted, element, icon } from "./elements.js";

const NUMBER = /^[-+−(]?\p{Sc}?\s?\d[\d,.\s]*(e[-+]?\d+)?\s?[%)\p{Sc}]?$/iu;

function footer(...children) {
  return element("div", { className: "footer" }, ...children);
}

/** It takes the focus, so that the arrow keys can scroll it. */
function scroller(label, ...children) {
  const properties = { className: "scroller", tabIndex: 0, role: "region", ariaLabel: label };
  return element("div", properties, ...children);
}

/** A picture, and a button that makes it large enough to read and lets the arrow keys move it. */
function stageFor(picture, name) {
  const stage = element("div", { className: "stage", role: "region", ariaLabel: name }, picture);
  const enlarge = element("button", { ariaPressed: "false" }, "Enlarge");
  enlarge.onclick = () => {
    const isEnlarged = stage.classList.toggle("enlarged");
    enlarge.ariaPressed = isEnlarged;
    stage.tabIndex = isEnlarged ? 0 : -1;
    if (isEnlarged) stage.focus();
  };
  return [stage, enlarge];
}

function pictureView(file) {
  const picture = element("img", { src: file.picture, alt: file.name });
  const [stage, enlarge] = stageFor(picture, `Picture ${file.name}`);
  return [stage, footer(element("span", {}), enlarge)];
}

function pagesView(file, loadPage) {
  const picture = element("img", {});
  const [stage, enlarge] = stageFor(picture, `Pages of ${file.name}`);
  const position = element("span", { role: "status" });
  const back = element("button", { ariaLabel: "Previous page" }, icon("previous"));
  const forward = element("button", { ariaLabel: "Next page" }, icon("next"));
  let wanted = 1;

  function show(source) {
    Object.assign(picture, { src: source, alt: `Page ${wanted} of ${file.name}` });
    position.textContent = `Page ${wanted} of ${file.pages}`;
    // Not `disabled`, which would drop the keyboard's focus.
    back.ariaDisabled = wanted === 1;
    forward.ariaDisabled = wanted === file.pages;
  }

  async function turnTo(page) {
    if (page < 1 || page > file.pages) return;
    wanted = page;
    try {
      const loaded = await loadPage(page);
      if (page === wanted) show(loaded);
    } catch (error) {
      position.textContent = `Page ${page} cannot be shown. ${error.message}`;
    }
  }

  back.onclick = () => turnTo(wanted - 1);
  forward.onclick = () => turnTo(wanted + 1);
  show(file.picture);
  return [stage, footer(...(file.pages > 1 ? [back, position, forward] : [position]), enlarge)];
}

/** 1, or 0 if the table starts with numbers. */
function headerRows([first = []]) {
  return first.length && first.every((cell) => NUMBER.test(cell)) ? 0 : 1;
}

function tableOf({ rows }) {
  const [header, body] = [rows.slice(0, headerRows(rows)), rows.slice(headerRows(rows))];
  const isNumeric = rows[0]?.map((_, at) => body.every((row) => !row[at] || NUMBER.test(row[at])));
  const line = (tag, cells) => {
    const properties = (at) => ({ className: isNumeric[at] ? "number" : "", dir: "auto" });
    return element("tr", {}, ...cells.map((text, at) => element(tag, properties(at), text)));
  };
  const lines = body.map((cells) => line("td", cells));
  const head = element("thead", {}, ...header.map((cells) => line("th", cells)));
  return element("table", {}, head, element("tbody", {}, ...lines));
}

function describeExtent({ rows, row_count: rowCount, column_count: columnCount }) {
  const shown = Math.max(rows.length - headerRows(rows), 0);
  const total = rowCount - headerRows(rows);
  const width = rows[0]?.length ?? 0;
  let extent = `First ${counted(shown, "row")}`;
  if (rowCount === rows.length) extent = counted(shown, "row");
  else if (rowCount !== null) extent = `First ${shown} of ${counted(total, "row")}`;
  return width < columnCount ? `${extent}, ${width} of ${columnCount} columns` : extent;
}

function tablesView(file) {
  const area = scroller(`First rows of ${file.name}`);
  const extent = element("span", { role: "status" });
  const tabs = file.tables.map((table, at) =>
    element("button", { onclick: () => choose(at) }, table.name || `Table ${at + 1}`),
  );

  function choose(chosen) {
    area.replaceChildren(tableOf(file.tables[chosen]));
    extent.textContent = describeExtent(file.tables[chosen]);
    for (const [at, tab] of tabs.entries()) tab.ariaPressed = at === chosen;
  }

  choose(0);
  return [area, footer(...(tabs.length > 1 ? tabs : []), extent)];
}

function textView(file) {
  return [scroller(`Text of ${file.name}`, element("pre", { dir: "auto" }, file.text))];
}

/** The kind of preview that the server sent, and its elements. */
export function previewOf(file, loadPage) {
  if (file.pages) return ["pages", pagesView(file, loadPage)];
  if (file.picture) return ["picture", pictureView(file)];
  if (file.tables.length) return ["table", tablesView(file)];
  return ["other", file.text ? textView(file) : []];
}
