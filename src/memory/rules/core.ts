// The core: standing instructions in an agent's prompt that only its owner can write.
import { randomBytes } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { saltedHash } from "../../ledger/side-store.js";
import type { CapsuleDraft } from "../../record/capsule/model.js";
import { requireAs } from "../../record/decode.js";
import { CORE_DOMAIN } from "../../record/envelope.js";
import type { Event } from "../../record/events.js";
import type { BlockContent } from "../model.js";
import type { VaultRecords } from "../records.js";

export const CORE_CHARACTERS_MAX = 16_000;

export interface Core {
  readonly text: string;
  /**
   * A hash of the text. It is salted because it is sealed in the ledger, where a guess could otherwise be
   * confirmed.
   */
  readonly hash: string;
}

interface StoredCore extends BlockContent {
  readonly kind: "core";
  readonly version: 1;
  readonly salt: string;
  readonly text: string;
}

function hashOf({ salt, text }: StoredCore): string {
  return saltedHash(salt, text);
}

/**
 * Stores a new core and seals its hash. An empty text removes the core. `buildRecord` builds the operator's
 * ledger record.
 */
export async function setCore(
  records: VaultRecords,
  text: string,
  buildRecord: (seal: Event<"core">) => CapsuleDraft,
): Promise<Core> {
  if (text.length > CORE_CHARACTERS_MAX)
    throw new LoricaError("USAGE", `a core holds at most ${CORE_CHARACTERS_MAX} characters`);
  const keyless = records.keyless;
  const core: StoredCore = { kind: "core", version: 1, salt: randomBytes(16).toString("hex"), text };
  const seal = { cid: await records.append(core, { label: undefined }), hash: hashOf(core) };
  await keyless.ledger.append(buildRecord({ kind: "core", ...seal }));
  return { text, hash: seal.hash };
}

/**
 * Returns the core that the ledger last sealed, and throws if the vault's copy differs. If the ledger names
 * none, as after a restore into a new agent, it returns the vault's newest core.
 */
export async function readCore(records: VaultRecords): Promise<Core | undefined> {
  const { ledger } = records.keyless;
  const record = await ledger.newest({ domain: CORE_DOMAIN });
  const seal = record && requireAs(record, "core");
  await records.reconcile();
  const stored = await (seal
    ? records.find<StoredCore>("core", seal.cid)
    : records.newest<StoredCore>("core"));
  const core = stored && { text: stored.content.text, hash: hashOf(stored.content) };
  if (seal && core?.hash !== seal.hash)
    throw new LoricaError(
      "CORE_ALTERED",
      "the vault does not hold the core that the chain has sealed",
      "set it again: lorica agent core FILE",
    );
  return core?.text ? core : undefined;
}
