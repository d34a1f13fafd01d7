// Sends the user's files into the session, and tells the assistant of them.

import { describeSize, element, heading, say } from "./elements.js";
import { abilities, askServer, request } from "./host.js";

// As base64, this fits the 4 MB that the server takes in one request.
const PIECE_BYTES = 2 << 20;

function asBase64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("It cannot be read. If it is a folder, zip it first."));
    reader.readAsDataURL(blob);
  });
}

export class Uploads {
  /** Where files go. The server chooses one if the assistant named none. */
  session;
  #list;
  #onReplaced;
  #news = [];
  #queue = Promise.resolve();

  constructor(list, onReplaced) {
    this.#list = list;
    this.#onReplaced = onReplaced;
  }

  /** A client draws the panel afresh whenever its chat is opened. */
  async listEarlier({ onlyOfSession }) {
    const asking = askServer("uploads", { session: this.session });
    const { uploads } = await asking.catch(() => ({ uploads: [] }));
    for (const { name, size, age, in_session: inSession } of uploads) {
      if (onlyOfSession && !inSession) continue;
      const detail = element("p", { className: "detail" }, `${describeSize(size)} · Added ${age}`);
      this.#list.prepend(element("li", { className: "card" }, heading(name, "other", detail, "")));
    }
  }

  add(files) {
    for (const file of files) {
      const detail = element("p", { className: "detail" }, describeSize(file.size));
      const progress = element("progress", { value: 0, ariaLabel: `Sending ${file.name}` });
      const top = heading(file.name, "other", detail, progress);
      this.#list.append(element("li", { className: "card" }, top));
      this.#queue = this.#queue
        .then(() => this.#send(file, progress))
        .then(
          async (outcome) => say(detail, ...(await this.#tell(outcome))),
          (error) => say(detail, `Not added. ${error.message}`, "failed"),
        )
        .finally(() => progress.remove());
    }
  }

  /** Gives what became of the file. */
  async #send(file, progress) {
    const { name, size } = file;
    let answer = {};
    for (let offset = 0; !answer.news; offset += PIECE_BYTES) {
      const data = await asBase64(file.slice(offset, offset + PIECE_BYTES));
      const piece = { name, size, offset, data, ticket: answer.ticket, session: this.session };
      answer = await askServer("upload", piece);
      progress.value = Math.min(1, (offset + PIECE_BYTES) / (size || 1));
    }
    this.session = answer.session;
    if (answer.replaced) this.#onReplaced(answer.name, answer.address);
    return answer;
  }

  /** Gives what to tell the user, and its tone. */
  async #tell({ name, news, placed, replaced }) {
    this.#news.push(news);
    const asContent = (text) => [{ type: "text", text }];
    let answer = { isError: true };
    if (abilities.updateModelContext) {
      // Each update replaces the last, so it repeats them all.
      const content = asContent(this.#news.join("\n"));
      answer = await request("ui/update-model-context", { content }).catch(() => answer);
    }
    if (answer.isError && abilities.message) {
      const message = { role: "user", content: asContent(news) };
      answer = await request("ui/message", message).catch(() => answer);
    }
    const added = replaced ? "Added, replacing the earlier file of this name." : "Added.";
    if (!placed) return [`Kept, but not yet in the assistant's workspace. Ask it to use ${name}.`];
    if (answer.isError) return [`${added} Tell the assistant that you added ${name}.`, "done"];
    return [`${added} You can ask about it in the chat.`, "done"];
  }
}
