// Runs in each document before the page's scripts, in their own world.
{
  // A closed shadow tree could not be read.
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    return attachShadow.call(this, { ...options, mode: "open" });
  };

  // Real frames do not follow the fast clock, so a number that counts up would be read halfway.
  const { setTimeout, clearTimeout } = globalThis;
  globalThis.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 33);
  globalThis.cancelAnimationFrame = (frame) => clearTimeout(frame);
}
