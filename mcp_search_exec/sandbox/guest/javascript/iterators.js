// Lets `inspect` look into a Map or Set iterator without using it up: `console.log(map.keys())`.

const { define } = require("define");

const origins = new WeakMap();

for (const { prototype } of [Map, Set]) {
  // `for...of` on the collection itself keeps the native method, and its speed.
  for (const name of ["keys", "values", "entries"]) {
    const original = prototype[name];
    define(prototype, {
      [name]() {
        const iterator = original.call(this);
        origins.set(iterator, { collection: this, original, entries: name === "entries" });
        return iterator;
      },
    });
  }
}

/** All that the iterator gave or will give; how far it has got cannot be seen. */
function preview(iterator) {
  const origin = origins.get(iterator);
  return origin && { items: [...origin.original.call(origin.collection)], entries: origin.entries };
}

module.exports = { preview };
