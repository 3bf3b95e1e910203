// Phrases for observations, changes and the end of a run. The CLI and the web pages share them.

import { count, formatThousands, shellWord } from "../../base/display.js";
import { hostAndPort } from "../../base/urls.js";
import type { UntimedRunEvent } from "../activity.js";
import type { Fields, Quarantined, RunCloseFields } from "../events.js";
import { allowanceFor, howToAllow, type PolicyAuthority } from "./grants.js";

const EXAMPLES_MAX = 4;

/** The path relative to the workspace if it is inside it, otherwise unchanged. */
export function shortPath(path: string, workspace: string): string {
  if (workspace === "") return path;
  return path === workspace
    ? "."
    : path.startsWith(`${workspace}/`)
      ? path.slice(workspace.length + 1)
      : path;
}

export function shortId(id: string): string {
  return id.slice(0, 8);
}

export function formatRunDuration(ms: number): string {
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60
    ? `${minutes} min ${Math.floor(ms / 1000) % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * Lists the first few names, as in "a, b, c, d and 1,200 others". `names` may be only the first of `total`.
 */
export function listFirstFew(names: readonly string[], total: number = names.length): string {
  const shown = names.slice(0, EXAMPLES_MAX);
  return shown.join(", ") + (total > shown.length ? ` and ${count(total - shown.length, "other")}` : "");
}

/** A run's command line, or only its program if the free text was erased or not looked up. */
export function commandLine({ program, freeText }: Fields<"run/open">): string {
  return (freeText?.command ?? [program]).map(shellWord).join(" ");
}

/** What was attempted, such as "connect to example.com:443". It reads correctly after "refused". */
export function describeAttempt(event: UntimedRunEvent, workspace: string): string {
  switch (event.op) {
    case "exec":
      return event.argv?.map(shellWord).join(" ") ?? shellWord(event.path);
    case "call":
      return `call ${event.name}`;
    case "lookup":
    case "connect":
      return `connect to ${hostAndPort(event.host, event.port)}`;
    case "traffic":
      return `${hostAndPort(event.host, event.port)}: ${count(event.sent ?? 0, "byte")} out, ${event.received} in`;
    case "request":
      return `${event.request} at ${event.route}`;
    case "stall":
      return `the warden did not answer for ${formatRunDuration(event.ms)}, and the sandbox was frozen meanwhile`;
    case "decoy":
      return `opened ${event.path}`;
    case "accept":
      return `accept on port ${event.port}`;
    case "socket":
      return `connect to ${event.path}`;
    case "move":
      return `move ${shortPath(event.path, workspace)} to ${shortPath(event.to, workspace)}`;
    default:
      return `${event.op === "mkdir" ? "create" : event.op} ${shortPath(event.path, workspace)}`;
  }
}

/** A refused attempt, with the reason and how to allow it. */
export function describeRefusedAttempt(
  event: UntimedRunEvent,
  workspace: string,
  governance: PolicyAuthority = {},
): string {
  const allowance = allowanceFor(event);
  const caches = governance.isImposed ? "files.caches: true" : "--allow-caches";
  const advice = [
    ...("registry" in event && !governance.server ? [`use your own package caches with ${caches}`] : []),
    ...(allowance ? [`allow with ${howToAllow(allowance, governance)}`] : []),
  ].join(", or ");
  return `${describeAttempt(event, workspace)} (${event.refused}${advice && `; ${advice}`})`;
}

/** Why the sandbox blocked a probe that programs cope without. Undefined for any other observation. */
export function whyStopped(event: UntimedRunEvent): string | undefined {
  return "host" in event ? undefined : event.error;
}

/** The attempt, followed by the reason if it was a blocked probe. */
export function describeAttemptWithError(event: UntimedRunEvent, workspace: string): string {
  const reason = whyStopped(event);
  return describeAttempt(event, workspace) + (reason ? ` (${reason})` : "");
}

export function describeQuarantined(
  { path, reason, movedTo, error }: Quarantined,
  workspace: string,
): string {
  const fate = movedTo
    ? `kept as ${shortPath(movedTo, workspace)}`
    : `STILL IN PLACE, do not run git there (${error})`;
  return `${shortPath(path, workspace)}: ${reason}; ${fate}`;
}

export function describeRunEnd(
  { code, limit, error, terminated }: RunCloseFields,
  durationMs: number,
  { isImposed }: PolicyAuthority = {},
): string {
  if (terminated) return `terminated after ${formatRunDuration(durationMs)} (${terminated})`;
  if (limit)
    return `ended by Lorica at its ${limit} limit after ${formatRunDuration(durationMs)}; raise it with ${isImposed ? `limits.${limit} in the fleet's constitution` : `--max-${limit}`}`;
  return `exit ${code} after ${formatRunDuration(durationMs)}${error ? ` (${error})` : ""}`;
}

/** Describes the file opens that the eBPF observer missed, if any. */
export function describeMissedOpens({ opens }: RunCloseFields): string[] {
  const { seen = 0, lost = 0, skipped = 0 } = opens ?? {};
  return [
    ...(lost > 0
      ? [`${formatThousands(lost)} of ${count(seen + lost, "open")}, so reads may be missing from the record`]
      : []),
    ...(skipped > 0 ? [`up to ${count(skipped, "open")}, for which the kernel skipped the observer`] : []),
  ];
}

/** Names the first few commits of a record, and says what its list leaves out. */
export function describeCommits({
  commits,
  omitted = 0,
  uncertain,
  incomplete,
}: Omit<Fields<"run/commits">, "workTree">): string {
  const ids = commits.map(({ id }) => shortCommit(id));
  return [
    ids.length > 0 ? `${count(ids.length, "commit")}: ${listFirstFew(ids)}` : "no known commit",
    omitted > 0 && `${omitted} more are not listed`,
    uncertain && `${count(uncertain, "other new commit")} not known to be this run's work`,
    incomplete && "the repository could not be read in full",
  ]
    .filter(Boolean)
    .join("; ");
}

/** How a commit came from a run. Each phrase reads correctly before "run 3f2a". */
export const PRODUCTION_PHRASES = {
  committed: "made by",
  assembled: "assembled by Lorica from the files of",
};

export function shortCommit(id: string): string {
  return id.slice(0, 12);
}
