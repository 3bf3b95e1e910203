import { existsSync } from "node:fs";
import { constants } from "node:os";
import { normalize } from "node:path";
import { entryAt, traceAgentsPath } from "../../base/paths.js";
import type { KernelEvent } from "../../record/activity.js";
import { readGrant } from "../../sandbox/boundary/path-grants.js";
import type { FileView } from "../../sandbox/boundary/view.js";
import type { Open } from "../../sandbox/launcher/ebpf.js";
import { isOptionalRead } from "../routine.js";

const REMEMBERED_CHARACTERS_MAX = 8 << 20;
const ENTRY_OVERHEAD_CHARACTERS = 64;
const OUT_OF_REACH = "out of reach";
const UNSEEN = "not readable";
const DENIED = "permission denied";
// The sandbox has its own of the first two. The C library tries the rest by itself, and does without.
const NEVER_THE_HOSTS = /^\/(?:proc|dev\/(?:fd|pts|std\w+)|(?:var\/)?run\/(?:\.?nscd|systemd))(?:\/|$)/;

type FileEvent = KernelEvent & { readonly path: string };

/** Turns the opens of one sandbox into events: one for each file that was read, and for each that was refused. */
export class Reads {
  readonly #told = new Set<string>();
  #characters = 0;

  constructor(private readonly view: FileView) {}

  /** Nothing, if it has been told before or amounts to nothing. */
  news(open: Open): KernelEvent | undefined {
    const event = open.path ? judge(open, this.view) : undefined;
    if (!event) return undefined;
    const key = `${event.op} ${event.refused} ${event.path}`;
    if (this.#told.has(key)) return undefined;
    this.#characters += key.length + ENTRY_OVERHEAD_CHARACTERS;
    if (this.#characters > REMEMBERED_CHARACTERS_MAX) {
      this.#told.clear();
      this.#characters = 0;
    }
    this.#told.add(key);
    return event;
  }
}

function judge({ kind, pid, errno, path: given }: Open, view: FileView): FileEvent | undefined {
  if (errno === 0) {
    // An empty folder stands in for a hidden one, so listing it succeeds.
    const isStandIn = view.hidden.includes(given) && entryAt(given)?.isDirectory();
    const path = given.replace(/^\/proc\/\d+(?:\/task\/\d+)?(?=\/|$)/, "/proc/*");
    return { op: "read", pid, path, ...(isStandIn && { refused: OUT_OF_REACH }) };
  }
  // What the sandbox does not show seems not to exist. Only the host can tell that from a mere probe.
  if (errno === constants.errno.ENOENT && !existsSync(given)) return undefined;
  const named = normalize(given);
  if (named === "/proc/1/environ") return undefined; // `ps` tries that of every process, and init has none.
  const real = onHost(given);
  const path = real ?? named;
  // Seccomp has told of every write that the sandbox refuses. That leaves those that a file's own mode did.
  if (kind === "write")
    return view.accessTo(path) === "write" ? { op: "write", pid, path, refused: DENIED } : undefined;
  if (errno !== constants.errno.ENOENT)
    return { op: "read", pid, path, refused: view.accessTo(path) === "hidden" ? OUT_OF_REACH : DENIED };

  const unseen = real && [real, named].find((each) => isUnseen(each, view));
  if (!unseen) return undefined;
  if (view.isBarred(real)) return { op: "read", pid, path: real, refused: OUT_OF_REACH };
  const outcome = isOptionalRead(named) ? { error: UNSEEN } : { refused: UNSEEN, ...readGrant(unseen, view) };
  return { op: "read", pid, path: unseen, ...outcome };
}

/** Where the path leads on the host, if it means anything there. */
function onHost(path: string): string | undefined {
  if (path.startsWith("?") || NEVER_THE_HOSTS.test(normalize(path))) return undefined;
  try {
    const real = traceAgentsPath(path);
    return NEVER_THE_HOSTS.test(real) ? undefined : real;
  } catch {
    return undefined; // Too winding, or through a broken mount. Neither should end the run.
  }
}

function isUnseen(path: string, view: FileView): boolean {
  return ["none", "hidden", "private"].includes(view.accessTo(path));
}
