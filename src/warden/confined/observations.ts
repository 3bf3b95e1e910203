import { dirname } from "node:path";
import { entryAt, isWithin } from "../../base/paths.js";
import type { KernelEvent } from "../../record/activity.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import { type Grant, writeGrant } from "../../sandbox/boundary/path-grants.js";
import { PrivateHome } from "../../sandbox/boundary/private-home.js";
import type { Observation } from "../../sandbox/launcher/observation.js";
import { isOptionalSocket, isOptionalWrite, isProbe } from "../routine.js";
import { recordedCommand } from "../session/redaction.js";

const FORBIDDEN_CALL = "a system call that the sandbox forbids";
const HOST_SOCKET = "a socket of the host";

/** Why the sandbox stopped something: a refusal, or only an error if programs are known to do without. */
type Refusal = ({ readonly refused: string } & Partial<Grant>) | { readonly error: string };

/** Says what an observation amounts to, given what the sandbox allows. Nothing, if it is no action at all. */
export function judge(seen: Observation, boundary: Boundary): KernelEvent | undefined {
  if (seen.kind === "restrained") return undefined;
  if (seen.kind === "stalled") return { op: "stall", ms: seen.ms };
  if (seen.kind === "decoy") return { op: "decoy", path: seen.path };
  const { pid } = seen;
  switch (seen.kind) {
    case "exec":
      return { op: "exec", pid, path: seen.path, argv: recordedCommand(seen.argv, boundary.secrets) };
    case "forbidden":
    case "severe":
      return { op: "call", pid, name: seen.call, ...stopped(FORBIDDEN_CALL, isProbe(seen.call)) };
    case "socket":
      return isHostSocket(seen.path, boundary)
        ? { op: "socket", pid, path: seen.path, ...stopped(HOST_SOCKET, isOptionalSocket(seen.path)) }
        : undefined;
    case "move": {
      const refusal = refusalOf(seen.path, "remove", boundary) ?? refusalOf(seen.to, "replace", boundary);
      if (!refusal) PrivateHome.of(boundary.view)?.noteMove(seen.to);
      return { op: "move", pid, path: seen.path, to: seen.to, ...refusal };
    }
    default: {
      const refusal = refusalOf(seen.path, seen.kind, boundary);
      if (seen.kind === "mkdir") PrivateHome.of(boundary.view)?.noteFolder(seen.path);
      return isNoAction(seen, refusal !== undefined, boundary)
        ? undefined
        : { op: seen.kind, pid, path: seen.path, ...refusal };
    }
  }
}

function isNoAction(
  { kind, path }: Observation & { path: string },
  refused: boolean,
  { view, streams }: Boundary,
): boolean {
  // Programs tidy up by trying to remove each folder above a file. A pinned one is not empty anyway.
  if (kind === "remove") return view.isFixed(path) && (entryAt(path)?.isDirectory() ?? false);
  // Pipes, terminals and the user's own redirections, opened anew through /dev/stdout and the like.
  const isStream = !/^[/?]/.test(path) || path.startsWith("/memfd:") || (refused && streams.includes(path));
  return isStream || isWithin(path, "/proc") || view.accessTo(path) === "device";
}

function stopped(reason: string, isRoutine: boolean): Refusal {
  return isRoutine ? { error: reason } : { refused: reason };
}

function isHostSocket(path: string, { view }: Boundary): boolean {
  // A program inside may have made its own in a private folder, under the same name as one of the host's.
  const isInRealHome = dirname(path) === view.privateHome || PrivateHome.of(view)?.lacksFolderOf(path);
  const isOwn = ["write", "private"].includes(view.accessTo(path)) && !isInRealHome;
  return !isOwn && (entryAt(path)?.isSocket() ?? false);
}

function refusalOf(
  path: string,
  action: "write" | "mkdir" | "remove" | "replace",
  { view, installation, serverCode }: Boundary,
): Refusal | undefined {
  if (path.startsWith("?")) return undefined; // Too deep to name, and so to judge.
  const access = view.accessTo(path);
  const isReadOnly = access === "read" || access === "none";
  if ((isReadOnly || access === "protected") && isOptionalWrite(path)) return { error: "not writable" };
  if (access === "hidden") return { refused: "out of reach" };
  if (access === "protected") {
    if (serverCode.some((code) => isWithin(path, code))) return { refused: "an MCP server's code" };
    return installation && isWithin(path, installation)
      ? { refused: "Lorica itself is installed there", needs: installation }
      : { refused: "protected" };
  }
  if (
    isReadOnly ||
    ((action === "write" || action === "replace") && PrivateHome.of(view)?.failsToWrite(path))
  ) {
    if (view.isBarred(path)) return { refused: "out of reach" };
    return { refused: "not writable", ...writeGrant(path, action === "replace" ? "write" : action, view) };
  }
  return (action === "remove" || action === "replace") && view.isFixed(path)
    ? { refused: "held in place" }
    : undefined;
}
