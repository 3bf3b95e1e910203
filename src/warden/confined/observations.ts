// Turns the launcher's raw observations into events. Seccomp reports a call before it runs, so whether the
// call is refused is worked out here from the sandbox's mounts.
import { dirname } from "node:path";
import { isWithin, tryLstat } from "../../base/paths.js";
import { matchesAny } from "../../policy/constitution/patterns.js";
import type { KernelEvent } from "../../record/activity.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import { PrivateHome } from "../../sandbox/boundary/private-home.js";
import { type SuggestedGrant, suggestWriteGrant } from "../../sandbox/boundary/suggest-grants.js";
import type { Observation } from "../../sandbox/launcher/observation.js";
import { redactCommandLine } from "../session/records.js";
import { isOptionalSocket, isOptionalWrite, isProbe } from "./optional-access.js";

const FORBIDDEN_CALL = "a system call that the sandbox forbids";
const HOST_SOCKET = "a socket of the host";

/** Why the sandbox blocked something. It is only an `error` if programs are known to do without it. */
type Block = ({ readonly refused: string } & Partial<SuggestedGrant>) | { readonly error: string };

/**
 * Converts an observation into the event to record. Returns undefined if there is nothing worth recording.
 */
export function classifyObservation(seen: Observation, boundary: Boundary): KernelEvent | undefined {
  if (seen.kind === "restrained") return undefined;
  if (seen.kind === "stalled") return { op: "stall", ms: seen.ms };
  if (seen.kind === "decoy") return { op: "decoy", path: seen.path };
  const { pid } = seen;
  switch (seen.kind) {
    case "exec":
      return { op: "exec", pid, path: seen.path, argv: redactCommandLine(seen.argv, boundary.secrets) };
    case "forbidden":
    case "severe":
      return { op: "call", pid, name: seen.call, ...describeBlock(FORBIDDEN_CALL, isProbe(seen.call)) };
    case "socket":
      return isHostSocket(seen.path, boundary)
        ? { op: "socket", pid, path: seen.path, ...describeBlock(HOST_SOCKET, isOptionalSocket(seen.path)) }
        : undefined;
    case "move": {
      const refusal = findRefusal(seen.path, "remove", boundary) ?? findRefusal(seen.to, "replace", boundary);
      if (!refusal) PrivateHome.of(boundary.view)?.noteMove(seen.to);
      return { op: "move", pid, path: seen.path, to: seen.to, ...refusal };
    }
    default: {
      const refusal = findRefusal(seen.path, seen.kind, boundary);
      if (seen.kind === "mkdir") PrivateHome.of(boundary.view)?.noteFolder(seen.path);
      return isNoise(seen, refusal !== undefined, boundary)
        ? undefined
        : { op: seen.kind, pid, path: seen.path, ...refusal };
    }
  }
}

function isNoise(
  { kind, path }: Observation & { path: string },
  refused: boolean,
  { view, streams }: Boundary,
): boolean {
  // Programs tidy up by trying to remove each folder above a file. A pinned folder is not empty, so that
  // would fail anyway.
  if (kind === "remove") return view.isFixed(path) && (tryLstat(path)?.isDirectory() ?? false);
  // Programs reopen pipes, terminals and the user's own redirections through paths such as /dev/stdout.
  const isStream = !/^[/?]/.test(path) || path.startsWith("/memfd:") || (refused && streams.includes(path));
  return isStream || isWithin(path, "/proc") || view.accessTo(path) === "device";
}

function describeBlock(reason: string, isRoutine: boolean): Block {
  return isRoutine ? { error: reason } : { refused: reason };
}

function isHostSocket(path: string, { view }: Boundary): boolean {
  // A program inside may have created its own socket in a private folder, at the same path as one of the
  // host's.
  const isInRealHome = dirname(path) === view.privateHome || PrivateHome.of(view)?.lacksFolderOf(path);
  const isOwn = ["write", "private"].includes(view.accessTo(path)) && !isInRealHome;
  return !isOwn && (tryLstat(path)?.isSocket() ?? false);
}

function findRefusal(
  path: string,
  action: "write" | "mkdir" | "remove" | "replace",
  { view, installation, serverCode, upkeep }: Boundary,
): Block | undefined {
  if (path.startsWith("?")) return undefined; // The launcher could not name a path this deep.
  const access = view.accessTo(path);
  const isReadOnly = access === "read" || access === "none";
  const routine = upkeep ? [...upkeep.changes, ...(action === "remove" ? upkeep.removals : [])] : [];
  if ((isReadOnly || access === "protected") && (isOptionalWrite(path) || matchesAny(routine, path)))
    return { error: "not writable" };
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
    if (view.isHiddenByRule(path)) return { refused: "out of reach" };
    return {
      refused: "not writable",
      ...suggestWriteGrant(path, action === "replace" ? "write" : action, view),
    };
  }
  return (action === "remove" || action === "replace") && view.isFixed(path)
    ? { refused: "held in place" }
    : undefined;
}
