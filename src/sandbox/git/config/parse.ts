// Parses git config line by line, so that each line can be checked separately. It deliberately accepts less
// than git does: a line with unusual syntax gets no `setting` and is not `plain`, and callers treat it as
// unsafe.
import { createHash } from "node:crypto";

const LINE_CHARACTERS_MAX = 4096;
const ESCAPE = String.raw`\\[ntb"\\]`;
const COMMENT = String.raw`(?:[#;][^\\\0\n]*)?\r?$`;
const VALUE = String.raw`(?:[^"\\#;\0\r\n]|${ESCAPE}|"(?:[^"\\\0\r\n]|${ESCAPE})*")*`;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a subsection must not contain any.
const HEADER = /^[ \t]*\[([a-z][a-z0-9-]*)(?: "([^"\\\0-\x1f]*)")?\][ \t]*\r?$/i;
const SETTING = new RegExp(String.raw`^[ \t]*([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=(${VALUE})${COMMENT}|\r?$)`);
const BLANK = new RegExp(String.raw`^[ \t]*${COMMENT}`);
const UNESCAPED: Readonly<Record<string, string>> = { n: "\n", t: "\t", b: "\b" };

export interface ConfigSetting {
  /** In lower case, with `*` in place of a subsection: `remote.*.url`. */
  readonly key: string;
  /** As git prints it: `remote.origin.url`. */
  readonly name: string;
  readonly value: string;
}

export interface ConfigLine {
  readonly text: string;
  /** The line together with its section header, for finding it again in a later version of the file. */
  readonly identity: string;
  /** True if the line is blank, or is a header, a comment or a setting in the usual syntax. */
  readonly plain: boolean;
  readonly setting?: ConfigSetting;
}

export function parseGitConfig(config: string): ConfigLine[] {
  let header = "";
  let section: { readonly key: string; readonly name: string } | undefined;
  // A line that ends in a backslash stays joined to the next one, so that neither can be kept without the
  // other.
  return config.split(/(?<!\\\r?)\n/).map((text) => {
    const read = (pattern: RegExp): (string | undefined)[] =>
      (text.length <= LINE_CHARACTERS_MAX && pattern.exec(text)) || [];
    // Git does not continue a comment after a backslash, so a joined line may contain a header.
    if (/^[^=#;]*\[|\n[^\n=#;]*\[/.test(text)) {
      const [, given, subsection] = read(HEADER);
      const name = given?.toLowerCase();
      header = text.slice(0, LINE_CHARACTERS_MAX);
      if (name === undefined) section = undefined;
      else if (subsection === undefined) section = { key: name, name };
      else section = { key: `${name}.*`, name: `${name}.${subsection}` };
      return { text, identity: text, plain: section !== undefined };
    }
    const identity = `${header}\n${text}`;
    const [, given, value] = read(SETTING);
    if (!given || !section) return { text, identity, plain: read(BLANK).length > 0 };
    const variable = given.toLowerCase();
    const setting = {
      key: `${section.key}.${variable}`,
      name: `${section.name}.${variable}`,
      value: value === undefined ? "true" : unquote(value),
    };
    return { text, identity, plain: true, setting };
  });
}

export function parseGitSettings(config: string): ConfigSetting[] {
  return parseGitConfig(config).flatMap(({ setting }) => setting ?? []);
}

/**
 * Removes quotes and escapes. It trims only spaces and tabs, as git does: `trim()` would also remove bytes
 * that git keeps as part of a path.
 */
function unquote(text: string): string {
  const trimmed = /[^ \t](?:.*[^ \t])?/s.exec(text)?.[0] ?? "";
  return trimmed.replace(/"|\\(.)/g, (_, escaped = "") => UNESCAPED[escaped] ?? escaped);
}

/** Formats one setting under its own section header. `name` is in the form that git prints. */
export function formatSetting(name: string, value: string): string {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const [first, last] = [name.indexOf("."), name.lastIndexOf(".")];
  const subsection = first < last ? ` ${quoted(name.slice(first + 1, last))}` : "";
  return `[${name.slice(0, first)}${subsection}]\n\t${name.slice(last + 1)} = ${quoted(value)}\n`;
}

/** The SHA-256, in hex, of a string that has one character for each byte. */
export function digestRawText(text: string): string {
  return createHash("sha256").update(text, "latin1").digest("hex");
}

export function settingDigest({ name, value }: Pick<ConfigSetting, "name" | "value">): string {
  return digestRawText(`${name}\0${value}`);
}

/**
 * Returns the digests that identify a line as the user's own. Two lines count as the same if they share a
 * digest. A setting of a branch or a remote keeps one of its digests when the branch or remote is renamed.
 */
export function lineDigests({ identity, setting }: ConfigLine): string[] {
  if (!setting) return [digestRawText(identity)];
  const name = /^(?:branch|remote)\.\*/.test(setting.key) ? setting.key : setting.name;
  return [digestRawText(identity), settingDigest({ name, value: setting.value })];
}
