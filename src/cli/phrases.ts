// How events, changes and endings are put into words, the same in `run` and in `log`.
import { relative } from "node:path";
import { hostAndPort } from "../constitution/index.js";
import { isWithin } from "../paths.js";
import { shellWord } from "../shell.js";
import type { Closing, Happening } from "../warden/index.js";
import type { Quarantined } from "../workspace/index.js";
import { count } from "./output.js";

const EXAMPLES_MAX = 4;
const LIMIT_FLAGS = { time: "--max-time", memory: "--max-memory", processes: "--max-processes" } as const;

export function shortPath(path: string, workspace: string): string {
  return workspace && isWithin(path, workspace) ? relative(workspace, path) || "." : path;
}

export function shortId(id: string): string {
  return id.slice(0, 8);
}

export function duration(ms: number): string {
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60
    ? `${minutes} min ${Math.floor(ms / 1000) % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** "a, b, c, d and 1,200 more", where `names` may be only the first of `total`. */
export function some(names: readonly string[], total: number = names.length): string {
  const shown = names.slice(0, EXAMPLES_MAX);
  return shown.join(", ") + (total > shown.length ? ` and ${count(total - shown.length, "other")}` : "");
}

/** What was attempted, as the object of "refused". */
export function attempt(event: Happening, workspace: string): string {
  switch (event.op) {
    case "exec":
      return event.argv.map(shellWord).join(" ");
    case "call":
      return `call ${event.name}`;
    case "lookup":
    case "connect":
      return `connect to ${hostAndPort(event.host, event.port)}`;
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

export function refusal(event: Happening, workspace: string): string {
  const flag =
    event.needs &&
    `; allow with ${"host" in event ? "--allow-host" : "--allow-write"} ${shellWord(event.needs)}`;
  return `${attempt(event, workspace)} (${event.refused}${flag ?? ""})`;
}

export function quarantined({ path, reason, movedTo, error }: Quarantined, workspace: string): string {
  const fate = movedTo
    ? `kept as ${shortPath(movedTo, workspace)}`
    : `STILL IN PLACE, do not run git there (${error})`;
  return `${shortPath(path, workspace)}: ${reason}; ${fate}`;
}

export function ending({ code, limit, error }: Closing, durationMs: number): string {
  if (limit)
    return `ended by Lorica at its ${limit} limit after ${duration(durationMs)}; raise it with ${LIMIT_FLAGS[limit]}`;
  return `exit ${code} after ${duration(durationMs)}${error ? ` (${error})` : ""}`;
}
