import { PRIMITIVES } from "../keys/index.js";
import type { Verification } from "../ledger/index.js";
import { type Checkpoint, cosignedAt, type Witness } from "../proof/index.js";
import { count } from "../words.js";

/** For a chain that has passed against these checkpoints, and its own. Removing a cosignature must not give a pass. */
export function judgeWitness(
  { enclosed }: Verification,
  outside: readonly Checkpoint[],
  witness: Witness,
): { failure?: string; lines: string[] } {
  const [largest] = [...outside, ...enclosed.map(({ checkpoint }) => checkpoint)]
    .map((checkpoint) => ({ size: checkpoint.size, seconds: cosignedAt(PRIMITIVES, checkpoint, witness) }))
    .filter(({ seconds }) => seconds !== undefined)
    .sort((a, b) => b.size - a.size);
  if (!largest)
    return { failure: `Cosignature missing: ${witness.name} cosigned none of the checkpoints`, lines: [] };
  const time = new Date((largest.seconds ?? 0) * 1000).toJSON();
  return {
    lines: [
      `Witnessed: at ${time} the chain had ${count(largest.size, "record")}, and no other history, says ${witness.name}.`,
    ],
  };
}
