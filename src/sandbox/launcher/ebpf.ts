import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { errorCode, LoricaError } from "../../base/errors.js";
import { buildCure, describeErrno, LAUNCHER } from "./failures.js";
import type { Sandbox } from "./launcher.js";
import { decodeFrames, encodeFrame, type Frame } from "./wire.js";

const PRIVILEGES = "run Lorica as root, outside any container that withholds CAP_BPF or CAP_PERFMON";
const KERNEL = "use a kernel with CONFIG_BPF_EVENTS, CONFIG_FTRACE_SYSCALLS and CONFIG_DEBUG_INFO_BTF";

/** An open that has returned. One for writing is reported only if permission was denied. */
export interface Open {
  readonly kind: "read" | "write";
  readonly pid: number;
  /** 0 if it succeeded. */
  readonly errno: number;
  /**
   * The file that was opened; else the path that was asked for, made absolute. It starts with "?" if it
   * lies too deep to name, and is empty for a pipe and whatever else has no place in the sandbox's tree.
   */
  readonly path: string;
}

export interface OpenCounts {
  readonly seen: number;
  /** Opens of the sandbox that the kernel could not pass on. */
  readonly lost: number;
  /** System calls, of any process and any kind, for which the kernel did not run the observer. */
  readonly skipped: number;
}

interface Listener {
  /** Nothing more is read while this is pending, and in time the kernel counts losses. */
  room(): Promise<void>;
  observe(open: Open): void;
}

/** The line to native/ebpf, which watches the opens of one sandbox. It cannot outlive this process. */
export class EbpfObserver {
  readonly #wire: Socket;
  readonly #frames: AsyncGenerator<Frame>;

  private constructor(
    private readonly child: ChildProcess,
    private readonly sandbox: Sandbox,
  ) {
    this.#wire = child.stdio[3] as Socket;
    this.#wire.on("error", () => {}); // Reading reports it.
    this.#frames = decodeFrames(this.#wire);
  }

  /**
   * Call it between building and running. By then the launcher has made its last open in `cgroup`,
   * and the command waits in its first exec. End with `release`.
   */
  static async attach(sandbox: Sandbox, cgroup: string | undefined): Promise<EbpfObserver> {
    // The launcher does without a cgroup that it cannot enter, and the observer would then see nothing.
    if (!cgroup || sandbox.freezer !== "cgroup")
      throw unavailable(
        "this user cannot give the sandbox a cgroup v2 of its own",
        process.getuid?.() === 0 ? "mount cgroup2, and make it writable" : PRIVILEGES,
      );
    // Detached, so that it does not hear the user's Ctrl-Z.
    const child = spawn(join(dirname(LAUNCHER), "lorica-ebpf"), [cgroup], {
      stdio: ["ignore", "ignore", "ignore", "pipe"],
      env: {},
      detached: true,
    });
    await once(child, "spawn").catch((error) =>
      Promise.reject(unavailable(`its program cannot be started (${errorCode(error)})`, buildCure())),
    );
    const observer = new EbpfObserver(child, sandbox);
    const answer = await observer.#next();
    if (answer?.[0] === "ready") return observer;
    observer.release();
    throw explain(answer);
  }

  /** Resolves after `finish`, once every open has been told. Rejects as soon as the observer is lost. */
  async run(listener: Listener): Promise<OpenCounts> {
    let seen = 0;
    for (;;) {
      const [kind, first, second, path = ""] = (await this.#next()) ?? [];
      if (kind === "finished") return { seen, lost: Number(first), skipped: Number(second) };
      // So that no read is told before the start of the program that made it.
      if (kind === "batch") await this.sandbox.sync();
      else if (kind === "read" || kind === "write") {
        seen++;
        listener.observe({ kind, pid: Number(first), errno: Number(second), path });
        await listener.room();
      } else throw new LoricaError("EBPF_LOST", "the eBPF observer ended, and reads went unrecorded");
    }
  }

  /** Call it once the sandbox is empty. */
  finish(): void {
    this.child.kill("SIGCONT"); // If someone has stopped it, the run would never close.
    if (this.#wire.writable) this.#wire.write(encodeFrame(["finish"]));
  }

  release(): void {
    this.child.kill("SIGKILL");
    this.child.unref(); // The kernel takes its time to detach a program.
    this.#wire.destroy();
  }

  async #next(): Promise<Frame | undefined> {
    try {
      return (await this.#frames.next()).value;
    } catch {
      return undefined;
    }
  }
}

function unavailable(cause: string, cure: string): LoricaError {
  return new LoricaError(
    "EBPF_UNAVAILABLE",
    `record.reads needs the eBPF observer, and ${cause}`,
    `${cure}; or do without record.reads`,
  );
}

function explain(frame: Frame | undefined): LoricaError {
  if (!frame) return unavailable("it ended as it started", buildCure());
  const [, step, subject, errno] = frame;
  const reason = `${[step, subject].join(" ").trim()}: ${describeErrno(Number(errno))}`;
  if (Number(errno) === constants.errno.EPERM)
    return unavailable(`this user may not load it (${reason})`, PRIVILEGES);
  if (step === "program")
    return unavailable(
      `the kernel rejected it (${reason})`,
      `${KERNEL}, that is not locked down for confidentiality`,
    );
  return unavailable(`the kernel lacks what it needs (${reason})`, KERNEL);
}
