import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { writeDurably, writing } from "../../base/files.js";
import { isWithin } from "../../base/paths.js";
import { checkedJson, readStored } from "../../base/stored.js";
import type { Session } from "../../record/envelope.js";
import { readSetting } from "../boundary/settings.js";
import type { SweepOrder } from "./sweep.js";

const FORMAT = {
  version: 1,
  hasChecksum: true,
  code: "RUN_MARK_UNREADABLE",
  cure: "check the repositories of that unfinished run for hooks and config by hand, then remove it",
} as const;

/** Lies on disk from before a run starts until its workspace has been swept. */
export interface RunMark {
  readonly agent: string;
  readonly run: Session;
  readonly server?: string | undefined;
  /** In place of the run's id, where several processes keep one run. */
  readonly name?: string;
  readonly warden: { readonly pid: number; readonly birth: string | undefined };
  readonly sweep?: SweepOrder;
}

function markPath(home: string, runId: string): string {
  return join(home, "running", `${runId}.json`);
}

/** Tells a living process from a later one with the same number. */
function birthOf(pid: number): string | undefined {
  const stat = readSetting(`/proc/${pid}/stat`);
  const [state, ...fields] = stat?.slice(stat.lastIndexOf(")") + 2).split(" ") ?? [];
  return state && state !== "Z"
    ? `${readSetting("/proc/sys/kernel/random/boot_id")} ${fields[18]}`
    : undefined;
}

export function markRun(home: string, mark: Omit<RunMark, "warden">): void {
  const warden = { pid: process.pid, birth: birthOf(process.pid) };
  writeDurably(markPath(home, mark.name ?? mark.run.id), checkedJson(FORMAT, { ...mark, warden }));
}

export function unmarkRun(home: string, runId: string): void {
  const path = markPath(home, runId);
  writing(path, () => rmSync(path, { force: true }));
}

function isAlive({ warden }: RunMark): boolean {
  if (process.platform === "linux") return birthOf(warden.pid) === warden.birth;
  try {
    return process.kill(warden.pid, 0);
  } catch {
    return false;
  }
}

export function isRunning(home: string, runId: string): boolean {
  const mark = /^[\w-]+$/.test(runId) ? readStored<RunMark>(markPath(home, runId), FORMAT) : undefined;
  return mark !== undefined && isAlive(mark);
}

/** The runs, of any agent, whose warden died before it could sweep. */
export function abandonedRuns(home: string): RunMark[] {
  return allMarks(home).filter((mark) => !isAlive(mark));
}

/** Without those of its servers. */
export function liveRuns(home: string, agent: string): Session[] {
  const live = allMarks(home).filter((mark) => mark.agent === agent && !mark.server && isAlive(mark));
  return [...new Map(live.map(({ run }) => [run.id, run])).values()];
}

export function runningAgents(home: string): Set<string> {
  return new Set(
    allMarks(home)
      .filter(isAlive)
      .map(({ agent }) => agent),
  );
}

/** Those of the runs under way, but for the one with the id `except`. */
export function liveSweepOrders(home: string, except?: string): SweepOrder[] {
  return allMarks(home).flatMap((mark) =>
    mark.sweep && mark.run.id !== except && isAlive(mark) ? mark.sweep : [],
  );
}

/** Also those of runs that were cut short. */
export function storedSweepOrders(home: string): SweepOrder[] {
  return allMarks(home).flatMap(({ sweep }) => sweep ?? []);
}

/** An agent that is running now, and can write one of these paths. */
export function agentWritingIn(home: string, paths: readonly string[]): string | undefined {
  const reaches = (root: string): boolean => paths.some((path) => isWithin(path, root));
  return allMarks(home).find((mark) => isAlive(mark) && mark.sweep?.area.roots.some(reaches))?.agent;
}

function allMarks(home: string): RunMark[] {
  const folder = join(home, "running");
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => name.endsWith(".json"))
    .flatMap((name) => readStored<RunMark>(join(folder, name), FORMAT) ?? []);
}
