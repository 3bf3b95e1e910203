// Reads and edits Codex's config.toml and hooks.json.
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { parse, stringify } from "smol-toml";
import { tracePath } from "../../../base/paths.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { type HostSettings, SettingsFile, sectionOf, unusableSettings } from "../coding/settings-file.js";
import { codexFolder } from "./conventions.js";

export function readCodexConfig(): SettingsFile {
  return new SettingsFile(join(codexFolder(), "config.toml"), parseToml);
}

export function readCodexHooks(): SettingsFile {
  // This path becomes part of each hook's trust key. Codex resolves symbolic links in CODEX_HOME, but not in
  // its default.
  const folder = process.env.CODEX_HOME ? tracePath(codexFolder()).real : codexFolder();
  return new SettingsFile(join(folder, "hooks.json"));
}

export function hookStates(config: HostSettings): HostSettings {
  return sectionOf(sectionOf(config, "hooks"), "state");
}

function parseToml(text: string): HostSettings {
  return parse(text, { integersAsBigInt: "asNeeded" });
}

/**
 * Returns the file's text without the tables at the paths `dropped`, and with `added` appended. Everything
 * else keeps its spelling and comments. Throws if the edit would change any other value.
 */
export function editTables(
  file: SettingsFile,
  dropped: readonly (readonly string[])[],
  added: HostSettings,
): string {
  const mark = /^\ufeff?/.exec(file.text)?.[0] ?? "";
  const kept = file.text
    .slice(mark.length)
    .split(/^(?=[ \t]*\[)/m)
    .map((table) => (dropped.some((path) => hasHeaderUnder(table, path)) ? commentsAfter(table) : table))
    .join("");
  const newline = file.text.includes("\r\n") ? "\r\n" : "\n";
  const parts = [kept, stringify(added).replaceAll("\n", newline)]
    .map((part) => part.trimEnd())
    .filter(Boolean);
  const text = parts.map((part) => part + newline).join(newline);
  try {
    parseToml(text);
    if (isDeepStrictEqual(pruned(parseToml(kept), []), pruned(file.content, dropped))) return mark + text;
  } catch {
    // Reported below.
  }
  throw unusableSettings(
    file.path,
    "`mcp_servers` or `hooks` is not written as tables with headers, such as [mcp_servers.NAME]",
  );
}

/** Whether the table's header names `path`, or something under it. */
function hasHeaderUnder(table: string, path: readonly string[]): boolean {
  try {
    const header = parse(table.split(/\r?\n/)[0] ?? "");
    return path.reduce<unknown>((at, name) => (at as HostSettings | undefined)?.[name], header) !== undefined;
  } catch {
    return false; // Not a header, but a line within a list or a string.
  }
}

/** The comments at the end of a table's text, which belong to the next table. */
function commentsAfter(table: string): string {
  const lines = table.split(/^/m);
  return lines
    .slice(lines.findLastIndex((line) => !/^\s*(?:#|$)/.test(line)) + 1)
    .join("")
    .trimStart();
}

/** Returns a copy without the values at `paths`, and without empty tables. */
function pruned(value: unknown, paths: readonly (readonly string[])[]): unknown {
  if (!isJsonMapping(value) || value instanceof Date) return value;
  const members = Object.entries(value).flatMap(([name, member]) => {
    const below = paths.filter(([first]) => first === name).map((path) => path.slice(1));
    const left = below.some(({ length }) => length === 0) ? undefined : pruned(member, below);
    return left === undefined ? [] : [[name, left]];
  });
  return members.length > 0 ? Object.fromEntries(members) : undefined;
}
