import { existsSync } from "node:fs";
import { constants } from "node:os";
import { normalize } from "node:path";
import { resolveAgentPath, tryLstat } from "../../base/paths.js";
import type { KernelEvent } from "../../record/activity.js";
import { suggestReadGrant } from "../../sandbox/boundary/suggest-grants.js";
import type { FileView } from "../../sandbox/boundary/view.js";
import type { ObservedOpen } from "../../sandbox/launcher/ebpf.js";
import { isOptionalRead } from "./optional-access.js";

const REMEMBERED_CHARACTERS_MAX = 8 << 20;
const ENTRY_OVERHEAD_CHARACTERS = 64;
const OUT_OF_REACH = "out of reach";
const UNSEEN = "not readable";
const DENIED = "permission denied";
// The sandbox has its own /proc and /dev. The C library tries the others unasked, and does without them.
const NOT_ON_HOST = /^\/(?:proc|dev\/(?:fd|pts|std\w+)|(?:var\/)?run\/(?:\.?nscd|systemd))(?:\/|$)/;

type FileEvent = KernelEvent & { readonly path: string };

/**
 * Turns the opens that eBPF observes into events: one for each file that was read, and one for each that was
 * refused.
 */
export class ReadFilter {
  readonly #recorded = new Set<string>();
  #characters = 0;

  constructor(private readonly view: FileView) {}

  /** Returns the event for an open, or undefined if it is a repeat or not worth recording. */
  toEvent(open: ObservedOpen): KernelEvent | undefined {
    const event = open.path ? classifyOpen(open, this.view) : undefined;
    if (!event) return undefined;
    const key = `${event.op} ${event.refused} ${event.path}`;
    if (this.#recorded.has(key)) return undefined;
    this.#characters += key.length + ENTRY_OVERHEAD_CHARACTERS;
    if (this.#characters > REMEMBERED_CHARACTERS_MAX) {
      this.#recorded.clear();
      this.#characters = 0;
    }
    this.#recorded.add(key);
    return event;
  }
}

function classifyOpen(
  { kind, pid, errno, path: given }: ObservedOpen,
  view: FileView,
): FileEvent | undefined {
  if (errno === 0) {
    // A hidden folder is replaced by an empty one, so opening it succeeds.
    const isPlaceholder = view.hidden.includes(given) && tryLstat(given)?.isDirectory();
    const path = given.replace(/^\/proc\/\d+(?:\/task\/\d+)?(?=\/|$)/, "/proc/*");
    return { op: "read", pid, path, ...(isPlaceholder && { refused: OUT_OF_REACH }) };
  }
  // A file that the sandbox hides also gives ENOENT. If it is missing on the host too, nothing was refused.
  if (errno === constants.errno.ENOENT && !existsSync(given)) return undefined;
  const named = normalize(given);
  if (named === "/proc/1/environ") return undefined; // `ps` tries this for every process, and init has none.
  const real = resolveOnHost(given);
  const path = real ?? named;
  // Seccomp has already reported every write that the sandbox refuses. Only those denied by the file's mode
  // remain.
  if (kind === "write")
    return view.accessTo(path) === "write" ? { op: "write", pid, path, refused: DENIED } : undefined;
  if (errno !== constants.errno.ENOENT)
    return { op: "read", pid, path, refused: view.accessTo(path) === "hidden" ? OUT_OF_REACH : DENIED };

  const unseen = real && [real, named].find((each) => isUnseen(each, view));
  if (!unseen) return undefined;
  if (view.isHiddenByRule(real)) return { op: "read", pid, path: real, refused: OUT_OF_REACH };
  const outcome = isOptionalRead(named)
    ? { error: UNSEEN }
    : { refused: UNSEEN, ...suggestReadGrant(unseen, view) };
  return { op: "read", pid, path: unseen, ...outcome };
}

/** Resolves the path on the host. Returns undefined if it has no meaning there. */
function resolveOnHost(path: string): string | undefined {
  if (path.startsWith("?") || NOT_ON_HOST.test(normalize(path))) return undefined;
  try {
    const real = resolveAgentPath(path);
    return NOT_ON_HOST.test(real) ? undefined : real;
  } catch {
    return undefined; // Too many links, or a broken mount. Neither should end the run.
  }
}

function isUnseen(path: string, view: FileView): boolean {
  return ["none", "hidden", "private"].includes(view.accessTo(path));
}
