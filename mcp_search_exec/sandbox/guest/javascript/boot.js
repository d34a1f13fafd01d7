// Starts the runtime. driver.py calls this with every other file, each as a CommonJS module.

function boot(files) {
  const modules = new Map();

  function require(name) {
    if (!modules.has(name)) {
      const module = { exports: {} };
      modules.set(name, module);
      files[name](require, module);
    }
    return modules.get(name).exports;
  }

  const main = require("main");
  // Puts the default locale's data in the image, so that most programs never wait for the host.
  const date = new globalThis.Date(0);
  date.toString();
  date.toLocaleString();
  (1).toLocaleString("en-US", { style: "currency", currency: "USD" });
  new Intl.PluralRules().select(1);
  return main;
}
