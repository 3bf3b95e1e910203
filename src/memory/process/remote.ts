import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { LoricaError } from "../../base/errors.js";
import { builtFile } from "../../base/installation.js";
import type { Answer, Charter, Operations, Question } from "./service.js";

const SERVICE = builtFile("memory/process/service.js");

/**
 * A vault in a process of its own, so that whoever asks never holds its key. The channel between the two is the
 * only way in: it has no address, reaches one agent's memory, and ends when either process does.
 */
export class RemoteVault {
  #child: ChildProcess | undefined;
  readonly #waiting = new Map<number, (answer: Answer) => void>();
  #asked = 0;

  constructor(
    private readonly charter: Charter,
    private readonly environment: NodeJS.ProcessEnv,
  ) {}

  ask<Name extends keyof Operations>(
    operation: Name,
    given: Parameters<Operations[Name]>[0],
  ): Promise<string> {
    const question: Question = { id: this.#asked++, operation, given };
    return new Promise((resolve, reject) => {
      this.#waiting.set(question.id, ({ text, error }) => {
        this.#waiting.delete(question.id);
        if (error === undefined) resolve(text ?? "");
        else reject(new LoricaError("MEMORY_FAILED", error));
      });
      this.#child ??= this.#start();
      this.#child.send(question, () => {}); // If it has gone, its end answers.
    });
  }

  /** Every add that was answered is durable, and the index is kept as it grows, so nothing needs more time. */
  async close(): Promise<void> {
    const child = this.#child;
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  #start(): ChildProcess {
    const options = { cwd: this.charter.home, env: this.environment, execArgv: [], detached: true };
    const child = fork(SERVICE, [JSON.stringify(this.charter)], {
      ...options,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const end = (): void => {
      if (this.#child !== child) return;
      this.#child = undefined;
      for (const [id, settle] of this.#waiting) settle({ id, error: "the vault's process ended" });
    };
    return child
      .on("message", (answer: Answer) => this.#waiting.get(answer.id)?.(answer))
      .on("error", end)
      .on("exit", end);
  }
}
