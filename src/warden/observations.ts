import { dirname } from "node:path";
import { ancestors, entryAt, isWithin } from "../paths.js";
import { isCrowded, type Observation } from "../sandbox/index.js";
import type { Boundary } from "./boundary.js";
import type { KernelEvent } from "./records.js";
import { recordedCommand } from "./redaction.js";

// The C library tries these by itself, and does without.
const SYSTEM_SOCKET = /^\/(?:var\/)?run\/(?:\.?nscd|systemd|avahi-daemon)|^\/var\/lib\/sss\/|^\/dev\/log$/;

type Refusal = Pick<KernelEvent, "refused" | "needs">;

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
      return { op: "call", pid, name: seen.call, refused: "a system call that the sandbox forbids" };
    case "socket":
      return isHostSocket(seen.path, boundary)
        ? { op: "socket", pid, path: seen.path, refused: "a socket of the host" }
        : undefined;
    case "move": {
      const refusal = refusalOf(seen.path, boundary, true) ?? refusalOf(seen.to, boundary, true);
      return { op: "move", pid, path: seen.path, to: seen.to, ...refusal };
    }
    default: {
      const refusal = refusalOf(seen.path, boundary, seen.kind === "remove");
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

function isHostSocket(path: string, { view }: Boundary): boolean {
  const isOwn = ["write", "private"].includes(view.accessTo(path));
  return !isOwn && !SYSTEM_SOCKET.test(path) && (entryAt(path)?.isSocket() ?? false);
}

function refusalOf(
  path: string,
  { view, installation, serverCode }: Boundary,
  unlinks: boolean,
): Refusal | undefined {
  if (path.startsWith("?")) return undefined; // Too deep to name, and so to judge.
  switch (view.accessTo(path)) {
    case "hidden":
      return { refused: "out of reach" };
    case "protected":
      if (serverCode.some((code) => isWithin(path, code))) return { refused: "an MCP server's code" };
      return installation && isWithin(path, installation)
        ? { refused: "Lorica itself is installed there", needs: installation }
        : { refused: "protected" };
    case "read":
    case "none":
      return { refused: "not writable", needs: narrowestGrant(path) };
    default:
      return unlinks && view.isFixed(path) ? { refused: "held in place" } : undefined;
  }
}

/** The file's folder, since programs write through neighbours; but never a folder that holds everything. */
function narrowestGrant(path: string): string {
  let grant = path;
  for (const folder of ancestors(path)) {
    if (dirname(folder) === "/" || isCrowded(folder)) break;
    grant = folder;
    if (entryAt(folder)) break;
  }
  return grant;
}
