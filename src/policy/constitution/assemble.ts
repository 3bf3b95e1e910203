// Reads a policy file and its includes into one draft constitution.
import { dirname } from "node:path";
import { invalidPolicy, withLocation } from "./errors.js";
import type { DraftConstitution, FileSetting, PolicySource } from "./model.js";
import { POLICY_FILE_BYTES_MAX, readPolicySource } from "./read.js";
import { applySetting, completeConstitution, newDraft } from "./settings.js";
import { parsePath } from "./values.js";

const FILES_MAX = 32;
const INCLUDE_DEPTH_MAX = 8;

/**
 * Returns a file's settings. It can throw to stop before the file's includes are opened. The main file has
 * index 0.
 */
type SettingsProvider = (source: PolicySource, index: number) => Promise<FileSetting[]>;

/**
 * Reads a file and everything that it includes. Includes apply first, so the including file overrides them.
 */
export async function readWithIncludes(
  path: string,
  settingsOf: SettingsProvider,
): Promise<DraftConstitution> {
  const draft = newDraft();
  const { sources } = draft;

  async function add(source: PolicySource, includers: PolicySource[]): Promise<void> {
    const settings = await settingsOf(source, sources.push(source) - 1);
    const chain = [...includers, source];
    const folder = dirname(source.path);
    for (const { value, line } of settings.filter(({ key }) => key === "include")) {
      const included = withLocation(`${source.path}:${line}`, () => open(parsePath(value, folder), chain));
      if (included) await add(included, chain);
    }
    for (const setting of settings) {
      withLocation(`${source.path}:${setting.line}`, () => applySetting(draft, setting, folder));
    }
  }

  function open(included: string, chain: PolicySource[]): PolicySource | undefined {
    const earlier = sources.find((source) => source.path === included);
    const source = earlier ?? readPolicySource(included, POLICY_FILE_BYTES_MAX);
    if (chain.some(({ realPath }) => realPath === source.realPath)) {
      throw invalidPolicy(
        `${included} includes itself`,
        [...chain, source].map((link) => link.path).join(" -> "),
      );
    }
    if (earlier) return undefined;
    if (chain.length > INCLUDE_DEPTH_MAX)
      throw invalidPolicy(`includes nest more than ${INCLUDE_DEPTH_MAX} deep`);
    if (sources.length === FILES_MAX) throw invalidPolicy(`a constitution has at most ${FILES_MAX} files`);
    return source;
  }

  await add(readPolicySource(path, POLICY_FILE_BYTES_MAX), []);
  withLocation(path, () => completeConstitution(draft));
  return draft;
}
