// A card for each file that the assistant shows, with its download button.

import { describeSize, element, heading, icon, say } from "./elements.js";
import { abilities, askServer, request } from "./host.js";
import { previewOf } from "./previews.js";

// The whole file passes through this page and the client, as text.
const MAX_DOWNLOAD_BYTES = 32 << 20;
// Several, so that a slow one holds up no other; not all, so that the server's workers stay free.
const PREVIEWS_AT_ONCE = 3;

function isLink(address) {
  return /^https?:\/\//.test(address);
}

async function readWhole(address, file) {
  let blob = "";
  for (let offset = 0; offset !== null; ) {
    const piece = await askServer("read", { file: address, offset, version: file.version });
    blob += piece.data;
    offset = piece.next;
  }
  return blob;
}

/** Gives what to tell the user. */
async function download(address, file) {
  const elsewhere = isLink(address) ? `Open it at ${address}` : `It is saved at ${address}`;
  let answer;
  if (abilities.downloadFile && file.size <= MAX_DOWNLOAD_BYTES) {
    const uri = `file:///${file.name.replace(/[%#?]/g, encodeURIComponent)}`;
    const resource = { uri, mimeType: file.type, blob: await readWhole(address, file) };
    answer = await request("ui/download-file", { contents: [{ type: "resource", resource }] });
  } else if (abilities.openLinks && isLink(address)) {
    answer = await request("ui/open-link", { url: address });
  } else {
    return `This file cannot be downloaded from here. ${elsewhere}`;
  }
  return answer.isError ? `The download was not started. ${elsewhere}` : "";
}

function downloadButton(address, file, notice) {
  const label = element("span", {}, "Download");
  const button = element("button", { ariaLabel: `Download ${file.name}` }, icon("download"), label);
  button.onclick = async () => {
    if (button.ariaDisabled) return;
    button.ariaDisabled = true;
    try {
      say(notice, await download(address, file));
    } catch (error) {
      say(notice, `The download failed. ${error.message}`, "failed");
    }
    button.ariaDisabled = null;
  };
  return button;
}

function nameIn(address) {
  const name = address.split(/[/\\]/).pop();
  try {
    return isLink(address) ? decodeURIComponent(name) : name;
  } catch {
    return name;
  }
}

/** With only a name. Gives the card and its line of detail. */
function plainCard(address, text, tone) {
  const detail = element("p", { className: "detail" });
  say(detail, text, tone);
  const top = heading(nameIn(address), "other", detail, "");
  return [element("section", { className: "card" }, top), detail];
}

class Card {
  #address;
  #detail;
  #file;

  /** It gets its download button at once, whenever its preview comes. */
  constructor(address) {
    this.#address = address;
    [this.element, this.#detail] = plainCard(address, "Loading…");
    this.#file = askServer("describe", { file: address });
    this.#file.then(
      (file) => this.#offerDownload(file),
      (error) => say(this.#detail, error.message, "failed"),
    );
  }

  #offerDownload(file) {
    const notice = element("p", { className: "notice", role: "status" });
    const button = downloadButton(this.#address, file, notice);
    this.name = file.name;
    say(this.#detail, `${describeSize(file.size)} · Loading a preview…`);
    this.element.replaceChildren(heading(file.name, "other", this.#detail, button), notice);
  }

  async loadPreview() {
    try {
      const file = await this.#file;
      const ask = (page) =>
        askServer("preview", { file: this.#address, version: file.version, page });
      const loadPage = async (page) => {
        const { picture, note } = await ask(page);
        if (!picture) throw new Error(note);
        return picture;
      };
      const preview = await ask(1);
      const [kind, parts] = previewOf({ ...file, ...preview }, loadPage);
      say(this.#detail, [describeSize(file.size), preview.note].filter(Boolean).join(" · "));
      this.element.querySelector(".badge").dataset.kind = kind;
      this.element.append(element("div", { className: "preview" }, ...parts));
    } catch (error) {
      say(this.#detail, error.message, "failed");
    }
  }
}

export class Cards {
  #list;
  #cards = [];

  constructor(list) {
    this.#list = list;
  }

  show(addresses, missing) {
    this.#cards = addresses.map((address) => new Card(address));
    const absent = missing.map((name) => plainCard(name, "This file was not found.", "failed")[0]);
    this.#list.replaceChildren(...this.#cards.map((card) => card.element), ...absent);
    const waiting = [...this.#cards];
    const loadInTurn = async () => {
      while (waiting.length) await waiting.shift().loadPreview();
    };
    for (let count = 0; count < PREVIEWS_AT_ONCE; count += 1) loadInTurn();
  }

  /** Shows the upload that has taken a file's place, since that is what code now sees. */
  replace(name, address) {
    const namesakes = this.#cards.filter((card) => card.name === name);
    if (namesakes.length !== 1) return;
    const card = new Card(address);
    namesakes[0].element.replaceWith(card.element);
    this.#cards[this.#cards.indexOf(namesakes[0])] = card;
    card.loadPreview();
  }
}
