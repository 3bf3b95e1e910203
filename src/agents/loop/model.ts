import type { TaskStatus } from "../../record/events.js";
import type { ActionTool } from "../../schema/actions.js";
import type { GenerateOptions } from "../../schema/servers/model.js";

/** A model that transformers.js runs in this process, under Lorica's own mask. */
export interface LocalModel {
  /** A folder, or a name on the Hugging Face Hub. It needs ONNX weights and a chat template. */
  readonly local: string;
  /** Which of its ONNX files, such as `q8`. Default: `fp32`. */
  readonly dtype?: string | undefined;
  /** Default: one for each core. */
  readonly threads?: number | undefined;
  /** Default: 0.7. At 0 decoding is greedy, and τ has no effect. */
  readonly temperature?: number | undefined;
}

export type ServedModel = Pick<
  GenerateOptions,
  "server" | "url" | "model" | "key" | "temperature" | "timeoutMs" | "extra"
>;

/** A function of your own. It runs in this process, unconfined, once the gate has let the call pass. */
export interface AgentTool extends ActionTool {
  /** What it throws is the tool's error, which the model reads and learns from. */
  run(args: Record<string, unknown>, context: { readonly signal: AbortSignal }): unknown;
}

export interface AgentOptions {
  readonly model: LocalModel | ServedModel;
  /** Besides those of the constitution's MCP servers. */
  readonly tools?: readonly AgentTool[] | undefined;
  /** Default: `LORICA_HOME`, else the platform's data folder. */
  readonly home?: string | undefined;
  /** Default: `LORICA_AGENT`, else a name derived from the workspace. */
  readonly agent?: string | undefined;
  /** The constitution's file. Default: the nearest `lorica.yaml`. */
  readonly policy?: string | undefined;
  /** For each answer of the model. Default: 1,024. */
  readonly maxTokens?: number | undefined;
  /** Hears what an operator should know, such as a call that waits for approval. Default: a process warning. */
  onNote?(note: string): void;
}

export interface TaskOptions {
  /** Says whether the task is done: a shell command, which runs in a sandbox and must exit with 0, or a function. */
  readonly check?: string | (() => boolean | Promise<boolean>) | undefined;
  /** Checks after each action that worked, and ends as soon as the check passes. */
  readonly eager?: boolean | undefined;
  /** The credits that the task earns if its check passes. Default: 10,000. */
  readonly reward?: number | undefined;
  /** At most so many decisions. Default: 20. */
  readonly steps?: number | undefined;
  /** With `false`, it is not remembered, τ stays, and it gets the rules as they were last stored. Its refusals still teach later tasks. */
  readonly learn?: boolean | undefined;
  /** Starts over, even if a task of this very text was cut short. */
  readonly fresh?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  onStep?(step: Step): void;
}

export interface Action {
  readonly name: string;
  readonly arguments: Record<string, unknown>;
}

export interface Step {
  /** Undefined if the model's answer was no valid action. */
  readonly action: Action | undefined;
  /**
   * `repeated` was not carried out again. `unknown` was sealed before a crash, and may have taken effect.
   * `premature` is a `finish` after which the check failed.
   */
  readonly outcome:
    | "done"
    | "failed"
    | "refused"
    | "invalid"
    | "repeated"
    | "unknown"
    | "finished"
    | "premature";
  /** What the model was told. */
  readonly reply: string;
  /** The model's answer, if it was no action. */
  readonly said?: string | undefined;
  /** The rule that refused it. */
  readonly rule?: string | undefined;
}

export interface TaskResult {
  readonly id: string;
  /** Only `verified` rests on more than the agent's word. After `bankrupt`, the same task resumes once it has credits. */
  readonly status: Exclude<TaskStatus, "interrupted">;
  /** What the model said as it finished. */
  readonly answer: string | undefined;
  /** With those from before a crash. */
  readonly steps: readonly Step[];
  readonly credits: {
    readonly inference: number;
    readonly learning: number;
    readonly reward: number;
    readonly balance: number;
  };
  /** For the next task. */
  readonly tau: number;
}

export interface Agent {
  /**
   * Works on one task; further calls wait their turn. It rejects if the task is cut short, as by a budget, containment or
   * a server's failure. A later call with the same text then goes on from there, and repeats no sealed action.
   */
  do(task: string, options?: TaskOptions): Promise<TaskResult>;
  /** Has the model write rules from tools' errors that it has not seen yet, of any run. Resolves to how many. */
  learn(): Promise<number>;
  close(): Promise<void>;
}

/** What the loop uses. A program gets all of it; the benchmark takes parts away. */
export interface Faculties {
  readonly mask: boolean;
  readonly memory: boolean;
  readonly rules: "none" | "text" | "compiled";
}
