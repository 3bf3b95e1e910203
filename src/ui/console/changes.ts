import { count } from "../../base/display.js";
import { errorCode } from "../../base/errors.js";
import { decodeAs } from "../../record/decode.js";
import { isInDraft } from "../../record/describe/drafts.js";
import { shortPath } from "../../record/describe/phrases.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import { toText } from "../../sandbox/workspace/raw-paths.js";
import { isGitInternal } from "../../warden/confined/recorder.js";
import type { OpenAgent } from "../../warden/operator/open-agent.js";
import { changeVerb, formatPatch } from "../../warden/operator/patch.js";
import { findSnapshot } from "../../warden/operator/snapshot.js";
import type { UndoRunResult } from "../../warden/operator/undo.js";
import type { ChangesView, UndoView } from "./api-types.js";
import type { ChainView } from "./backend.js";
import { readRunContext } from "./runs.js";

const FILES_SHOWN = 200;
const LINES_SHOWN = 1000;
const LINE_CHARACTERS_MAX = 2000;
const RECORDS_READ = 100;
/** The time allowed for diffing. Once it is used up, the remaining files are listed without a diff. */
const COMPARE_MS_MAX = 3000;

/**
 * Lists the files that a run changed. They come with diffs if this machine has the run's snapshot. Otherwise
 * only their names are known, from the run's records. `local` is undefined in a fleet's console.
 */
export async function readRunChanges(
  chain: ChainView,
  run: string,
  local: OpenAgent | undefined,
): Promise<ChangesView> {
  const { workspace, draft } = await readRunContext(chain, run);
  const snapshot =
    local &&
    (await findSnapshot(local, run).catch((error) =>
      ["SNAPSHOT_MISSING", "WORKSPACE_REFUSED"].includes(errorCode(error) ?? "")
        ? undefined
        : Promise.reject(error),
    ));
  const query = { session: run, domain: RUN_DOMAIN, type: "system", newestFirst: true } as const;
  const records = snapshot && !draft ? [] : (await chain.records(query, RECORDS_READ)).reverse();
  const recorded = records.flatMap((record) => decodeAs(record, "run/changes")?.changes ?? []);
  const listNames = (inDraft: boolean): Pick<ChangesView, "files" | "unshown"> =>
    listFiles(
      recorded.filter(({ path }) => isInDraft(path, draft) === inDraft),
      ({ how, path }) => ({ how, name: shortPath(path, workspace), patch: [] }),
    );
  const drafted = draft ? { id: draft.id, ...listNames(true) } : null;
  const cut = records.length === RECORDS_READ && ({ isCut: true } as const);
  if (!snapshot) return { ...listNames(false), hasSnapshot: false, drafted, ...cut };

  const deadline = performance.now() + COMPARE_MS_MAX;
  const files = listFiles(snapshot.outcome.changes, (change) => {
    const name = shortPath(toText(change.path), workspace);
    const lines =
      performance.now() < deadline ? formatPatch(change, name, snapshot) : ["… lorica diff shows this file"];
    return { name, how: changeVerb(change), patch: toShownPatch(lines) };
  });
  return { ...files, hasSnapshot: true, drafted, ...cut };
}

/** Drops the lines of a patch that repeat the file's name, and cuts it to a size that a page can show. */
export function toShownPatch([header = "", ...rest]: readonly string[]): string[] {
  const lines = [header, ...rest.slice(rest[0]?.startsWith("--- ") ? 2 : 0)];
  const patch = lines
    .slice(0, LINES_SHOWN)
    .map((line) =>
      line.length > LINE_CHARACTERS_MAX
        ? `${line.slice(0, LINE_CHARACTERS_MAX)}… (lorica diff shows the rest of this line)`
        : line,
    );
  return lines.length > LINES_SHOWN ? [...patch, "… lorica diff shows the rest"] : patch;
}

export function toUndoView({ workspace, restored, removed, left, others }: UndoRunResult): UndoView {
  const displayNames = (paths: readonly string[]): string[] => [
    ...new Set(
      paths.map((path) =>
        isGitInternal(`${path}/`) ? "git's branches and index" : shortPath(path, workspace),
      ),
    ),
  ];
  const kept = [...left, ...others.map((path) => ({ path, reason: "no write by the run was seen" }))];
  return {
    restored: displayNames(restored),
    removed: displayNames(removed),
    left: kept.map(({ path, reason }) => `${shortPath(path, workspace)} (${reason})`),
  };
}

/** Describes the first changes. Those under `.git` are collapsed into one entry. */
function listFiles<Change extends { path: string }>(
  changes: readonly Change[],
  describe: (change: Change) => ChangesView["files"][number],
): Pick<ChangesView, "files" | "unshown"> {
  const others = changes.filter(({ path }) => !isGitInternal(`${path}/`));
  const name = `${count(changes.length - others.length, "path")} under .git`;
  const git = others.length < changes.length ? [{ how: "modified", name, patch: [] }] : [];
  const files = others.slice(0, FILES_SHOWN).map(describe);
  return { files: [...files, ...git], unshown: others.length - files.length };
}
