import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { verifyLease } from "../../src/fleet/member/lease.js";
import { readMembership } from "../../src/fleet/member/membership.js";
import { type Svid, spiffeIdOf } from "../../src/fleet/member/svid.js";
import { parseJoinToken } from "../../src/fleet/member/token.js";
import { OverseerSecrets } from "../../src/fleet/server/secrets.js";
import { requireOwnSeal } from "../../src/ledger/keys/home-seal.js";
import { OperatorKey, operatorPublicKey } from "../../src/ledger/keys/operator.js";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { openMemory } from "../../src/memory/public.js";
import {
  constitutionPath,
  isPinnedIn,
  readLease,
  readSyncState,
} from "../../src/policy/orders/fleet-files.js";
import { readFleetHold } from "../../src/policy/orders/holds.js";
import { parseMemberId } from "../../src/policy/orders/names.js";
import { constitutionFor, hasValidOrderSignature } from "../../src/policy/orders/orders.js";
import { parseCheckpoint } from "../../src/record/proof/checkpoint.js";
import { cosignedAt, parseWitnessKey } from "../../src/record/proof/cosignature.js";
import { startSwtpm } from "../support/tpm.mjs";
import { MADE, openCopy } from "./copy.js";

// These tests may not need swtpm, so by default the TPM's one answer is that which it gave the maker.
vi.mock(import("../../src/ledger/tpm/sealing.js"), async (original) =>
  process.env.RELEASED_TPM
    ? original()
    : { ...(await original()), unsealSecret: () => Buffer.from(MADE.unsealedKey, "hex") },
);

test("fleet: the overseer's keys, the memberships, a token, a lease and its orders hold together", () => {
  const { at, read } = openCopy();
  const home = at("fleet");
  const secrets = OverseerSecrets.read(home);
  const root = new X509Certificate(secrets.authority?.certificate ?? "");
  function holderOf({ certificate, key }: Svid) {
    const leaf = new X509Certificate(certificate);
    expect([leaf.verify(root.publicKey), leaf.checkPrivateKey(createPrivateKey(key))]).toEqual([true, true]);
    return spiffeIdOf(leaf) ?? "";
  }
  const [warden, person] = [readMembership(home, "warden"), readMembership(home, "person")];
  const svids = [warden.svid, person.svid, parseJoinToken(read("handed/join.token"))] as Svid[];
  expect(svids.map(holderOf).map(parseMemberId)).toMatchObject([
    { role: "warden", name: "laptop", isJoining: false },
    { role: "operator", name: "on-call", isJoining: false },
    { role: "warden", name: "desktop", isJoining: true },
  ]);
  expect(warden).toMatchObject({ keys: secrets.publicKeys, signers: [new OperatorKey(home).publicKey] });
  expect(secrets.tagOf(1, "default", "an order", null)).toBe(MADE.orderTag);
  const note = read("handed/coder.checkpoint");
  const cosigned = parseCheckpoint(note + secrets.cosign(parseCheckpoint(note)));
  expect(
    cosignedAt(NODE_PRIMITIVES, cosigned, parseWitnessKey(NODE_PRIMITIVES.sha256, MADE.witness)),
  ).toBeDefined();

  const wanted = { holder: holderOf(warden.svid as Svid), nonce: "81f3" };
  const lease = verifyLease(JSON.parse(read("handed/lease.json")), warden.keys.lease, wanted);
  expect(lease.orders.map(hasValidOrderSignature)).toEqual([true, true]);
  expect(readLease(home)?.orders).toEqual(lease.orders);
  expect(readFleetHold(home, "any", false)).toMatchObject({
    level: 2,
    cause: expect.stringContaining("an audit"),
  });
  const digest = constitutionFor(lease.orders, ["laptop"])?.statement.hash ?? "";
  expect(readFileSync(constitutionPath(home, digest), "utf8")).toContain("fleet.example.com");
  // Without a record that a pinned key signed it, a constitution counts as anyone's.
  const kept = readLease(home);
  const [, constitution] = kept.orders;
  const vouchedAtMs = { "constitution laptop": constitution.statement.at_ms };
  expect([kept, { ...kept, vouchedAtMs }].map((each) => isPinnedIn(each, constitution))).toEqual([
    false,
    true,
  ]);
  expect(readSyncState(home)).toMatchObject({ isInTouch: true });
});

async function startTpm(state: string) {
  const tpm = await startSwtpm({ state });
  vi.stubEnv("TPM2TOOLS_TCTI", tpm.env.TPM2TOOLS_TCTI);
  onTestFinished(tpm.stop);
}

test("sealed: the signing key, the operator's and the vault's come out of their envelopes", async () => {
  const { at, json } = openCopy();
  if (process.env.RELEASED_TPM) await startTpm(at("tpm"));
  const home = at("sealed");
  requireOwnSeal(home);
  expect(new OperatorKey(home).publicKey).toBe(operatorPublicKey(home));
  const memory = await openMemory({ home, agent: "sealed" });
  onTestFinished(() => memory.close());
  expect(await memory.search("machine")).toMatchObject([{ content: "Only this machine opens it" }]);
  await memory.add({ messages: [{ role: "user", content: "A decade on" }] });
  const sealed = { env: { LORICA_HOME: home, LORICA_AGENT: "sealed" } };
  expect(await json("verify", sealed)).toMatchObject({ valid: true });
  expect(await json("memory verify", sealed)).toMatchObject({ valid: true, blocks: 2 });
});
