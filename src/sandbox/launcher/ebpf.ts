import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { errorCode, LoricaError } from "../../base/errors.js";
import { describeErrno, LAUNCHER, nativeBuildHint } from "./failures.js";
import type { Sandbox } from "./launcher.js";
import { decodeFrames, encodeFrame, type LauncherFrame } from "./wire.js";

const PRIVILEGES_HINT = "run Lorica as root, outside any container that withholds CAP_BPF or CAP_PERFMON";
const KERNEL_HINT = "use a kernel with CONFIG_BPF_EVENTS, CONFIG_FTRACE_SYSCALLS and CONFIG_DEBUG_INFO_BTF";

/** A completed `open` call. An open for writing is reported only if permission was denied. */
export interface ObservedOpen {
  readonly kind: "read" | "write";
  readonly pid: number;
  /** 0 if it succeeded. */
  readonly errno: number;
  /**
   * The file that was opened or, after a failure, the absolute form of the requested path. It starts with "?"
   * if the path is too deep to resolve, and is empty for a pipe or anything else outside the sandbox's tree.
   */
  readonly path: string;
}

export interface OpenCounts {
  readonly seen: number;
  /** The sandbox's opens that the kernel had to drop. */
  readonly lost: number;
  /** System calls, of any process and any kind, for which the kernel did not run the observer. */
  readonly skipped: number;
}

interface Listener {
  /**
   * Applies backpressure: nothing more is read while this is pending, and eventually the kernel drops opens.
   */
  waitForCapacity(): Promise<void>;
  observe(open: ObservedOpen): void;
}

/** Controls the program in native/ebpf, which reports one sandbox's opens and cannot outlive this process. */
export class EbpfObserver {
  readonly #wire: Socket;
  readonly #frames: AsyncGenerator<LauncherFrame>;

  private constructor(
    private readonly child: ChildProcess,
    private readonly sandbox: Sandbox,
  ) {
    this.#wire = child.stdio[3] as Socket;
    this.#wire.on("error", () => {}); // Reading reports it.
    this.#frames = decodeFrames(this.#wire);
  }

  /**
   * Starts the observer. Call it between `Sandbox.build` and `run`, when the launcher has made its last open
   * in `cgroup` and the command is waiting in its first exec. End with `release`.
   */
  static async attach(sandbox: Sandbox, cgroup: string | undefined): Promise<EbpfObserver> {
    // The launcher carries on without a cgroup that it cannot enter, and the observer would then see nothing.
    if (!cgroup || sandbox.freezer !== "cgroup")
      throw unavailable(
        "this user cannot give the sandbox a cgroup v2 of its own",
        process.getuid?.() === 0 ? "mount cgroup2, and make it writable" : PRIVILEGES_HINT,
      );
    // It is detached so that the user's Ctrl-Z does not stop it.
    const child = spawn(join(dirname(LAUNCHER), "lorica-ebpf"), [cgroup], {
      stdio: ["ignore", "ignore", "ignore", "pipe"],
      env: {},
      detached: true,
    });
    await once(child, "spawn").catch((error) =>
      Promise.reject(unavailable(`its program cannot be started (${errorCode(error)})`, nativeBuildHint())),
    );
    const observer = new EbpfObserver(child, sandbox);
    const answer = await observer.#next();
    if (answer?.[0] === "ready") return observer;
    observer.release();
    throw explain(answer);
  }

  /** Resolves after `finish`, once every open has been reported. Rejects as soon as the observer is lost. */
  async run(listener: Listener): Promise<OpenCounts> {
    let seen = 0;
    for (;;) {
      const [kind, first, second, path = ""] = (await this.#next()) ?? [];
      if (kind === "finished") return { seen, lost: Number(first), skipped: Number(second) };
      // Syncing keeps a read from being reported before the exec of the program that made it.
      if (kind === "batch") await this.sandbox.sync();
      else if (kind === "read" || kind === "write") {
        seen++;
        listener.observe({ kind, pid: Number(first), errno: Number(second), path });
        await listener.waitForCapacity();
      } else throw new LoricaError("EBPF_LOST", "the eBPF observer ended, and reads went unrecorded");
    }
  }

  /** Asks the observer to report what remains. Call it once the sandbox has no processes. */
  finish(): void {
    this.child.kill("SIGCONT"); // If someone has stopped it, the run would never close.
    if (this.#wire.writable) this.#wire.write(encodeFrame(["finish"]));
  }

  release(): void {
    this.child.kill("SIGKILL");
    this.child.unref(); // The kernel is slow to detach an eBPF program.
    this.#wire.destroy();
  }

  async #next(): Promise<LauncherFrame | undefined> {
    try {
      return (await this.#frames.next()).value;
    } catch {
      return undefined;
    }
  }
}

function unavailable(cause: string, remedy: string): LoricaError {
  return new LoricaError(
    "EBPF_UNAVAILABLE",
    `record.reads needs the eBPF observer, and ${cause}`,
    `${remedy}; or turn off record.reads`,
  );
}

function explain(frame: LauncherFrame | undefined): LoricaError {
  if (!frame) return unavailable("it exited right after starting", nativeBuildHint());
  const [, step, subject, errno] = frame;
  const reason = `${[step, subject].join(" ").trim()}: ${describeErrno(Number(errno))}`;
  if (Number(errno) === constants.errno.EPERM)
    return unavailable(`this user may not load it (${reason})`, PRIVILEGES_HINT);
  if (step === "program")
    return unavailable(
      `the kernel rejected it (${reason})`,
      `${KERNEL_HINT}, that is not locked down for confidentiality`,
    );
  return unavailable(`the kernel lacks what it needs (${reason})`, KERNEL_HINT);
}
