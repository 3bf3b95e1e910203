import { canonicalTime } from "../record/capsule/model.js";
import { verifierKey } from "../record/proof/checkpoint.js";
import type { Epoch } from "./epochs.js";
import { NODE_PRIMITIVES } from "./keys/primitives.js";

/** An agent's public keys in the keyring.json format that qp-capsule loads, with a few extra fields of Lorica's. */
export function toKeyring(agent: string, epochs: readonly Epoch[]): object {
  const time = (epoch: Epoch | undefined): string | null =>
    (epoch && canonicalTime(epoch.since.toISOString())) ?? null;
  return {
    version: 1,
    agent,
    origin: epochs[0]?.origin ?? null,
    active_epoch: epochs.at(-1)?.epoch ?? null,
    epochs: epochs.map((each, index) => ({
      epoch: each.epoch,
      algorithm: "ed25519",
      public_key_hex: each.ed25519,
      fingerprint: each.ed25519.slice(0, 16),
      created_at: time(each),
      rotated_at: time(epochs[index + 1]),
      status: epochs[index + 1] ? "retired" : "active",
      did: NODE_PRIMITIVES.didKey(each.ed25519),
      note_verifier_key: verifierKey(NODE_PRIMITIVES.sha256, each.origin, each.ed25519),
      ml_dsa_65_public_key_hex: each.ml_dsa_65,
    })),
  };
}
