// Reads and writes the formats of the toolchains' settings files. Libraries load only when a file needs them.
import { createRequire } from "node:module";
import type { ToolSettingsFormat } from "./model.js";

/** The parsed content of a settings file. */
export type Tree = Record<string, unknown>;

interface Codec {
  /** Throws if the text is not in this format. */
  parse(text: string): unknown;
  write(tree: Tree): string;
}

interface XmlNode {
  readonly type: string;
  readonly name: string;
  readonly text: string;
  readonly children: readonly XmlNode[];
}

interface Libraries {
  ini: { parse(text: string): Tree; stringify(tree: Tree): string };
  yaml: typeof import("yaml");
  "smol-toml": typeof import("smol-toml");
  "@rgrove/parse-xml": { parseXml(text: string, options: { ignoreUndefinedEntities: boolean }): XmlNode };
}

function library<Name extends keyof Libraries>(name: Name): Libraries[Name] {
  // The CLI bundle has its own `require`, which loads its precompiled YAML parser much faster.
  return (typeof require === "function" ? require : createRequire(import.meta.url))(name);
}

export function isTree(value: unknown): value is Tree {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

/** A format with one setting on each line. `pattern` captures the key and the value. */
function lineFormat(
  pattern: RegExp,
  write: (key: string, value: string) => string,
  read = (part: string): string => part,
): Codec {
  return {
    parse: (text) =>
      Object.fromEntries(
        Array.from(text.matchAll(pattern), ([, key = "", value = ""]) => [read(key), read(value)]),
      ),
    write: (tree) =>
      Object.entries(tree)
        .map(([key, value]) => `${write(key, String(value))}\n`)
        .join(""),
  };
}

const assignment = (key: string, value: string): string => `${key}=${value}`;
const propertyLines = lineFormat(/^[ \t]*([^\s#!=:]+)[ \t]*[=: \t][ \t]*(.*)$/gm, assignment, (part) =>
  part.replace(/\\([:=])/g, "$1"),
);

/** Java's properties: a backslash at the end of a line continues it, except in a comment. */
function parseProperties(text: string): unknown {
  return propertyLines.parse(text.replace(/^[ \t]*[#!].*|\\\n[ \t]*/gm, ""));
}

/** Python's configparser: a line that is indented further than a key continues its value. */
function parseSections(text: string): Tree {
  const sections = new Map<string, Map<string, string>>();
  let section: Map<string, string> | undefined;
  let last: { key: string; indent: number } | undefined;
  for (const [index, line] of text.split("\n").entries()) {
    if (/^\s*(?:[#;]|$)/.test(line)) continue;
    const indent = line.search(/\S/);
    const [, header] = /^\s*\[(.+)\]/.exec(line) ?? [];
    const [, name, value = ""] = /^\s*([^=:]+?)\s*[=:](.*)$/.exec(line) ?? [];
    if (section && last && indent > last.indent) {
      section.set(last.key, `${section.get(last.key)}\n${line.trim()}`.trim());
    } else if (header) {
      section = sections.get(header) ?? new Map();
      sections.set(header, section);
      last = undefined;
    } else if (section && name) {
      last = { key: name.toLowerCase().replaceAll("_", "-").replace(/^--/, ""), indent };
      section.set(last.key, value.trim());
    } else throw new Error(`line ${index + 1} is neither a section nor a setting in one`);
  }
  return Object.fromEntries([...sections].map(([name, values]) => [name, Object.fromEntries(values)]));
}

function writeSections(tree: Tree): string {
  const write = ([key, value]: [string, unknown]): string =>
    `${key} = ${String(value).replaceAll("\n", "\n    ")}\n`;
  return Object.entries(tree)
    .map(
      ([name, values]) =>
        `[${name}]\n${Object.entries(values as Tree)
          .map(write)
          .join("")}`,
    )
    .join("");
}

/**
 * Converts an element to its text, or to an object that lists its children by name. Attributes are dropped.
 */
function xmlValue(node: XmlNode): unknown {
  const elements = node.children.filter(({ type }) => type === "element");
  if (elements.length === 0) return node.text.trim();
  const named = (name: string): unknown[] => elements.filter((child) => child.name === name).map(xmlValue);
  return Object.fromEntries(
    [...new Set(elements.map(({ name }) => name))].map((name) => [name, named(name)]),
  );
}

function writeXml(value: unknown): string {
  if (!isTree(value)) return String(value).replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return Object.entries(value)
    .flatMap(([name, children]) => [children].flat().map((child) => `<${name}>${writeXml(child)}</${name}>`))
    .join("\n");
}

export const CODECS: Readonly<Record<ToolSettingsFormat, Codec>> = {
  npmrc: { parse: (text) => library("ini").parse(text), write: writeNpmrc },
  yarnrc: lineFormat(
    /^("[^"\n]+"|[^\s#"]+)[ \t]+("(?:[^"\\\n]|\\.)*"|[^\s"]+)/gm,
    (key, value) =>
      `${JSON.stringify(key)} ${/^(?:true|false|\d+)$/.test(value) ? value : JSON.stringify(value)}`,
    (part) => (part.startsWith('"') ? JSON.parse(part) : part),
  ),
  configparser: { parse: parseSections, write: writeSections },
  env: lineFormat(/^(\w+)[ \t]*=[ \t]*(.*?)[ \t]*$/gm, assignment),
  line: { parse: (text) => ({ line: /^[^#\s].*/m.exec(text)?.[0] }), write: ({ line = "" }) => `${line}\n` },
  properties: { ...propertyLines, parse: parseProperties },
  toml: {
    parse: (text) => library("smol-toml").parse(text),
    write: (tree) => library("smol-toml").stringify(tree),
  },
  yaml: {
    parse: (text) => library("yaml").parse(text, { uniqueKeys: false, merge: true, logLevel: "error" }),
    write: writeYaml,
  },
  xml: {
    parse: (text) =>
      xmlValue(library("@rgrove/parse-xml").parseXml(text.trimStart(), { ignoreUndefinedEntities: true })),
    write: (tree) => `${writeXml(tree) || "<settings/>"}\n`,
  },
};

// YAML and npmrc are written in every run, for pnpm, so no library is loaded for them. Both accept JSON
// values.
function writeYaml(tree: Tree): string {
  const lines = Object.entries(tree).map(
    ([key, value]) => `${quoted(key, /^\w[\w-]*$/)}: ${JSON.stringify(value)}\n`,
  );
  return lines.join("") || "{}\n";
}

function writeNpmrc(tree: Tree): string {
  const line = (key: string, value: unknown): string => `${key}=${quoted(String(value), /^[^\s"';#\\]*$/)}\n`;
  return Object.entries(tree)
    .filter(([, value]) => !isTree(value)) // npm has no use for sections.
    .flatMap(([key, value]) =>
      Array.isArray(value) ? value.map((item) => line(`${key}[]`, item)) : line(key, value),
    )
    .join("");
}

function quoted(text: string, plain: RegExp): string {
  return plain.test(text) ? text : JSON.stringify(text);
}
