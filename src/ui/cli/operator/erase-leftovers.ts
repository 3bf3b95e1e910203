import { shortId } from "../../../record/describe/phrases.js";
import type { Leftover } from "../../../warden/operator/erasure.js";

const DESCRIPTIONS: Readonly<
  Record<Leftover["kind"], (left: Leftover) => readonly [what: string, next: string]>
> = {
  "live-run": ({ run = "" }) => [
    `the files that run ${shortId(run)} is using`,
    "erase again once it has ended",
  ],
  "kept-text": () => ["kept text of prompts and calls", "lorica erase"],
  "command-lines": () => ["the command lines of the call's run", "lorica erase --run ID"],
  conversations: () => ["the hosts' own conversations", "lorica erase --run ID, or --all"],
  "host-memory": ({ path }) => ["the hosts' own memory files", `remove each memory folder under ${path}`],
  "host-files": ({ host }) => [
    `what ${host} saved when it ran without the sandbox`,
    "remove it from that program's own folder",
  ],
  memories: () => ["memories, which are encrypted", "lorica memory forget"],
  snapshots: ({ path }) => [
    "snapshots of the workspace",
    `they expire with record.retention, or remove ${path} once no draft is left`,
  ],
  drafts: () => ["drafts", "lorica discard"],
  quarantine: ({ path }) => ["quarantined files", `remove ${path}`],
  caches: ({ path }) => ["caches, where programs may keep logs", `remove ${path}`],
  "server-caches": ({ path }) => ["MCP servers' caches", `remove ${path}`],
};

/**
 * Lists the places that may still hold erased text, and how to clear each. Returns no lines if there are
 * none.
 */
export function describeLeftovers(left: readonly Leftover[]): string[] {
  const lines = left.map((each) => `  ${DESCRIPTIONS[each.kind](each).join(": ")}`);
  return lines.length > 0 ? ["These are left, and may hold the same text:", ...lines] : [];
}
