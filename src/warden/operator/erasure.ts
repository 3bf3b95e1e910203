// Erases an agent's text wherever Lorica stores it, and lists the places that may still hold some.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { agentFolder } from "../../base/home.js";
import { readRunOpenings, runsStartedBy } from "../../ledger/runs.js";
import { type DecodedAs, decode } from "../../record/decode.js";
import { Conversations } from "../retention/conversations.js";
import type { HostFile } from "../retention/host-files.js";
import { type RunSpan, UNRECORDED_MS } from "../retention/notes.js";
import type { OpenAgent } from "./open-agent.js";

/** The agent's folders in which text can remain after an erasure. */
const FOLDERS = {
  memories: "memory",
  drafts: "drafts",
  snapshots: "snapshots",
  quarantine: "quarantine",
  caches: "cache",
  "server-caches": "servers",
} as const;

/** A place that may still hold some of the erased text. */
export interface Leftover {
  readonly kind:
    | keyof typeof FOLDERS
    | "kept-text"
    | "command-lines"
    | "conversations"
    | "host-memory"
    | "host-files"
    | "live-run";
  /** Not set for `host-files`, which are stored by the host and not by Lorica. */
  readonly path?: string;
  /** Set for `host-files`. */
  readonly host?: string;
  /** Set for `live-run`. */
  readonly run?: string;
}

/** Text is erased only if it matches every field that is set. */
interface ErasureScope {
  readonly call?: string | undefined;
  readonly run?: DecodedAs<"run/open"> | undefined;
  readonly beforeMs?: number | undefined;
}

export interface Erasure {
  /** The number of texts erased from the side store. */
  readonly erased: number;
  /** The number of the hosts' conversation files that were removed. */
  readonly files: number;
  readonly left: readonly Leftover[];
}

/**
 * Erases the stored text in `scope`. A host's conversation is removed whole if any part of it is in scope,
 * except when erasing a single call: then it stays, and is listed in `left`.
 */
export async function eraseText(
  agent: OpenAgent,
  { call, run, beforeMs }: ErasureScope,
  /** The hosts that save conversations of their own. */
  knownHosts: readonly string[],
): Promise<Erasure> {
  const folder = agentFolder(agent.home, agent.name);
  let erased = 0;
  for (const each of run ? [run, ...(await runsStartedBy(agent.ledger, run))] : [undefined])
    erased += await agent.texts.erase({ call, run: each?.record.id, beforeMs });
  const conversations = new Conversations(agent.home, agent.name, run && (await readRunSpan(agent, run)));
  const isInScope = (file: HostFile): boolean =>
    call === undefined &&
    (beforeMs === undefined || file.createdMs < beforeMs) &&
    (run === undefined || conversations.runsOf(file).some(({ id }) => id === run.record.id));
  const { removed, inUseBy, left } = conversations.remove(isInScope);
  const path = join(folder, "hosts");
  // The agent controls a file's name and times, so any remaining file that the run could have written is
  // listed.
  const mayHoldText = ({ kind, ctimeMs: touchedMs }: HostFile): boolean =>
    kind === "conversation" && (call !== undefined || (run !== undefined && touchedMs >= run.timeMs));
  return {
    erased,
    files: removed,
    left: [
      ...inUseBy.map((id) => ({ kind: "live-run", path, run: id }) as const),
      ...(call !== undefined ? [{ kind: "command-lines", path: join(folder, "texts.db") } as const] : []),
      ...(left.some(mayHoldText) ? [{ kind: "conversations", path } as const] : []),
      ...(left.some(({ kind }) => kind === "memory") ? [{ kind: "host-memory", path } as const] : []),
      ...(await listUnconfinedHosts(agent, run, knownHosts)).map(
        (host) => ({ kind: "host-files", host }) as const,
      ),
      ...foldersInUse(folder),
    ],
  };
}

/**
 * Lists the places that may still hold a forgotten memory's text, from when it was first said or later
 * recalled.
 */
export function leftAfterForgetting(home: string, agent: string): Leftover[] {
  const folder = agentFolder(home, agent);
  const copies: (Leftover & { path: string })[] = [
    { kind: "kept-text", path: join(folder, "texts.db") },
    { kind: "conversations", path: join(folder, "hosts") },
  ];
  return [
    ...copies.filter(({ path }) => existsSync(path)),
    ...foldersInUse(folder).filter(({ kind }) => kind === "snapshots" || kind === "drafts"),
  ];
}

/**
 * Returns the hosts that ran without the sandbox, and so saved their conversations among the user's own
 * files.
 */
async function listUnconfinedHosts(
  { ledger }: OpenAgent,
  run: ErasureScope["run"],
  knownHosts: readonly string[],
): Promise<string[]> {
  const hosts = new Set<string | undefined>();
  for await (const { confined, host } of run ? [run] : readRunOpenings(ledger))
    if (!confined) hosts.add(host);
  return knownHosts.filter((host) => hosts.has(host));
}

function foldersInUse(agentsFolder: string): Leftover[] {
  return (Object.keys(FOLDERS) as (keyof typeof FOLDERS)[])
    .map((kind) => ({ kind, path: join(agentsFolder, FOLDERS[kind]) }))
    .filter(({ path }) => holdsAnything(path, 3));
}

/**
 * True if the folder has a file, or folders nested deeper than `depth`. Lorica itself creates a few empty
 * ones.
 */
function holdsAnything(folder: string, depth: number): boolean {
  try {
    return readdirSync(folder, { withFileTypes: true }).some(
      (entry) => !entry.isDirectory() || depth === 0 || holdsAnything(join(folder, entry.name), depth - 1),
    );
  } catch {
    return existsSync(folder); // A folder that cannot be listed may hold anything.
  }
}

async function readRunSpan(
  { ledger }: OpenAgent,
  opening: DecodedAs<"run/open">,
): Promise<RunSpan & { id: string }> {
  const { id } = opening.record;
  const last = decode(await ledger.newest({ session: id }));
  return {
    id,
    host: opening.host,
    startedMs: opening.timeMs,
    endedMs: last.timeMs + (last.kind === "run/close" ? 0 : UNRECORDED_MS),
    conversations: [],
  };
}
