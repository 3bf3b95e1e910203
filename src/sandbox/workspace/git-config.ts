// Reads git config line by line, so that each line can be judged by itself. It does not parse all that git
// accepts: a line in any other spelling than the usual one has no key, and callers treat it as unsafe.
import { createHash } from "node:crypto";

const LINE_CHARACTERS_MAX = 4096;
const ESCAPE = String.raw`\\[ntb"\\]`;
const COMMENT = String.raw`(?:[#;][^\\\0\n]*)?\r?$`;
const VALUE = String.raw`(?:[^"\\#;\0\r\n]|${ESCAPE}|"(?:[^"\\\0\r\n]|${ESCAPE})*")*`;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a subsection must hold none.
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
  /** The line with its section's header, for finding it again in a later version of the file. */
  readonly identity: string;
  /** Whether it is a header, a comment or a setting in the usual spelling. */
  readonly plain: boolean;
  readonly setting?: ConfigSetting;
}

export function readConfig(config: string): ConfigLine[] {
  let header = "";
  let section: { readonly key: string; readonly name: string } | undefined;
  // A line that ends in a backslash stays one with the next, so that neither can be kept alone.
  return config.split(/(?<!\\\r?)\n/).map((text) => {
    const read = (pattern: RegExp): (string | undefined)[] =>
      (text.length <= LINE_CHARACTERS_MAX && pattern.exec(text)) || [];
    // Git does not continue a comment, so what was joined here may hold a header.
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

export function settingsIn(config: string): ConfigSetting[] {
  return readConfig(config).flatMap(({ setting }) => setting ?? []);
}

/** Trims only what git trims: `trim` would also take a byte that git keeps as part of a path. */
function unquote(text: string): string {
  const trimmed = /[^ \t](?:.*[^ \t])?/s.exec(text)?.[0] ?? "";
  return trimmed.replace(/"|\\(.)/g, (_, escaped = "") => UNESCAPED[escaped] ?? escaped);
}

/** Formats one setting, under a header of its own. `name` is as git prints it. */
export function formatSetting(name: string, value: string): string {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
  const [first, last] = [name.indexOf("."), name.lastIndexOf(".")];
  const subsection = first < last ? ` ${quoted(name.slice(first + 1, last))}` : "";
  return `[${name.slice(0, first)}${subsection}]\n\t${name.slice(last + 1)} = ${quoted(value)}\n`;
}

export function digest(text: string): string {
  return createHash("sha256").update(text, "latin1").digest("hex");
}

export function settingDigest({ name, value }: Pick<ConfigSetting, "name" | "value">): string {
  return digest(`${name}\0${value}`);
}

/**
 * The digests by which a line is recognised as the user's own. Two lines are the same if they share one.
 * A setting of a branch or a remote stays the same when that is renamed.
 */
export function lineDigests({ identity, setting }: ConfigLine): string[] {
  if (!setting) return [digest(identity)];
  const name = /^(?:branch|remote)\.\*/.test(setting.key) ? setting.key : setting.name;
  return [digest(identity), settingDigest({ name, value: setting.value })];
}
