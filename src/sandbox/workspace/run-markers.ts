// Each run has a marker file under LORICA_HOME/running. The markers show which runs are in progress, and let
// a later process clean up after a run whose warden died.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { withDiskFullError, writeDurably } from "../../base/files.js";
import { isWithin } from "../../base/paths.js";
import { readStored, stringifyWithChecksum } from "../../base/stored.js";
import type { RunIdentity } from "../../record/envelope.js";
import { readSystemFile } from "../boundary/system-files.js";
import type { SweepPlan } from "./sweep.js";

const FORMAT = {
  version: 1,
  hasChecksum: true,
  code: "RUN_MARK_UNREADABLE",
  remedy: "check the repositories of that unfinished run for hooks and config by hand, then remove it",
} as const;

/**
 * A run's marker. It is written before the run starts, and removed only after the workspace has been swept.
 */
export interface RunMarker {
  readonly agent: string;
  readonly run: RunIdentity;
  /** Set if this is the run of one of the agent's MCP servers. */
  readonly server?: string | undefined;
  /** Names the marker file in place of the run's id, when several processes share one run. */
  readonly name?: string;
  readonly warden: { readonly pid: number; readonly birth: string | undefined };
  readonly sweep?: SweepPlan;
}

function markPath(home: string, runId: string): string {
  return join(home, "running", `${runId}.json`);
}

/**
 * Returns the boot id and the process's start time, which distinguish it from a later process with the same
 * pid. Returns undefined if the process has ended.
 */
export function readProcessBirth(pid: number): string | undefined {
  const stat = readSystemFile(`/proc/${pid}/stat`);
  const [state, ...fields] = stat?.slice(stat.lastIndexOf(")") + 2).split(" ") ?? [];
  return state && state !== "Z"
    ? `${readSystemFile("/proc/sys/kernel/random/boot_id")} ${fields[18]}`
    : undefined;
}

/** Durably writes a run's marker, with this process as its warden. */
export function markRun(home: string, mark: Omit<RunMarker, "warden">): void {
  const warden = { pid: process.pid, birth: readProcessBirth(process.pid) };
  writeDurably(markPath(home, mark.name ?? mark.run.id), stringifyWithChecksum(FORMAT, { ...mark, warden }));
}

export function unmarkRun(home: string, runId: string): void {
  const path = markPath(home, runId);
  withDiskFullError(path, () => rmSync(path, { force: true }));
}

function isAlive({ warden }: RunMarker): boolean {
  if (process.platform === "linux") return readProcessBirth(warden.pid) === warden.birth;
  try {
    return process.kill(warden.pid, 0);
  } catch {
    return false;
  }
}

export function isRunning(home: string, runId: string): boolean {
  const mark = /^[\w-]+$/.test(runId) ? readStored<RunMarker>(markPath(home, runId), FORMAT) : undefined;
  return mark !== undefined && isAlive(mark);
}

/** The runs, of any agent, whose warden died before it could sweep the workspace. */
export function abandonedRuns(home: string): RunMarker[] {
  return readAllMarks(home).filter((mark) => !isAlive(mark));
}

/** The agent's runs in progress, excluding those of its MCP servers. */
export function liveRuns(home: string, agent: string): RunIdentity[] {
  const live = readAllMarks(home).filter((mark) => mark.agent === agent && !mark.server && isAlive(mark));
  return [...new Map(live.map(({ run }) => [run.id, run])).values()];
}

export function runningAgents(home: string): Set<string> {
  return new Set(
    readAllMarks(home)
      .filter(isAlive)
      .map(({ agent }) => agent),
  );
}

/** The sweep plans of all runs in progress, apart from the run whose id is `except`. */
export function liveSweepPlans(home: string, except?: string): SweepPlan[] {
  return readAllMarks(home).flatMap((mark) =>
    mark.sweep && mark.run.id !== except && isAlive(mark) ? mark.sweep : [],
  );
}

/** The sweep plans of all runs that have a marker, including runs whose warden died. */
export function storedSweepPlans(home: string): SweepPlan[] {
  return readAllMarks(home).flatMap(({ sweep }) => sweep ?? []);
}

/** Returns the name of a running agent that can write one of these paths, if there is one. */
export function findAgentWritingIn(home: string, paths: readonly string[]): string | undefined {
  const reaches = (root: string): boolean => paths.some((path) => isWithin(path, root));
  return readAllMarks(home).find((mark) => isAlive(mark) && mark.sweep?.area.roots.some(reaches))?.agent;
}

function readAllMarks(home: string): RunMarker[] {
  const folder = join(home, "running");
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => name.endsWith(".json"))
    .flatMap((name) => readStored<RunMarker>(join(folder, name), FORMAT) ?? []);
}
