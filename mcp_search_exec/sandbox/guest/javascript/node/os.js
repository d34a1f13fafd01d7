const { refuse } = require("define");

module.exports = refuse(
  { EOL: "\n", tmpdir: () => "/tmp", homedir: () => "/work", platform: () => "linux" },
  "os.",
  "arch cpus freemem hostname networkInterfaces release totalmem type uptime userInfo",
  "Code cannot see the host.",
);
