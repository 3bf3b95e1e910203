import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import type { Socket } from "node:net";
import { resolve } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { resolveHome } from "../../base/home.js";
import { COMMAND_SCRIPT } from "../../base/installation.js";
import { isInSandbox } from "../../base/paths.js";
import type { MemoryOperation, ProposedAction, ProposedModelCall, Refused } from "./protocol.js";
import { type Permitted, Uplink } from "./uplink.js";
import { refusalError } from "./warden.js";

/** Under `lorica run` these are ignored, and the run's own settings apply. */
export interface HostOptions {
  /** Default: `LORICA_AGENT`, or a name that derives from the workspace. */
  readonly agent?: string | undefined;
  /** Default: `LORICA_HOME`, or the platform's data folder. */
  readonly home?: string | undefined;
  /** The constitution's file. Default: the nearest `lorica.yaml`. */
  readonly policy?: string | undefined;
  /** Default: the current folder. */
  readonly workspace?: string | undefined;
}

/**
 * Gives a host adapter access to the gate and the memory. Under `lorica run` it connects to the warden.
 * Otherwise it starts a `lorica uplink` process on first use, which closes the run even if this program
 * crashes.
 */
export class HostClient {
  #uplink: Uplink | undefined;

  constructor(
    private readonly host: string,
    private readonly options: HostOptions = {},
  ) {
    // The warden expects heartbeats from the start. If connecting fails, the first call retries and reports
    // the error.
    if (isInSandbox()) this.#connect().catch(() => {});
  }

  /** The tool may have any name, which is sanitized here. Aborting `signal` ends the wait for an operator. */
  async propose(action: ProposedAction, signal?: AbortSignal): Promise<Permitted | Refused> {
    return (await this.#connect()).propose(
      { ...action, tool: sanitizeToolName(action.tool) },
      this.host,
      signal,
    );
  }

  async proposeModelCall(call: ProposedModelCall): Promise<Permitted | Refused> {
    return (await this.#connect()).proposeModelCall(call, this.host);
  }

  /**
   * Runs a memory operation, such as `add` or `recall`, through the gate, and returns its result as text. Throws code
   * `CALL_REFUSED` if the gate refuses.
   */
  async memory(
    operation: MemoryOperation,
    args: Readonly<Record<string, unknown>>,
    signal?: AbortSignal,
  ): Promise<string> {
    const reply = await (await this.#connect()).ask({ type: "memory", operation, arguments: args }, signal);
    if (reply.allowed === false) throw refusalError(reply);
    return reply.text ?? "";
  }

  /**
   * Like `memory("recall", args)`, but also reports whether the text contains memories and not just rules.
   */
  async recall(args: Readonly<Record<string, unknown>>): Promise<{ text: string; hasMemories: boolean }> {
    const reply = await (await this.#connect()).ask({ type: "memory", operation: "recall", arguments: args });
    if (reply.allowed === false) throw refusalError(reply);
    return { text: reply.text ?? "", hasMemories: reply.hasMemories ?? false };
  }

  /**
   * Disconnects, and resolves once any run that this client started is closed. A later call starts a new one.
   */
  async close(): Promise<void> {
    const uplink = this.#uplink;
    await uplink?.greeted.catch(() => {});
    await uplink?.close();
  }

  async #connect(): Promise<Uplink> {
    if (!this.#uplink?.isOpen)
      this.#uplink = isInSandbox() ? Uplink.connect(process.env.LORICA_POLICY) : this.#start();
    const uplink = this.#uplink;
    try {
      await uplink.greeted;
    } catch (error) {
      await uplink.close(); // The next call then starts a new process, which rereads the constitution.
      throw error;
    }
    return uplink;
  }

  #start(): Uplink {
    const { agent, home, policy, workspace } = this.options;
    if (workspace && !statSync(workspace, { throwIfNoEntry: false })?.isDirectory())
      throw new LoricaError("USAGE", `the workspace ${workspace} is not a folder`);
    const flags = [
      ...(agent ? [`--agent=${agent}`] : []),
      ...(policy ? [`--policy=${resolve(policy)}`] : []),
    ];
    // It is detached, so that it survives a Ctrl-C that the program handles. NODE_OPTIONS is removed, so that
    // the program's loaders and debugger do not apply to it.
    const child = spawn(process.execPath, [COMMAND_SCRIPT, "uplink", this.host, ...flags], {
      cwd: workspace,
      env: { ...process.env, LORICA_HOME: resolveHome(home), NODE_OPTIONS: undefined },
      stdio: ["pipe", "pipe", "inherit"],
      detached: true,
      windowsHide: true,
    });
    child.on("error", (error) => process.emitWarning(`Lorica did not start: ${error.message}`)).unref();
    return new Uplink(child.stdout as Socket, child.stdin as Socket);
  }
}

/** Turns any tool name into one that the gate accepts, and that cannot pass for one of Lorica's own tools. */
export function sanitizeToolName(name: string): string {
  return name
    .replace(/[^\w.:/-]/g, "_")
    .replace(/^(?=lorica__|$)/, "_")
    .slice(0, 200);
}
