import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { LoricaError, messageWithHint } from "../../base/errors.js";
import { builtFile } from "../../base/installation.js";
import type {
  VaultArguments,
  VaultOperation,
  VaultProcessOptions,
  VaultRequest,
  VaultResponse,
  VaultResult,
} from "./service.js";

const SERVICE_SCRIPT = builtFile("memory/process/service.js");

/**
 * Client for a vault that runs in a child process, so that the caller never holds the vault key. The IPC
 * channel is the only way to reach that process: it has no address, serves one agent's memory, and closes
 * when either side exits.
 */
export class RemoteVault {
  #child: ChildProcess | undefined;
  readonly #pending = new Map<number, (response: VaultResponse) => void>();
  #nextId = 0;

  constructor(
    private readonly options: VaultProcessOptions,
    private readonly environment: NodeJS.ProcessEnv,
  ) {}

  /**
   * Runs an operation, starting the process if necessary. A failure keeps its error code. Its hint is appended
   * to the message, because tool results and uplink errors carry only a message.
   */
  async ask<Name extends VaultOperation>(
    operation: Name,
    args: VaultArguments<Name>,
  ): Promise<VaultResult<Name>> {
    const request: VaultRequest = { id: this.#nextId++, operation, args };
    const { result, error } = await new Promise<VaultResponse>((resolve) => {
      this.#pending.set(request.id, resolve);
      this.#child ??= this.#start();
      this.#child.send(request, () => {}); // If the child has died, its exit handler fails the request.
    }).finally(() => this.#pending.delete(request.id));
    if (!error) return result as VaultResult<Name>;
    const cause = new LoricaError(error.code, error.message, error.hint);
    throw new LoricaError(error.code, messageWithHint(cause), undefined, { cause });
  }

  /**
   * Kills the process. That is safe, because acknowledged adds are durable and the index is saved as it
   * grows.
   */
  async close(): Promise<void> {
    const child = this.#child;
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  #start(): ChildProcess {
    const child = fork(SERVICE_SCRIPT, [JSON.stringify(this.options)], {
      cwd: this.options.home,
      env: this.environment,
      execArgv: [],
      detached: true,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const failPending = (): void => {
      if (this.#child !== child) return;
      this.#child = undefined;
      for (const [id, resolve] of this.#pending)
        resolve({ id, error: { code: "MEMORY_FAILED", message: "the vault's process ended" } });
    };
    return child
      .on("message", (response: VaultResponse) => this.#pending.get(response.id)?.(response))
      .on("error", failPending)
      .on("exit", failPending);
  }
}
