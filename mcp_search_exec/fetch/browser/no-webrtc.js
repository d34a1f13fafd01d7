// WebRTC makes its own connections, and a company's policy overrides the flags that stop them.
for (const name of Object.getOwnPropertyNames(globalThis)) {
  if (/^(webkit)?RTC/.test(name)) delete globalThis[name];
}
