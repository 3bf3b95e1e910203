// `lorica agent do` and `lorica agent learn`: run Lorica's own agent loop.
import { openAgent } from "../../../agents/loop/agent.js";
import type { Agent, AgentOptions, Step } from "../../../agents/loop/model.js";
import { formatAction } from "../../../agents/loop/prompt.js";
import { count, formatThousands } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { ENDING_SIGNALS } from "../../../warden/session/session.js";
import { parseWholeNumber } from "../arguments/numbers.js";
import { askForVaultPassphrase } from "../memory/open.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";

const LINE_CHARACTERS_MAX = 200;
const STATUS_TEXT = {
  verified: "done, and the check passed",
  unverified: "reported as done, but not checked; with --check it could earn credits",
  failed: "not done: it used all its steps",
  stalled: "not done: it stopped making progress",
  bankrupt:
    "out of credits; after `lorica agent fund` or `lorica society pay`, run the same command to resume",
} as const;

interface ModelFlags {
  readonly agent?: string;
  readonly policy?: string;
  readonly model?: string;
  readonly dtype?: string;
  readonly url?: string;
  readonly server: "openai" | "vllm" | "llama.cpp" | "ollama";
  readonly maxTokens?: string;
  readonly json?: boolean;
}

interface TaskFlags extends ModelFlags {
  readonly check?: string;
  readonly eager?: boolean;
  readonly reward?: string;
  readonly steps?: string;
  readonly learn: boolean;
  readonly fresh?: boolean;
}

export async function doTask(words: string[], flags: TaskFlags): Promise<void> {
  const { check, eager, learn, fresh } = flags;
  if (check === undefined && (eager || flags.reward))
    throw new LoricaError("USAGE", "--eager and --reward need --check");
  const [reward, steps] = [optional("--reward", flags.reward), optional("--steps", flags.steps)];
  const stop = new AbortController();
  const stopped = new LoricaError("ABORTED", "the task was stopped", "run the same command to resume it");
  for (const signal of ENDING_SIGNALS) process.once(signal, () => stop.abort(stopped));
  const options = { check, eager, learn, fresh, reward, steps, signal: stop.signal, onStep: printStep };
  const result = await withLoopAgent(flags, (agent) => agent.do(words.join(" "), options));
  const { status, answer, credits } = result;
  if (status !== "verified" && status !== "unverified") process.exitCode = EXIT.checkFailed;
  if (flags.json) return printJson(result);
  if (answer) print(...answer.split("\n"));
  printNote(
    `lorica: ${STATUS_TEXT[status]}`,
    `  credits  ${formatThousands(credits.inference + credits.learning)} spent, ${formatThousands(credits.reward)} earned, ${formatThousands(credits.balance)} left`,
  );
}

export async function learn(flags: ModelFlags): Promise<void> {
  const rules = await withLoopAgent(flags, (agent) => agent.learn());
  if (flags.json) printJson({ rules });
  else print(`${count(rules, "new rule")}.${rules > 0 ? " Review with `lorica agent rules`." : ""}`);
}

async function withLoopAgent<Result>(
  flags: ModelFlags,
  use: (agent: Agent) => Promise<Result>,
): Promise<Result> {
  const settings = { model: modelFromFlags(flags), maxTokens: optional("--max-tokens", flags.maxTokens) };
  const passphrase = await askForVaultPassphrase(flags.agent);
  // The vault's process inherits this variable. Sandboxes do not.
  if (passphrase) process.env.LORICA_VAULT_PASSPHRASE = passphrase;
  const agent = await openAgent({
    ...settings,
    agent: flags.agent,
    policy: flags.policy,
    onNote: (note) => printNote(`lorica: ${note}`),
  });
  try {
    return await use(agent);
  } finally {
    await agent.close();
  }
}

function modelFromFlags({ model, dtype, url, server }: ModelFlags): AgentOptions["model"] {
  if (url) return { server, url, model, key: process.env.LORICA_MODEL_KEY };
  if (model) return { local: model, dtype };
  throw new LoricaError(
    "USAGE",
    "no model is named",
    "give --url and --model for a server, or --model alone for a local model",
  );
}

function optional(flag: string, text: string | undefined): number | undefined {
  return text === undefined ? undefined : parseWholeNumber(flag, text);
}

function printStep({ action, outcome, reply }: Step): void {
  const cut = (text: string): string =>
    text.length > LINE_CHARACTERS_MAX ? `${text.slice(0, LINE_CHARACTERS_MAX)}…` : text;
  if (outcome === "finished") return;
  printNote(`  ${outcome.padEnd(9)} ${action ? cut(formatAction(action)) : reply}`);
  if (["refused", "failed", "premature"].includes(outcome)) printNote(`            ${cut(reply)}`);
}
