import { inspect } from "node:util";
import { createContext, Script } from "node:vm";
import { LoricaError } from "../../src/errors.js";
import { mutate, pick, seeded, stretcher } from "./mutate.js";

/** Multiplies the number of inputs. Above 1, counts and growth are printed too. */
export const SCALE = Number(process.env.LORICA_FUZZ ?? 1);
export const SEED = Number(process.env.LORICA_FUZZ_SEED ?? 1);

const PATIENCE_MS = 20_000; // For one input, where most take under a millisecond.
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

async function isAccepted(target: Target, input: Buffer, patienceMs = PATIENCE_MS): Promise<boolean> {
  watched.call = () => target.parse(input.toString(), input);
  try {
    return (await CALL.runInContext(watched, { timeout: patienceMs, displayErrors: false })) !== false;
  } catch (cause) {
    if (cause instanceof LoricaError || target.declares?.(cause)) return false;
    const shown = inspect(input.toString("latin1").replace(/(.{1,16}?)\1{20,}/gs, "$1$1…"), {
      maxStringLength: 1500,
    });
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
  for (const sample of samples)
    if (!(await isAccepted(target, sample)))
      throw new Error(`a sample was refused: ${sample.subarray(0, 200)}`);
  const random = seeded(SEED);
  let accepted = 0;
  for (let run = 0; run < runs; run++)
    accepted += Number(await isAccepted(target, mutate(random, samples), patienceMs));
  return { accepted, refused: runs - accepted };
}

/** Of the stretched inputs, the one that is slowest at ten times the size. Linear cost grows tenfold. */
export async function growth(target: Target, probes: number): Promise<string> {
  const random = seeded(SEED);
  const cost = async (input: Buffer): Promise<number> => {
    const start = process.cpuUsage();
    await isAccepted(target, input);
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
