import { inspect } from "node:util";
import { createContext, Script } from "node:vm";
import { LoricaError } from "../../src/base/errors.js";
import { mutate, pick, seeded, stretcher } from "./mutate.js";

/** Multiplies the number of inputs. Above 1, counts and growth are printed too. */
export const SCALE = Number(process.env.LORICA_FUZZ ?? 1);
export const SEED = Number(process.env.LORICA_FUZZ_SEED ?? 1);

const BATCH = 25;
const PATIENCE_MS = 20_000; // For a batch, which most parsers take in a few milliseconds.
const SMALL_BYTES = 4000;

export interface Target {
  /** Each must be accepted. */
  readonly samples: readonly (string | Buffer)[];
  /** Refuses by throwing, or by returning `false`. Asserts any round trip itself. */
  parse(text: string, bytes: Buffer): unknown;
  /** An error with which it may refuse, besides a LoricaError. */
  declares?(error: unknown): boolean;
  /** Inputs in the short campaign. */
  readonly runs?: number;
}

export type Targets = Record<string, () => Target | Promise<Target>>;

/** For a parser whose caller turns its plain errors into a message. */
export function isPlainError(error: unknown): boolean {
  return error instanceof Error && error.constructor === Error && !("code" in error);
}

/** A parser that takes a value gets none from text that is not JSON. */
export function ofJson(parse: (value: never) => unknown): Target["parse"] {
  return (text) => {
    let value: unknown;
    try {
      value = JSON.parse(text);
    } catch {
      return false;
    }
    return parse(value as never);
  };
}

export function inPieces(bytes: Buffer): Buffer[] {
  const size = 1 + (bytes.length % 7) + (bytes.length >> 4);
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  );
}

// No timer fires during an endless loop or match, but a script's timeout does. It holds up to the first await.
const watched = createContext({ call: (): unknown => undefined });
const CALL = new Script("call()");

/** How many of the inputs are accepted. Each timeout costs a thread, so one covers all that need no waiting. */
async function countAccepted(
  target: Target,
  inputs: readonly Buffer[],
  patienceMs = PATIENCE_MS,
): Promise<number> {
  let [accepted, next] = [0, 0];
  const note = (result: unknown): void => {
    accepted += Number(result !== false);
  };
  const requireRefusal = (error: unknown): void => {
    if (!(error instanceof LoricaError || target.declares?.(error))) throw error;
  };
  watched.call = () => {
    for (let input = inputs[next]; input; input = inputs[next]) {
      next++;
      try {
        const result = target.parse(input.toString(), input);
        if (result instanceof Promise) return result.then(note, requireRefusal);
        note(result);
      } catch (error) {
        requireRefusal(error);
      }
    }
    return undefined;
  };
  try {
    while (next < inputs.length)
      await CALL.runInContext(watched, { timeout: patienceMs, displayErrors: false });
    return accepted;
  } catch (cause) {
    const input = inputs[next - 1] as Buffer;
    const shortened = input.toString("latin1").replace(/(.{1,16}?)\1{20,}/gs, "$1$1…");
    const shown = inspect(shortened, { maxStringLength: 1500 });
    throw new Error(`${String(cause).slice(0, 300)}, for these ${input.length} bytes: ${shown}`, { cause });
  }
}

/** Throws at the first input that is neither accepted nor refused. */
export async function fuzz(
  target: Target,
  runs: number,
  patienceMs?: number,
): Promise<{ accepted: number; refused: number }> {
  const samples = target.samples.map((sample) => Buffer.from(sample));
  if ((await countAccepted(target, samples)) < samples.length) throw new Error("a sample was refused");
  const random = seeded(SEED);
  let accepted = 0;
  for (let left = runs; left > 0; left -= BATCH) {
    const inputs = Array.from({ length: Math.min(left, BATCH) }, () => mutate(random, samples));
    accepted += await countAccepted(target, inputs, patienceMs);
  }
  return { accepted, refused: runs - accepted };
}

/** Of the stretched inputs, the one that is slowest at ten times the size. Linear cost grows tenfold. */
export async function growth(target: Target, probes: number): Promise<string> {
  const random = seeded(SEED);
  const cost = async (input: Buffer): Promise<number> => {
    const start = process.cpuUsage();
    await countAccepted(target, [input]);
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1000;
  };
  const least = async (input: Buffer): Promise<number> => Math.min(await cost(input), await cost(input));
  let worst = { ms: -1, stretch: (_: number): Buffer => Buffer.of() };
  for (let probe = 0; probe < probes; probe++) {
    const stretch = stretcher(random, Buffer.from(pick(random, target.samples)));
    if ((await cost(stretch(10 * SMALL_BYTES))) <= worst.ms) continue;
    const ms = await least(stretch(10 * SMALL_BYTES));
    if (ms > worst.ms) worst = { ms, stretch };
  }
  const small = await least(worst.stretch(SMALL_BYTES));
  const shape = worst.ms > 100 ? `, for ${inspect(String(worst.stretch(64)).slice(0, 300))}` : "";
  return `${small.toFixed(1)} ms at 4 kB and ${worst.ms.toFixed(1)} ms at 40 kB${shape}`;
}
