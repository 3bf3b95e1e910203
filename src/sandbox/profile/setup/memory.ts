// Copies a host's own notes on a project, such as Claude Code's auto-memory, into the folder that the agent
// keeps between runs. Nothing is ever copied back, because the host obeys these notes outside the sandbox too.
import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { errorMessage } from "../../../base/errors.js";
import { readRealFile, writeDurably } from "../../../base/files.js";
import { entriesIn, tracePath, tryLstat } from "../../../base/paths.js";
import { redactKnown } from "../../../base/secrets.js";
import type { RunSpec } from "../../boundary/model.js";
import type { Exposure } from "../../boundary/trusted-programs.js";
import { toRaw, withRealFolder } from "../../workspace/raw-paths.js";
import { findSecretsInProse, isDenied, isMarkdown, isPrivate } from "./limits.js";

/** Beside each copy, this suffix marks the text that was last copied, to tell the agent's changes from the user's. */
const LAST_COPIED = ".outside";

interface MemoryParts {
  readonly spec: RunSpec;
  readonly exposure: Exposure;
  readonly secrets: readonly string[];
}

/**
 * Brings `copy`, a real path in a kept folder, up to date with the user's folder `source`. The agent can write
 * there, so no link is followed. Returns notes for the user.
 */
export function carryMemory(
  source: string,
  copy: string,
  { spec, exposure, secrets }: MemoryParts,
): string[] {
  const { real, links } = tracePath(source);
  if (links.some(({ path }) => exposure.isExposed(path)))
    return [
      `${source} stays outside: an agent could have made a link on the way; replace it with the folder`,
    ];
  const notes: string[] = [];
  try {
    const names = listFiles(real).filter(
      (name) => isMarkdown(name) && !isDenied(join(real, name), spec) && !isPrivate(join(real, name), spec),
    );
    for (const name of names) {
      const text = readRealFile(join(real, name)).toString();
      const found = findSecretsInProse(text, secrets);
      if (update(join(copy, name), redactKnown(text, found)) && found.length > 0)
        notes.push(`${join(source, name)} seems to hold a secret, which is redacted in the agent's copy`);
    }
    // What the user has deleted or denied since the last run goes here too.
    for (const marker of tracePath(copy).real === copy ? listFiles(copy) : []) {
      const name = marker.slice(0, -LAST_COPIED.length);
      if (marker.endsWith(LAST_COPIED) && !names.includes(name))
        for (const each of [name, marker]) change(join(copy, each), (path) => rmSync(path, { force: true }));
    }
  } catch (error) {
    notes.push(`not all of ${source} could be copied for the agent: ${errorMessage(error)}`);
  }
  return notes;
}

/** Writes the user's text, followed by the lines that the agent has added. Returns false if it is unchanged. */
function update(path: string, text: string): boolean {
  const [current, last] = [path, path + LAST_COPIED].map((file) =>
    tryLstat(file)?.isFile() ? readRealFile(file).toString() : undefined,
  );
  if (current !== undefined && last === text) return false;
  const known = new Set([...text.split("\n"), ...(last?.split("\n") ?? [])]);
  const added = (current?.split("\n") ?? []).filter((line) => line.trim() !== "" && !known.has(line));
  const merged = added.length > 0 ? `${[text.trimEnd(), ...added].join("\n")}\n` : text;
  makeFolder(dirname(path));
  change(path, (file) => {
    writeDurably(file, merged);
    writeDurably(file + LAST_COPIED, text);
  });
  return true;
}

function makeFolder(folder: string): void {
  if (tryLstat(folder)) return;
  makeFolder(dirname(folder));
  change(folder, (path) => mkdirSync(path, 0o700));
}

/** Acts on `path` through a descriptor of its folder. Throws if a link leads to that folder. */
function change(path: string, act: (viaDescriptor: string) => void): void {
  const folder = dirname(path);
  withRealFolder(toRaw(folder), (descriptor) => act(descriptor + path.slice(folder.length)));
}

/** The regular files at any depth in a folder, by their relative paths. */
function listFiles(folder: string): string[] {
  return entriesIn(folder).flatMap((entry) => {
    if (entry.isDirectory()) return listFiles(join(folder, entry.name)).map((name) => join(entry.name, name));
    return entry.isFile() ? entry.name : [];
  });
}
