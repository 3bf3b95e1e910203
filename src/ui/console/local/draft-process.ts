import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import type { ErrorCode } from "../../../base/error-codes.js";
import { LoricaError } from "../../../base/errors.js";
import { builtFile } from "../../../base/installation.js";
import type { OpenAgent } from "../../../warden/operator/open-agent.js";
import type { DRAFT_VIEWS } from "./draft-views.js";

const SCRIPT = builtFile("ui/console/local/draft-process-main.js");
/** The process keeps the list of a draft's files, which can be large, so it ends when it is not in use. */
const IDLE_MS = 5 * 60_000;

type Views = typeof DRAFT_VIEWS;

export interface DraftMessage {
  readonly home: string;
  readonly agent: string;
  readonly view: keyof Views;
  readonly request: object;
}

export interface DraftAnswer {
  readonly result?: unknown;
  readonly failure?: { readonly code: string; readonly message: string; readonly hint: string | undefined };
}

/** Reviews and applies drafts in a child process, so that the console can answer held calls meanwhile. */
export class DraftProcess {
  /** The child answers in the order in which it was asked. */
  #current: { child: ChildProcess; waiting: ((answer: DraftAnswer) => void)[] } | undefined;
  #lastAnswer: Promise<DraftAnswer> | undefined;
  #idle: NodeJS.Timeout | undefined;

  async call<View extends keyof Views>(
    { home, name }: OpenAgent,
    view: View,
    request: Parameters<Views[View]>[1],
  ): Promise<Awaited<ReturnType<Views[View]>>> {
    clearTimeout(this.#idle);
    const { child, waiting } = this.#current ?? this.#start();
    this.#lastAnswer = new Promise<DraftAnswer>((resolve) => {
      waiting.push(resolve);
      child.send({ home, agent: name, view, request } satisfies DraftMessage);
    });
    const { result, failure } = await this.#lastAnswer;
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.#current?.waiting.length === 0 && this.close(), IDLE_MS).unref();
    if (failure) throw new LoricaError(failure.code as ErrorCode, failure.message, failure.hint);
    return result as Awaited<ReturnType<Views[View]>>;
  }

  /** Waits for the work in progress, so that ending the console does not cut an apply short. */
  async close(): Promise<void> {
    const child = this.#current?.child;
    this.#current = undefined;
    await this.#lastAnswer;
    if (!child?.connected) return;
    child.disconnect();
    await once(child, "exit");
  }

  #start(): { child: ChildProcess; waiting: ((answer: DraftAnswer) => void)[] } {
    // It is detached so that Ctrl-C in the console's terminal does not reach it.
    const child = fork(SCRIPT, {
      execArgv: [],
      detached: true,
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const current = { child, waiting: [] as ((answer: DraftAnswer) => void)[] };
    const failWaiting = (): void => {
      if (this.#current === current) this.#current = undefined;
      const message = "the process that works on drafts ended unexpectedly";
      for (const resolve of current.waiting.splice(0))
        resolve({ failure: { code: "CONSOLE_FAILED", message, hint: "reload the draft to see its state" } });
    };
    child.on("message", (answer: DraftAnswer) => current.waiting.shift()?.(answer));
    child.on("error", failWaiting).on("exit", failWaiting);
    this.#current = current;
    return current;
  }
}
