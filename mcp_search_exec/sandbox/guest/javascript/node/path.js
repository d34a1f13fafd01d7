// POSIX paths, whatever the host's system.

const { codedError } = require("define");

function checked(path) {
  if (typeof path === "string") return path;
  const message = `The "path" argument must be of type string. Received ${path}`;
  throw codedError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

const isAbsolute = (path) => checked(path).startsWith("/");
const trimEnd = (path) => checked(path).replace(/(?<=[^/])\/+$/, "");

function normalize(path) {
  const parts = [];
  for (const part of checked(path).split("/")) {
    if (part === "" || part === ".") continue;
    if (part === ".." && parts.length && parts.at(-1) !== "..") parts.pop();
    else if (part !== ".." || !isAbsolute(path)) parts.push(part);
  }
  const joined = (isAbsolute(path) ? "/" : "") + parts.join("/") || ".";
  return path.endsWith("/") && joined !== "/" ? `${joined}/` : joined;
}

const join = (...parts) => normalize(parts.filter(checked).join("/"));

function resolve(...parts) {
  const all = ["/work", ...parts];
  return trimEnd(join(...all.slice(all.findLastIndex(isAbsolute))));
}

function relative(from, to) {
  const [source, target] = [from, to].map((path) => resolve(path).split("/").filter(Boolean));
  let shared = 0;
  while (shared < source.length && source[shared] === target[shared]) shared++;
  return [...source.slice(shared).fill(".."), ...target.slice(shared)].join("/");
}

function dirname(path) {
  const slash = trimEnd(path).lastIndexOf("/");
  return slash < 0 ? "." : path.slice(0, slash) || "/";
}

function basename(path, suffix) {
  const name = trimEnd(path).split("/").at(-1);
  return suffix && name !== suffix && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
}

function extname(path) {
  const name = basename(path);
  const dot = name.lastIndexOf(".");
  return dot > 0 && name !== ".." ? name.slice(dot) : "";
}

function parse(path) {
  const [base, ext] = [basename(path), extname(path)];
  const dir = trimEnd(path).includes("/") ? dirname(path) : "";
  return { root: isAbsolute(path) ? "/" : "", dir, base, ext, name: basename(base, ext) };
}

function format({ root = "", dir = root, name = "", ext = "", base }) {
  const file = base || name + ext.replace(/^[^.]/, ".$&");
  return dir === root || !dir ? root + file : `${dir}/${file}`;
}

const path = { sep: "/", delimiter: ":", isAbsolute, normalize, join, resolve, relative };
module.exports = Object.assign(path, { dirname, basename, extname, parse, format, posix: path });
