import { count } from "../../base/display.js";
import { errorCode } from "../../base/errors.js";
import { decodeAs } from "../../record/decode.js";
import { shortPath } from "../../record/describe/phrases.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import { toText } from "../../sandbox/workspace/raw-paths.js";
import { isGitInternal } from "../../warden/confined/recorder.js";
import type { OpenAgent } from "../../warden/operator/open-agent.js";
import { changeVerb, formatPatch } from "../../warden/operator/patch.js";
import { findSnapshot } from "../../warden/operator/snapshot.js";
import type { ChangesView } from "./api-types.js";
import type { ChainView } from "./backend.js";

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
  workspace: string,
  local: OpenAgent | undefined,
): Promise<ChangesView> {
  const snapshot =
    local &&
    (await findSnapshot(local, run).catch((error) =>
      ["SNAPSHOT_MISSING", "WORKSPACE_REFUSED"].includes(errorCode(error) ?? "")
        ? undefined
        : Promise.reject(error),
    ));
  if (!snapshot) {
    const query = { session: run, domain: RUN_DOMAIN, type: "system", newestFirst: true } as const;
    const records = (await chain.records(query, RECORDS_READ)).reverse();
    const [all, git] = separateGitChanges(
      records.flatMap((record) => decodeAs(record, "run/changes")?.changes ?? []),
    );
    const files = all
      .slice(0, FILES_SHOWN)
      .map(({ how, path }) => ({ how, name: shortPath(path, workspace), patch: [] }));
    return { files: [...files, ...git], unshown: all.length - files.length, hasSnapshot: false };
  }

  const [all, git] = separateGitChanges(snapshot.outcome.changes);
  const deadline = performance.now() + COMPARE_MS_MAX;
  const files = all.slice(0, FILES_SHOWN).map((change) => {
    const name = shortPath(toText(change.path), workspace);
    const [header = "", ...rest] =
      performance.now() < deadline ? formatPatch(change, name, snapshot) : ["… lorica diff shows this file"];
    const lines = [header, ...rest.slice(rest[0]?.startsWith("--- ") ? 2 : 0)];
    const patch = lines
      .slice(0, LINES_SHOWN)
      .map((line) => (line.length > LINE_CHARACTERS_MAX ? `${line.slice(0, LINE_CHARACTERS_MAX)}…` : line));
    return {
      name,
      how: changeVerb(change),
      patch: lines.length > LINES_SHOWN ? [...patch, "… lorica diff shows the rest"] : patch,
    };
  });
  return { files: [...files, ...git], unshown: all.length - files.length, hasSnapshot: true };
}

/** Separates the changes under `.git` from the others, and collapses them into one entry. */
function separateGitChanges<Change extends { path: string }>(
  changes: readonly Change[],
): [Change[], ChangesView["files"]] {
  const others = changes.filter(({ path }) => !isGitInternal(`${path}/`));
  const name = `${count(changes.length - others.length, "path")} under .git`;
  return [others, others.length < changes.length ? [{ how: "modified", name, patch: [] }] : []];
}
