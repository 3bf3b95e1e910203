import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import type { Socket } from "node:net";
import { resolve } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { resolveHome } from "../../base/home.js";
import { COMMAND } from "../../base/installation.js";
import { isInSandbox } from "../../base/paths.js";
import type { MemoryOperation, ProposedAction, ProposedModelCall, Refused } from "./protocol.js";
import { type Permitted, Uplink } from "./uplink.js";
import { refusalError } from "./warden.js";

/** Under `lorica run`, the run decides all of these. */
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
 * An adapter's way to the gate and the memory. Under `lorica run` it leads to the warden. Elsewhere it starts
 * `lorica uplink` when first used, which closes the run however this program ends.
 */
export class HostLine {
  #uplink: Uplink | undefined;

  constructor(
    private readonly host: string,
    private readonly options: HostOptions = {},
  ) {
    // Heartbeats are due from the start of a run. If this fails, the first call tries again and says why.
    if (isInSandbox()) this.#reach().catch(() => {});
  }

  /** Any name will do for the tool. `signal` ends the wait for an operator. */
  async propose(action: ProposedAction, signal?: AbortSignal): Promise<Permitted | Refused> {
    return (await this.#reach()).propose({ ...action, tool: toolNameOf(action.tool) }, this.host, signal);
  }

  async proposeModelCall(call: ProposedModelCall): Promise<Permitted | Refused> {
    return (await this.#reach()).proposeModelCall(call, this.host);
  }

  /** Calls the memory tool of that name, through the gate. Throws code `CALL_REFUSED` if that refuses. */
  async memory(
    operation: MemoryOperation,
    args: Readonly<Record<string, unknown>>,
    signal?: AbortSignal,
  ): Promise<string> {
    const reply = await (await this.#reach()).ask({ type: "memory", operation, arguments: args }, signal);
    if (reply.allowed === false) throw refusalError(reply);
    return reply.text ?? "";
  }

  /** Like `memory("recall", args)`, but also reports whether the text contains memories and not just rules. */
  async recall(args: Readonly<Record<string, unknown>>): Promise<{ text: string; hasMemories: boolean }> {
    const reply = await (await this.#reach()).ask({ type: "memory", operation: "recall", arguments: args });
    if (reply.allowed === false) throw refusalError(reply);
    return { text: reply.text ?? "", hasMemories: reply.hasMemories ?? false };
  }

  /** Resolves once a run of its own is closed. A later call opens another. */
  async close(): Promise<void> {
    const uplink = this.#uplink;
    await uplink?.greeted.catch(() => {});
    await uplink?.close();
  }

  async #reach(): Promise<Uplink> {
    if (!this.#uplink?.isOpen)
      this.#uplink = isInSandbox() ? Uplink.connect(process.env.LORICA_POLICY) : this.#start();
    const uplink = this.#uplink;
    try {
      await uplink.greeted;
    } catch (error) {
      await uplink.close(); // So that the next call starts afresh, and sees a constitution that was mended.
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
    // Detached, since a program may well outlive a Ctrl-C. Its loaders and debugger are not for Lorica.
    const child = spawn(process.execPath, [COMMAND, "uplink", this.host, ...flags], {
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

/** A name that the gate takes, for a tool that its host may call anything. */
export function toolNameOf(name: string): string {
  return name
    .replace(/[^\w.:/-]/g, "_")
    .replace(/^(?=lorica__|$)/, "_")
    .slice(0, 200);
}
