// Reads and edits a coding agent's own settings files.
import { chmodSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import { writeDurably } from "../../../base/files.js";
import { tracePath } from "../../../base/paths.js";
import { containsSecret, isSecretName } from "../../../base/secrets.js";
import { decodeText } from "../../../base/text.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { parseTree } from "../json-tree.js";
import { editJson } from "./json-edit.js";

const FILE_BYTES_MAX = 256 << 20;

export type HostSettings = Record<string, unknown>;

/** A settings file as it was when it was read. A missing or blank file counts as an empty object. */
export class SettingsFile {
  readonly text: string;
  readonly content: HostSettings;

  constructor(
    readonly path: string,
    parse: (text: string) => unknown = JSON.parse,
  ) {
    this.text = readText(path);
    let content: unknown;
    try {
      content = this.text.trim() === "" ? {} : parse(this.text.replace(/^\ufeff/, ""));
    } catch (error) {
      // Report only the position, because the parser's message may quote an API key.
      const where =
        /at position \d+/.exec(errorMessage(error))?.[0] ??
        (isJsonMapping(error) && error.line ? `in line ${error.line}` : "");
      throw unusableSettings(path, `it is malformed ${where}`.trim());
    }
    if (!isJsonMapping(content)) throw unusableSettings(path, "it does not hold an object");
    this.content = content;
  }

  /**
   * Writes new content, and returns whether the file changed. Only values that differ are rewritten, so no
   * number is rounded.
   */
  writeJson(content: HostSettings): boolean {
    if (isDeepStrictEqual(content, this.content)) return false;
    // Drop a byte-order mark: JSON does not allow one, and a host's parser may reject it.
    const text = this.text.trim() === "" ? "{}\n" : this.text.replace(/^\ufeff/, "");
    const root = parseTree(text, (problem) => unusableSettings(this.path, problem));
    return this.writeText(editJson(text, root, content));
  }

  /**
   * Writes through symbolic links, so that a link into a dotfiles repository stays a link. Returns whether
   * the file changed.
   */
  writeText(text: string): boolean {
    if (text === this.text) return false;
    const { real } = tracePath(this.path);
    const mode = statSync(real, { throwIfNoEntry: false })?.mode;
    try {
      writeDurably(real, text);
    } catch (error) {
      // A bind-mounted file, as in a container, cannot be replaced, so overwrite it in place.
      if (!["EBUSY", "EACCES", "EROFS"].includes(errorCode(error) ?? "")) throw error;
      writeFileSync(real, text, { flush: true });
      return true;
    }
    if (mode !== undefined) chmodSync(real, mode & 0o777);
    return true;
  }
}

export function unusableSettings(path: string, reason: string): LoricaError {
  return new LoricaError(
    "HOST_SETTINGS_UNUSABLE",
    `cannot use ${path}: ${reason}`,
    "fix it and try again; it was not changed",
  );
}

function readText(path: string): string {
  try {
    const status = statSync(path);
    if (!status.isFile() || status.size > FILE_BYTES_MAX)
      throw new Error("it is not a regular file, or is too large");
    return decodeText(readFileSync(path));
  } catch (error) {
    if (errorCode(error) === "ENOENT") return "";
    throw unusableSettings(path, errorMessage(error));
  }
}

/** Returns the object under that key, or an empty one. */
export function sectionOf(settings: unknown, name: string): HostSettings {
  const section = isJsonMapping(settings) ? settings[name] : undefined;
  return isJsonMapping(section) ? section : {};
}

/** Returns a string trimmed, or undefined for a blank string or any other value. */
export function nonBlankText(value: unknown): string | undefined {
  return (typeof value === "string" && value.trim()) || undefined;
}

export function withoutKeys(settings: HostSettings, ...names: string[]): HostSettings {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => !names.includes(name)));
}

/** Returns a copy with that section set, or removed if the section is empty. */
export function withSection(settings: HostSettings, name: string, section: HostSettings): HostSettings {
  return Object.keys(section).length > 0 ? { ...settings, [name]: section } : withoutKeys(settings, name);
}

/**
 * Returns a copy that the agent may read: without any string that looks like a secret or has a secret's name.
 */
export function withoutSecrets<Value>(value: Value): Value {
  const isKept = (member: unknown, name = ""): boolean =>
    typeof member !== "string" || !(isSecretName(name) || containsSecret(member));
  if (Array.isArray(value)) return value.filter((member) => isKept(member)).map(withoutSecrets) as Value;
  if (!isJsonMapping(value) || value instanceof Date) return value;
  const kept = Object.entries(value).filter(([name, member]) => isKept(member, name));
  return Object.fromEntries(kept.map(([name, member]) => [name, withoutSecrets(member)])) as Value;
}
