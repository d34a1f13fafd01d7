import { Cards } from "./files.js";
import { connect, listen, textOf } from "./host.js";
import { readReply } from "./reply.js";
import { Uploads } from "./uploads.js";

const byId = (id) => document.getElementById(id);
const cards = new Cards(byId("files"));
const uploads = new Uploads(byId("uploads"), (name, address) => cards.replace(name, address));

function showProblem(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: false });
}

function acceptFiles() {
  const chooser = byId("chooser");
  Object.assign(byId("drop"), { disabled: false, onclick: () => chooser.click() });
  chooser.onchange = () => {
    uploads.add([...chooser.files]);
    chooser.value = ""; // so that the same file can be chosen again
  };
  // The whole panel takes a drop, since a near miss would make the browser open the file instead.
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", type === "dragover");
      if (type === "drop") uploads.add([...event.dataTransfer.files]);
    });
  }
}

listen("tool-input", (call) => {
  uploads.session = call.arguments?.session;
});
listen("tool-cancelled", () => showProblem("The call was cancelled, so no files are shown."));
listen("tool-result", (result) => {
  const { addresses, missing, session } = readReply(textOf(result));
  if (!session) return showProblem("The files could not be shown. Ask the assistant to try again.");
  uploads.session = session;
  cards.show(addresses, missing);
  // Beside files, uploads from other chats would only be in the way.
  uploads.listEarlier({ onlyOfSession: addresses.length + missing.length > 0 });
});
connect().then(acceptFiles, (error) => showProblem(error.message));
