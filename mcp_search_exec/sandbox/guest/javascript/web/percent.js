// Percent-encoding, with the URL standard's sets of characters.

const { utf8 } = require("encodings");

const encoder = (unsafe) => (text) =>
  text
    .toWellFormed()
    .replace(unsafe, (character) =>
      utf8.encode(character).toHex().toUpperCase().replace(/../g, "%$&"),
    );

const encode = {
  opaque: encoder(/[^ -~]/gu),
  fragment: encoder(/[^!-~]|["<>`]/gu),
  query: encoder(/[^!-~]|["#<>]/gu),
  specialQuery: encoder(/[^!-~]|["#<>']/gu),
  path: encoder(/[^!-~]|["#<>?^`{}]/gu),
  userinfo: encoder(/[^!-~]|["#<>?`{}/:;=@[\\\]^|]/gu),
  form: encoder(/[^\w*. -]/gu),
};

function decode(text) {
  return text.replace(/(%[\da-f]{2})+/gi, (run) =>
    utf8.decode(Uint8Array.fromHex(run.replaceAll("%", ""))),
  );
}

module.exports = { encode, decode };
