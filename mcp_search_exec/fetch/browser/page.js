// Runs in each document, in a world of its own that the page's scripts cannot reach.

// A mailto: or zoommtg: address would start one of the user's programs.
navigation.addEventListener("navigate", (event) => {
  if (!/^https?:/.test(event.destination.url)) event.preventDefault();
});

// Other hidden text stays, since it may be in a closed tab or accordion.
const isSpentPlaceholder = (element) =>
  !element.firstElementChild &&
  /^\W*(loading|please wait)\b.{0,40}$/is.test(element.textContent) &&
  !element.checkVisibility();

const MIN_FONT_PIXELS = 3;
const OFF_SCREEN_PIXELS = -999;
const LABEL_CHARS = 30; // Shorter text out of sight is mostly a label for screen readers.

// Only the browser knows what the sheets that a page links to make of an element.
const isHidden = (element, style) => {
  if (style.display === "none") return true;
  const texts = [...element.childNodes].filter((child) => child.nodeType === Node.TEXT_NODE);
  const chars = texts.reduce((sum, text) => sum + text.data.trim().length, 0);
  if (style.visibility !== "visible") return chars > 0;
  if (chars < LABEL_CHARS || !element.checkVisibility()) return false;
  const box = element.getBoundingClientRect();
  return (
    Number.parseFloat(style.fontSize) < MIN_FONT_PIXELS ||
    (style.position !== "static" && Number.parseFloat(style.left) <= OFF_SCREEN_PIXELS) ||
    Number.parseFloat(style.textIndent) <= OFF_SCREEN_PIXELS ||
    (style.overflow === "hidden" && Math.min(box.width, box.height) <= 1) ||
    (/^rgba\(.*, 0\)$/.test(style.color) && !style.backgroundClip.includes("text"))
  );
};

// What a script puts in a field is not in its markup.
const copyValue = (field, copy) => {
  if (field.localName === "textarea") copy.textContent = field.value;
  else if (field.localName === "option") copy.toggleAttribute("selected", field.selected);
  else if (field.type === "checkbox") copy.toggleAttribute("checked", field.checked);
  else if (field.type !== "password") copy.setAttribute("value", field.value);
};

// The document as a reader sees it: with shadow trees and written frames in place, with a mark on
// what is hidden, and without <noscript>.
globalThis.serialize = (maxChars) => {
  const inert = document.implementation.createHTMLDocument();
  const root = inert.createElement("div");
  const pending = [[document.documentElement, root]];
  while (pending.length) {
    let [node, parent] = pending.pop();
    const name = node.localName;
    const style = name && !/^(head|title|script|style)$/.test(name) && getComputedStyle(node);
    if (name === "noscript" || (style && isSpentPlaceholder(node))) continue;
    const framed = name === "iframe" && node.contentDocument?.body;
    const isWritten = framed && /\S/.test(framed.textContent);
    const isSlot = name === "slot" && node.getRootNode() !== document;
    if (!isSlot) {
      const copy = isWritten ? inert.createElement("div") : inert.importNode(node, false);
      if (style && isHidden(node, style)) copy.setAttribute("data-mcp-hidden", "");
      if (/^(input|option|textarea)$/.test(name)) copyValue(node, copy);
      parent = parent.appendChild(copy);
      if (name === "textarea") continue;
    }
    const children = isSlot
      ? node.assignedNodes({ flatten: true })
      : (isWritten ? framed : (node.shadowRoot ?? node)).childNodes;
    for (let at = children.length; at--; ) pending.push([children[at], parent]);
  }
  const html = `<!doctype html>${root.innerHTML}`;
  return html.length > maxChars ? null : html;
};

const MIN_SCROLL_PIXELS = 500;
const MAX_CHANGED_TEXTS = 10;
const MAX_CHANGED_SHARE = 0.3;
const textsAtTop = new Map();

const readTexts = (box) => {
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  const texts = new Set();
  while (walker.nextNode()) if (/\S/.test(walker.currentNode.data)) texts.add(walker.currentNode.data);
  return texts;
};

// A page learns what is in view only when a frame is drawn.
const scrollEach = async (boxes, top) => {
  for (const box of boxes) box.scrollTo({ top: top ?? box.scrollHeight, behavior: "instant" });
  await new Promise(requestAnimationFrame);
};

// Says whether there was anywhere to go.
globalThis.scrollToEnds = async () => {
  const boxes = [...document.querySelectorAll("*")].filter(
    (box) =>
      box.scrollHeight - box.scrollTop - box.clientHeight > MIN_SCROLL_PIXELS &&
      (box === document.scrollingElement || /auto|scroll/.test(getComputedStyle(box).overflowY)),
  );
  if (!boxes.length) return false;
  for (const box of boxes) if (!textsAtTop.has(box)) textsAtTop.set(box, readTexts(box));
  await scrollEach(boxes);
  return true;
};

// Says whether text had gone, as from a long list that holds only the rows in view.
globalThis.scrollBack = async () => {
  const hasLostText = [...textsAtTop].some(([box, before]) => {
    const now = readTexts(box);
    const gone = [...before].filter((text) => !now.has(text)).length;
    // A clock or a ticker changes a few texts too, but not a large share of them.
    return gone > MAX_CHANGED_TEXTS || gone > before.size * MAX_CHANGED_SHARE;
  });
  await scrollEach(textsAtTop.keys(), 0);
  return hasLostText;
};
