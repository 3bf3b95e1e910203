// The types of `lorica/agent`.
import type { TaskStatus } from "../../record/events.js";
import type { ActionTool } from "../../schema/actions.js";
import type { GenerateOptions } from "../../schema/servers/types.js";

/** A model that transformers.js runs in this process, under Lorica's own mask. */
export interface LocalModel {
  /** A folder, or a name on the Hugging Face Hub. It needs ONNX weights and a chat template. */
  readonly local: string;
  /** The precision of the ONNX weights to load, such as `q8`. Default: `fp32`. */
  readonly dtype?: string | undefined;
  /** Default: one for each core. */
  readonly threads?: number | undefined;
  /** Default: 0.7. At 0 decoding is greedy, and τ has no effect. */
  readonly temperature?: number | undefined;
}

/** A model behind an HTTP server, such as vLLM or Ollama. */
export type ServedModel = Pick<
  GenerateOptions,
  "server" | "url" | "model" | "key" | "temperature" | "timeoutMs" | "extra"
>;

/** A function of your own. It runs in this process, unconfined, once the gate has let the call pass. */
export interface AgentTool extends ActionTool {
  /** Runs the tool. If it throws, the model is shown the error and may learn a rule from it. */
  run(args: Record<string, unknown>, context: { readonly signal: AbortSignal }): unknown;
}

export interface AgentOptions {
  readonly model: LocalModel | ServedModel;
  /** Tools to offer in addition to those of the constitution's MCP servers. */
  readonly tools?: readonly AgentTool[] | undefined;
  /** Default: `LORICA_HOME`, else the platform's data folder. */
  readonly home?: string | undefined;
  /** Default: `LORICA_AGENT`, else a name derived from the workspace. */
  readonly agent?: string | undefined;
  /** The constitution's file. Default: the nearest `lorica.yaml`. */
  readonly policy?: string | undefined;
  /** The most tokens that one answer of the model may have. Default: 1,024. */
  readonly maxTokens?: number | undefined;
  /**
   * Receives notes for the operator, such as that a call is waiting for approval. Default: a process warning.
   */
  onNote?(note: string): void;
}

export interface TaskOptions {
  /** Says whether the task is done: a shell command, which runs in a sandbox and must exit with 0, or a function. */
  readonly check?: string | (() => boolean | Promise<boolean>) | undefined;
  /** Runs the check after each successful action, and ends the task as soon as it passes. */
  readonly eager?: boolean | undefined;
  /** The credits that the task earns if its check passes. Default: 10,000. */
  readonly reward?: number | undefined;
  /** The most decisions that the model may make. Default: 20. */
  readonly steps?: number | undefined;
  /**
   * With `false`, the task is not remembered, τ does not change, and the rules are used as they were last
   * stored. Later tasks still learn from its refused calls.
   */
  readonly learn?: boolean | undefined;
  /** Starts from the beginning, even if a task with the same text was interrupted. */
  readonly fresh?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
  onStep?(step: Step): void;
}

export interface Action {
  readonly name: string;
  readonly arguments: Record<string, unknown>;
}

export interface Step {
  /** Undefined if the model's answer was not a valid action. */
  readonly action: Action | undefined;
  /**
   * `repeated` means that the call had been made before, and was not made again. `unknown` means that it was
   * sealed before a crash, and may have taken effect. `premature` is a `finish` after which the check failed.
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
  /** The model's answer, if it was not a valid action. */
  readonly said?: string | undefined;
  /** The rule that refused it. */
  readonly rule?: string | undefined;
}

export interface TaskResult {
  readonly id: string;
  /** Only `verified` is confirmed by a check. A `bankrupt` task can be resumed once the agent has credits. */
  readonly status: Exclude<TaskStatus, "interrupted">;
  /** What the model said as it finished. */
  readonly answer: string | undefined;
  /** Includes the steps from before an interruption. */
  readonly steps: readonly Step[];
  readonly credits: {
    readonly inference: number;
    readonly learning: number;
    readonly reward: number;
    readonly balance: number;
  };
  /** The threshold τ for the next task. */
  readonly tau: number;
}

export interface Agent {
  /**
   * Works on one task; further calls are queued. Rejects if the task is interrupted, for example by a budget,
   * containment or a server's failure. A later call with the same text resumes it, and repeats no sealed
   * action.
   */
  do(task: string, options?: TaskOptions): Promise<TaskResult>;
  /**
   * Has the model write rules from the tool errors of any run that it has not seen yet. Resolves to the
   * number of new rules.
   */
  learn(): Promise<number>;
  close(): Promise<void>;
}

/** The parts of the loop that can be switched off. Only the benchmark does so. */
export interface LoopFeatures {
  readonly mask: boolean;
  readonly memory: boolean;
  readonly rules: "none" | "text" | "compiled";
}
