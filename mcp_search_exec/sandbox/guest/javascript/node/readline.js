const { later } = require("loop");
const { Emitter } = require("node/streams");

class Interface extends Emitter {
  #output;
  #prompt;
  #lines = []; // Those not yet handed out, reversed.
  #questions = [];
  #loaded;
  closed = false;

  constructor(options, output) {
    super();
    const { input, prompt = "> " } = options?.input ? options : { input: options };
    this.#output = options.output ?? output;
    this.#prompt = prompt;
    let text = "";
    input.on("data", (chunk) => (text += chunk));
    input.on("error", (error) => this.emit("error", error));
    this.#loaded = new Promise((resolve) => {
      input.on("end", () => {
        this.#lines = text.split(/\r\n|\r|\n/).reverse();
        if (this.#lines[0] === "") this.#lines.shift();
        resolve();
        later(() => this.#deliver());
      });
    });
  }

  /** After an answer it pauses, as a person would, so that the next question gets the next line. */
  #deliver() {
    while (this.#lines.length && !this.closed) {
      const answer = this.#questions.shift();
      if (answer) {
        later(() => this.#deliver());
        return answer(this.#lines.pop());
      }
      if (!this.listenerCount("line")) return;
      this.emit("line", this.#lines.pop());
    }
    if (!this.#lines.length) this.close();
  }

  question(query, ...rest) {
    this.#output?.write(query);
    this.#questions.push(rest.at(-1));
    this.#loaded.then(() => later(() => this.#deliver()));
  }

  prompt() {
    this.#output?.write(this.#prompt);
  }

  setPrompt(prompt) {
    this.#prompt = prompt;
  }

  pause() {
    return this;
  }

  resume() {
    return this;
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.emit("close");
  }

  async *[Symbol.asyncIterator]() {
    await this.#loaded;
    while (this.#lines.length && !this.closed) yield this.#lines.pop();
    this.close();
  }
}

class PromisesInterface extends Interface {
  question(query) {
    return new Promise((resolve, reject) => {
      const fail = () => reject(new Error("question() found no more input. Pass it in `stdin`."));
      if (this.closed) return fail();
      this.once("close", fail);
      super.question(query, (line) => {
        this.off("close", fail);
        resolve(line);
      });
    });
  }
}

module.exports = {
  Interface,
  createInterface: (...args) => new Interface(...args),
  promises: { createInterface: (...args) => new PromisesInterface(...args) },
};
