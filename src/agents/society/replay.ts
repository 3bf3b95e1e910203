// A society's log: signed records, each holding the hash of the one before. Anyone who replays them gets the
// same state.
import { z } from "zod";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { canonicalize, type Json, type JsonObject } from "../../record/capsule/canonical.js";
import { parseJson } from "../../record/capsule/parse.js";
import { decodeAs } from "../../record/decode.js";
import { verifyReceipt } from "../../record/proof/receipt.js";
import { ACT, type Act, type ActOf } from "./machine/acts.js";
import { checkAct, initialState } from "./machine/machine.js";
import { memberOf, refuseAct, type SocietyState, STEWARD } from "./machine/state.js";

const RECORD_CHARACTERS_MAX = 4 << 20;
const SIGNED_PREFIX = "lorica society 1\n";

const RECORD = z.strictObject({
  version: z.literal(1, "only version 1 is known; upgrade Lorica"),
  sequence: z.int(),
  previous: z.string().nullable(),
  /** The time that the signer claims. No rule depends on it. */
  time: z.iso.datetime(),
  by: z.string().max(200),
  act: ACT,
  signature: z.string().regex(/^[0-9a-f]{128}$/),
});

export interface ActSigner {
  readonly id: string;
  sign(text: string): string;
}

/** The state of a society after the records read so far. */
export class SocietyLog {
  size = 0;
  head: string | null = null;
  /** The society's id, which is the hash of its first record. */
  id = "";
  #state: SocietyState | undefined;

  get state(): SocietyState {
    return this.#state ?? refuseAct("there is no record");
  }

  /**
   * Signs an act and returns the line to store, without changing the state. Throws if the act is not allowed.
   */
  sign(signer: ActSigner, act: Act): string {
    const body = {
      version: 1,
      sequence: this.size,
      previous: this.head,
      time: new Date().toISOString(),
      by: signer.id,
      act,
    };
    const unsigned = JSON.parse(
      JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)),
    );
    const line = canonicalize({
      ...unsigned,
      signature: signer.sign(SIGNED_PREFIX + canonicalize(unsigned)),
    });
    this.#check(line, true);
    return line;
  }

  /** Applies the next record. Signatures and consent are verified only if `isChecked`. */
  apply(line: string, isChecked: boolean): void {
    try {
      const { hash, apply } = this.#check(line, isChecked);
      apply();
      this.id ||= hash;
      this.head = hash;
      this.size++;
    } catch (cause) {
      throw new LoricaError("SOCIETY_ALTERED", `record ${this.size}: ${errorMessage(cause)}`, undefined, {
        cause,
      });
    }
  }

  #check(line: string, isChecked: boolean): { hash: string; apply: () => void } {
    if (line.length > RECORD_CHARACTERS_MAX) refuseAct(`it has over ${RECORD_CHARACTERS_MAX} characters`);
    const { data: record, error } = RECORD.safeParse(JSON.parse(line));
    if (!record)
      refuseAct(
        `${error.issues[0]?.path.filter((key) => key !== "act").join(".")}: ${error.issues[0]?.message}`,
      );
    const canonical = canonicalize(record as Json);
    // Reject a duplicate key, or a number such as 1.00000000000000000001, which programs would read
    // differently.
    if (isChecked && canonicalize(parseJson(line)) !== canonical) refuseAct("it can be read in two ways");
    const { signature, ...body } = record;
    const { sequence, previous, by, act } = body;
    if (sequence !== this.size || previous !== this.head)
      refuseAct("it does not follow the record before it");
    const state =
      this.#state ??
      (act.type === "found" ? initialState(act) : refuseAct("the first record does not found a society"));
    const key = by === STEWARD ? state.charter.key : memberOf(state, by).key;
    if (
      isChecked &&
      !NODE_PRIMITIVES.verifyEd25519(signature, SIGNED_PREFIX + canonicalize(body as Json), key)
    )
      refuseAct(`its signature is not that of ${by}`);
    if (isChecked && act.type === "admit") this.#requireConsent(act);
    const begin = (): void => {
      this.#state = state;
    };
    return {
      hash: NODE_PRIMITIVES.sha3(canonical),
      apply: this.#state ? checkAct(state, act, body) : begin,
    };
  }

  /**
   * Requires a receipt from the member's own chain, so that the steward cannot admit a DID under a key of its
   * own.
   */
  #requireConsent({ member, key, receipt }: ActOf<"admit">): void {
    const document = parseJson(receipt) as JsonObject;
    const { fault, succession } = verifyReceipt(document, { keys: [] }, NODE_PRIMITIVES);
    if (fault) refuseAct(`the member's receipt is not valid: ${fault.message}`);
    const consent = decodeAs(JSON.parse(String(document.record)), "society");
    if (succession[0]?.origin !== member || consent?.society !== this.id || consent.key !== key)
      refuseAct("the member's chain does not say that it joined this society with that key");
  }
}

/** Verifies every record of a society. With `head`, also requires that some record has that hash. */
export async function verifyRecords(
  lines: AsyncIterable<string> | Iterable<string>,
  head: string | undefined,
): Promise<SocietyLog> {
  const replay = new SocietyLog();
  let hasHead = head === undefined;
  for await (const line of lines) {
    if (line.trim() !== "") replay.apply(line, true);
    hasHead ||= replay.head === head;
  }
  if (replay.size === 0) throw new LoricaError("USAGE", "there are no records");
  if (!hasHead)
    throw new LoricaError(
      "SOCIETY_ALTERED",
      `no record has the hash ${head}: some were cut off or rewritten`,
    );
  return replay;
}
