import { count } from "../../base/words.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import type { Verification } from "../../ledger/verify/verify.js";
import type { Checkpoint } from "../../record/proof/checkpoint.js";
import { cosignedAt, type Witness } from "../../record/proof/cosignature.js";
import { type Flaw, newFlaw } from "../../record/proof/faults.js";

export interface WitnessVerdict {
  readonly failure?: Flaw;
  /** The largest checkpoint that it cosigned. */
  readonly cosigned?: { readonly name: string; readonly size: number; readonly time: string };
  readonly lines: readonly string[];
}

/** For a chain that has passed against these checkpoints, and its own. Removing a cosignature must not give a pass. */
export function judgeWitness(
  { enclosed }: Verification,
  outside: readonly Checkpoint[],
  witness: Witness,
): WitnessVerdict {
  const [largest] = [...outside, ...enclosed.map(({ checkpoint }) => checkpoint)]
    .map((checkpoint) => ({ size: checkpoint.size, seconds: cosignedAt(PRIMITIVES, checkpoint, witness) }))
    .filter(({ seconds }) => seconds !== undefined)
    .sort((a, b) => b.size - a.size);
  if (!largest)
    return { failure: newFlaw("witness", `${witness.name} cosigned none of the checkpoints`), lines: [] };
  const time = new Date((largest.seconds ?? 0) * 1000).toJSON();
  return {
    cosigned: { name: witness.name, size: largest.size, time },
    lines: [
      `Witnessed: at ${time} the chain had ${count(largest.size, "record")}, and no other history, says ${witness.name}.`,
    ],
  };
}
