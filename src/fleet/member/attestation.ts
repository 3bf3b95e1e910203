// Mutual TPM attestation between a warden and an overseer. Each side's quote covers the other side's nonce
// and its own TLS key, so a quote cannot be replayed, or used by anyone else.
import { hash, randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { LoricaError } from "../../base/errors.js";
import { writeDurably } from "../../base/files.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { createQuote } from "../../ledger/tpm/attestation.js";
import { measureCode } from "../../ledger/tpm/measurement.js";
import { type Quote, quoteFlaw } from "../../ledger/tpm/quote.js";
import { constitutionPath } from "../../policy/orders/fleet-files.js";
import type { TpmExpectation } from "../../policy/orders/orders.js";
import { canonicalize } from "../../record/capsule/canonical.js";
import { type OverseerClient, parseOverseerResult } from "./client.js";
import type { FleetKeys } from "./membership.js";

/** The constitution hash that a quote covers when no fleet constitution applies. */
export const NO_CONSTITUTION = "0".repeat(64);

export interface QuoteChallenge {
  /** Null if the overseer requires no quote from this member. */
  readonly nonce: string | null;
  /** The text of the fleet constitution that the quote must cover, if there is one. */
  readonly constitution: string | null;
}

/** The value that one side's TPM signs, which binds its quote to the nonce and to that side's TLS key. */
export function hashQuoteChallenge(
  side: "warden" | "overseer",
  nonce: string,
  keyFingerprint: string,
): Buffer {
  return hash("sha256", `lorica quote 1\n${side}\n${nonce}\n${keyFingerprint}\n`, "buffer");
}

/** The hash of the overseer's public keys. Its quote covers this where a warden's covers the constitution. */
export function hashFleetKeys({ lease, witness }: FleetKeys): string {
  return NODE_PRIMITIVES.sha3(canonicalize({ ed25519: lease.ed25519, ml_dsa_65: lease.ml_dsa_65, witness }));
}

/** Returns this machine's TPM quote for the key that it is about to use, if the overseer requires one. */
export async function quoteIfAsked(
  home: string,
  client: OverseerClient,
  url: string,
  keyFingerprint: string,
): Promise<Quote | undefined> {
  if (client.member.role !== "warden") return undefined;
  const { nonce, constitution } = await client.call<QuoteChallenge>("POST", "/v1/challenges", { url });
  if (nonce === null) return undefined;
  const measurement = {
    code: measureCode(),
    constitution: constitution === null ? NO_CONSTITUTION : measureStoredConstitution(home, constitution),
  };
  return createQuote(measurement, hashQuoteChallenge("warden", nonce, keyFingerprint));
}

/**
 * Stores the constitution if it is new, and hashes the stored file. Runs read that file, so it is what a
 * quote must cover.
 */
function measureStoredConstitution(home: string, text: string): string {
  const path = constitutionPath(home, NODE_PRIMITIVES.sha3(text));
  if (!existsSync(path)) writeDurably(path, text);
  return hash("sha3-256", readFileSync(path));
}

/**
 * Throws unless the overseer at `url` returns a fresh quote that matches one of the expected measurements.
 */
export async function attestOverseer(
  client: OverseerClient,
  url: string,
  expected: readonly TpmExpectation[],
  keys: FleetKeys,
): Promise<void> {
  const nonce = randomBytes(32).toString("hex");
  const answer = await client.send("POST", "/v1/attestation", { url, body: { nonce } });
  const { key, quote: shown } = parseOverseerResult<{ key: string; quote: unknown }>(answer);
  const challenge = hashQuoteChallenge("overseer", nonce, answer.peer);
  const flaws = expected
    .filter((each) => each.key === key)
    .map((each) => quoteFlaw(shown, { ...each, constitution: hashFleetKeys(keys) }, challenge));
  if (flaws.includes(undefined)) return;
  throw new LoricaError(
    "QUOTE_REFUSED",
    `the overseer at ${url} is not as expected: ${flaws[0] ?? "its TPM is not one of the pinned ones"}`,
    "if it was upgraded or moved, run `lorica fleet measure` there, and here: lorica fleet renew --expect-overseer FILE",
  );
}
