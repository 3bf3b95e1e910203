// Each side's quote is bound to the other's nonce and to its own TLS key, so it serves once, and for nobody else.
import { hash, randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { LoricaError } from "../../base/errors.js";
import { writeDurably } from "../../base/files.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { quote } from "../../ledger/tpm/attestation.js";
import { measureCode } from "../../ledger/tpm/measurement.js";
import { type Quote, quoteFlaw } from "../../ledger/tpm/quote.js";
import { constitutionPath } from "../../policy/orders/folder.js";
import type { Expectation } from "../../policy/orders/orders.js";
import { canonicalize } from "../../record/capsule/canonical.js";
import { type OverseerClient, resultOf } from "./client.js";
import type { FleetKeys } from "./membership.js";

export const NO_CONSTITUTION = "0".repeat(64);

export interface Challenge {
  /** Null if the overseer expects no quote of this member. */
  readonly nonce: string | null;
  readonly constitution: string | null;
}

export function challengeOf(side: "warden" | "overseer", nonce: string, keyFingerprint: string): Buffer {
  return hash("sha256", `lorica quote 1\n${side}\n${nonce}\n${keyFingerprint}\n`, "buffer");
}

/** An overseer has no constitution. What it shows in that place is the keys that it signs with. */
export function digestOfKeys({ lease, witness }: FleetKeys): string {
  return PRIMITIVES.sha3(canonicalize({ ed25519: lease.ed25519, ml_dsa_65: lease.ml_dsa_65, witness }));
}

/** This machine's quote for the key that it is about to use, if the overseer wants one. */
export async function quoteIfAsked(
  home: string,
  client: OverseerClient,
  url: string,
  keyFingerprint: string,
): Promise<Quote | undefined> {
  if (client.member.role !== "warden") return undefined;
  const { nonce, constitution } = await client.call<Challenge>("POST", "/v1/challenges", { url });
  if (nonce === null) return undefined;
  const measurement = {
    code: measureCode(),
    constitution: constitution === null ? NO_CONSTITUTION : measureKept(home, constitution),
  };
  return quote(measurement, challengeOf("warden", nonce, keyFingerprint));
}

/** What is measured is the copy that runs would read, and not the text that just arrived. */
function measureKept(home: string, text: string): string {
  const path = constitutionPath(home, PRIMITIVES.sha3(text));
  if (!existsSync(path)) writeDurably(path, text);
  return hash("sha3-256", readFileSync(path));
}

/** Throws unless the overseer at `url` shows a fresh quote that matches one of the expectations. */
export async function attestOverseer(
  client: OverseerClient,
  url: string,
  expected: readonly Expectation[],
  keys: FleetKeys,
): Promise<void> {
  const nonce = randomBytes(32).toString("hex");
  const answer = await client.send("POST", "/v1/attestation", { url, body: { nonce } });
  const { key, quote: shown } = resultOf<{ key: string; quote: unknown }>(answer);
  const challenge = challengeOf("overseer", nonce, answer.peer);
  const flaws = expected
    .filter((each) => each.key === key)
    .map((each) => quoteFlaw(shown, { ...each, constitution: digestOfKeys(keys) }, challenge));
  if (flaws.includes(undefined)) return;
  throw new LoricaError(
    "QUOTE_REFUSED",
    `the overseer at ${url} is not as expected: ${flaws[0] ?? "its TPM is none of those that were pinned"}`,
    "if it was upgraded or moved, run `lorica fleet measure` there, and here: lorica fleet renew --expect-overseer FILE",
  );
}
