// Generates a profile's files: the user's settings without their secrets, between the profile's defaults and
// its overrides.
import { isDeepStrictEqual } from "node:util";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import { type HostSettings, withoutSecrets } from "../coding/settings-file.js";
import { formatOf, loadFormat } from "./documents.js";
import type { Additions, FileEntry } from "./format.js";
import { fillPath } from "./paths.js";
import { fill, fillText, type Scope } from "./placeholders.js";
import { withoutKnownSecrets } from "./user-settings.js";

/** One part of a profile that applies to this run, with the values of its placeholders. */
export interface Layer {
  readonly additions: Additions;
  readonly scope: Scope;
}

interface Contribution extends FileEntry {
  readonly scope: Scope;
}

type KeyPaths = readonly (readonly string[])[];

/** Returns the text of each file, by its path. Later layers override earlier ones. */
export async function generateFiles(
  layers: readonly Layer[],
  userFiles: Readonly<Record<string, HostSettings>>,
  secrets: readonly string[],
): Promise<Record<string, string>> {
  const byPath = new Map<string, Contribution[]>();
  for (const { additions, scope } of layers)
    for (const [template, entry] of Object.entries(additions.files ?? {})) {
      const path = fillPath(template, scope);
      if (path) byPath.set(path, [...(byPath.get(path) ?? []), { ...entry, scope }]);
    }

  const files: Record<string, string> = {};
  for (const [path, parts] of byPath) {
    const plain = parts.findLast(({ text }) => text !== undefined);
    const text = plain
      ? fillText(plain.text ?? "", plain.scope)
      : (
          await loadFormat(parts.findLast(({ format }) => format)?.format ?? formatOf(path) ?? "json")
        ).stringify(
          mergeAll([
            ...parts.map(({ defaults, scope }) => fill(defaults, scope)),
            withoutKnownSecrets(copyUserSettings(parts, userFiles), secrets),
            ...parts.map(({ set, scope }) => fill(set, scope)),
          ]),
        );
    if (text !== undefined) files[path] = text;
  }
  return files;
}

function copyUserSettings(
  parts: readonly Contribution[],
  userFiles: Readonly<Record<string, HostSettings>>,
): unknown {
  const split = (paths: readonly string[] = []): KeyPaths => paths.map((path) => path.split("."));
  const [only, drop] = [parts.flatMap((part) => part.only ?? []), parts.flatMap((part) => part.drop ?? [])];
  // `keep` holds only for the `from` beside it, so that the person who trusts a profile sees both together.
  const copies = parts.map(({ from, keep }) => {
    const whole = from && userFiles[from];
    const wanted = omit(parts.some((part) => part.only) ? pick(whole, split(only)) : whole, split(drop));
    return mergeAll([withoutSecrets(omit(wanted, split(keep))), pick(wanted, split(keep))]);
  });
  return mergeAll(copies);
}

function mergeAll(values: readonly unknown[]): HostSettings {
  return values.filter(isJsonMapping).reduce((merged, value) => merge(merged, value) as HostSettings, {});
}

/** Sections are merged key by key, a list gains the items that it lacks, and any other value is replaced. */
function merge(base: unknown, addition: unknown): unknown {
  if (Array.isArray(base) && Array.isArray(addition))
    return [...base, ...addition.filter((item) => !base.some((other) => isDeepStrictEqual(other, item)))];
  if (!isSection(base) || !isSection(addition)) return addition;
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(addition)) merged.set(key, merge(merged.get(key), value));
  return Object.fromEntries(merged);
}

function pick(value: unknown, paths: KeyPaths): unknown {
  if (paths.some(({ length }) => length === 0)) return value;
  if (!isSection(value) || paths.length === 0) return undefined;
  const picked = mapMembers(value, paths, pick);
  return Object.keys(picked).length > 0 ? picked : undefined;
}

function omit(value: unknown, paths: KeyPaths): unknown {
  if (paths.some(({ length }) => length === 0)) return undefined;
  return isSection(value) && paths.length > 0 ? mapMembers(value, paths, omit) : value;
}

/** Calls `change` on each member with the rest of the paths that lead into it. */
function mapMembers(section: HostSettings, paths: KeyPaths, change: typeof pick): HostSettings {
  const members = Object.entries(section).map(([key, member]) => {
    const below = paths.filter(([first = ""]) => matchesAny([first], key)).map((path) => path.slice(1));
    return [key, change(member, below)];
  });
  return Object.fromEntries(members.filter(([, member]) => member !== undefined));
}

function isSection(value: unknown): value is HostSettings {
  return isJsonMapping(value) && !(value instanceof Date);
}
