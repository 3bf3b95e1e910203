import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { type Lease, signLeases, verifyLease } from "../../src/fleet/member/lease.js";
import type { FleetLink } from "../../src/fleet/member/link.js";
import { readMembership } from "../../src/fleet/member/membership.js";
import { requireValidOrder } from "../../src/fleet/server/routes/orders.js";
import { fetchConstitutions, fetchLease } from "../../src/fleet/sync/fetch-lease.js";
import { storeLease } from "../../src/fleet/sync/store-lease.js";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { constitutionPath, readClocks, readLease } from "../../src/policy/orders/fleet-files.js";
import { readFleetHold } from "../../src/policy/orders/holds.js";
import { memberId, targetsOf } from "../../src/policy/orders/names.js";
import { constitutionFor, type Order } from "../../src/policy/orders/orders.js";
import {
  createOperator,
  createSecrets,
  createWarden,
  HOUR_MS,
  member,
  moveClock,
  overseerSvid,
  refusal,
  serve,
  WARDEN,
} from "./support.js";

const TEXT = "containment: { lease: true }\n";
const [HASH, OTHER_HASH] = [NODE_PRIMITIVES.sha3(TEXT), NODE_PRIMITIVES.sha3("{}")];

function leaseWith(orders: Order[] = [], nonce = "n"): Lease {
  return { version: 1, holder: memberId(WARDEN), nonce, lasts_ms: HOUR_MS, serial: 0, orders };
}

const deliver = (link: FleetLink, ...orders: Order[]) => storeLease(link, leaseWith(orders), readClocks());
const levelOf = ({ home }: FleetLink, agent = "a") => readFleetHold(home, agent, false).level;
const constitutionOf = ({ home }: FleetLink, agent = "a") =>
  constitutionFor(readLease(home).orders, targetsOf("w", agent))?.statement.hash;

describe("a signed lease", () => {
  test("verifies at every place in a batch, and only for its own holder and request", async () => {
    const { leaseKey, publicKeys } = await createSecrets();
    const leases = ["a", "b", "c"].map((nonce) => leaseWith([], nonce));
    const signed = signLeases(leases, leaseKey);
    const open = (at: number, wanted = leases[at]) => verifyLease(signed[at], publicKeys.lease, wanted);
    expect([open(0), open(1), open(2)]).toEqual(leases);
    expect(() => open(0, leases[1])).toThrow(refusal("LEASE_REFUSED", "earlier request"));
    expect(() => open(0, { ...leases[0], holder: "x" })).toThrow(refusal("LEASE_REFUSED", "another warden"));
  });

  test("is refused if it was changed, lacks either signature or has a later version", async () => {
    const { leaseKey, publicKeys } = await createSecrets();
    const lease = leaseWith();
    const [good, later] = signLeases([lease, { ...lease, version: 2 as 1 }], leaseKey);
    const [{ signatures: wrong }] = signLeases([lease], leaseKey);
    for (const [signed, words] of [
      [{ ...good, text: good.text.replace("3600000", "9600000") }, "Ed25519"],
      [{ ...good, index: 1 }, "Ed25519"],
      [{ ...good, signatures: { ...good.signatures, ed25519: wrong.ed25519 } }, "Ed25519"],
      [{ ...good, signatures: { ...good.signatures, ml_dsa_65: wrong.ml_dsa_65 } }, "ML-DSA-65"],
      [{ ...good, signatures: { ...good.signatures, ml_dsa_65: "" } }, "malformed"],
      [later, "version 2"],
    ] as const)
      expect(() => verifyLease(signed, publicKeys.lease, lease)).toThrow(refusal("LEASE_REFUSED", words));
  });
});

describe("a member that asks an overseer", () => {
  /** A warden, and a server with the overseer's certificate that answers as `script` says. */
  async function createPair(orders: Order[]) {
    const secrets = await createSecrets();
    const script = { signer: secrets, text: TEXT };
    const url = await serve(await overseerSvid(secrets), ({ url }, body) => {
      const { signer, text } = script;
      if (url === "/v1/lease") return signLeases([leaseWith(orders, body.nonce)], signer.leaseKey)[0];
      return url === "/v1/keys" ? { ...signer.publicKeys, changes: signer.changes } : { text };
    });
    return { secrets, script, link: await createWarden(secrets, { urls: [url] }) };
  }

  test("takes a lease under rotated keys, but not under keys that the pinned ones did not hand over to", async () => {
    const { secrets, script, link } = await createPair([createOperator("ops").hold("*", 4)]);
    script.signer = await createSecrets();
    await expect(fetchLease(link)).rejects.toEqual(refusal("LEASE_REFUSED"));
    expect(levelOf(link)).toBe(0);
    script.signer = await secrets.prepareNext();
    await fetchLease(link);
    expect(levelOf(link)).toBe(4);
    expect(readMembership(link.home, "warden").keys).toEqual(script.signer.publicKeys);
  });

  test("stores a constitution only if it has the hash that the order names", async () => {
    const { script, link } = await createPair([]);
    const lease = leaseWith([createOperator("ops").publish("*", HASH)]);
    script.text = "{}";
    await expect(fetchConstitutions(link, lease)).rejects.toEqual(refusal("LEASE_REFUSED"));
    expect(existsSync(constitutionPath(link.home, HASH))).toBe(false);
    script.text = TEXT;
    await fetchConstitutions(link, lease);
    expect(readFileSync(constitutionPath(link.home, HASH), "utf8")).toBe(TEXT);
  });
});

describe("a machine's stored orders", () => {
  async function createMachine(pin?: "signers" | "inviter") {
    const [ops, other] = [createOperator("ops"), createOperator("other")];
    const settings = { signers: { signers: [ops.key] }, inviter: { inviter: ops.key } }[pin];
    return { ops, other, link: await createWarden(await createSecrets(), settings) };
  }

  test("hold an agent at the highest level of any target that includes it", async () => {
    const { ops, link } = await createMachine();
    await deliver(
      link,
      ops.hold("*", 2),
      ops.hold("w.a", 3),
      ops.hold("w.b", 1),
      ops.hold("w2", 5),
      ops.hold("w2.b", 5),
    );
    expect([levelOf(link, "a"), levelOf(link, "b")]).toEqual([3, 2]);
    await deliver(link, ops.hold("*", 0));
    expect([levelOf(link, "a"), levelOf(link, "b")]).toEqual([3, 1]);
  });

  test("give an agent the narrowest constitution that was not withdrawn", async () => {
    const { ops, link } = await createMachine();
    await deliver(link, ops.publish("w.a", HASH), ops.publish("*", OTHER_HASH));
    expect([constitutionOf(link, "a"), constitutionOf(link, "b")]).toEqual([HASH, OTHER_HASH]);
    await deliver(link, ops.publish("w.a", null));
    expect(constitutionOf(link, "a")).toBe(OTHER_HASH);
  });

  test("keep a hold through a lease that omits it, an older release, and the lease's expiry", async () => {
    const { ops, link } = await createMachine();
    const olderRelease = ops.hold("w", 0);
    await deliver(link, ops.hold("w", 3));
    await deliver(link);
    await deliver(link, olderRelease);
    expect(readFleetHold(link.home, "a", true).level).toBe(3);
    moveClock(2 * HOUR_MS);
    expect([levelOf(link), readFleetHold(link.home, "a", true).level]).toEqual([3, 4]);
  });

  test("cannot be blocked by a serial from the future", async () => {
    const { ops, link } = await createMachine();
    await deliver(link, { ...ops.hold("*", 0), serial: Date.now() + 2 * HOUR_MS });
    await deliver(link, ops.hold("*", 4));
    expect(levelOf(link)).toBe(4);
  });

  test("with --signer, let anyone raise a hold, and only a pinned key lower it with a fresh order for this tenant", async () => {
    const { ops, other, link } = await createMachine("signers");
    const seenRelease = ops.hold("*", 0);
    await deliver(link, seenRelease);
    await deliver(link, other.hold("*", 4));
    const unpinned = other.hold("*", 0);
    for (const release of [
      unpinned,
      { ...unpinned, statement: { ...unpinned.statement, key: ops.key } },
      { ...seenRelease, serial: unpinned.serial },
      ops.hold("*", 0, "blue"),
    ]) {
      await deliver(link, release);
      expect(levelOf(link)).toBe(4);
    }
    await deliver(link, ops.hold("*", 0));
    expect(levelOf(link)).toBe(0);
  });

  test("with only the inviter pinned, let any operator release, and remember a constitution that one displaced", async () => {
    const { ops, other, link } = await createMachine("inviter");
    const pinned = ops.publish("*", HASH);
    await deliver(link, pinned, ops.hold("*", 4));
    expect(readLease(link.home).pinned).toEqual(["constitution *", "hold *"]);
    await deliver(link, other.publish("*", OTHER_HASH), other.hold("*", 0));
    expect(levelOf(link)).toBe(0);
    expect(readLease(link.home)).toMatchObject({ pinned: [], displaced: { "constitution *": HASH } });
    await deliver(link, { ...pinned, serial: pinned.serial + 100 });
    expect(constitutionOf(link)).toBe(OTHER_HASH);
  });
});

test("the overseer takes an order only from its signer, with the text that it names and a target that suits it", () => {
  const [ops, caller] = [createOperator("ops"), member("operator", "ops")];
  const hold = ops.hold("*", 4);
  const release = (target: string) =>
    ops.order({ act: "hold", target, level: 0, reason: "", release_within: 1 });
  const expectation = (target: string) => ops.order({ act: "expect", target, expectation: null });
  for (const order of [hold, release("w.a"), expectation("w"), ops.publish("*", null)])
    requireValidOrder(caller, order, null);
  requireValidOrder(caller, ops.publish("*", HASH), TEXT);
  for (const [order, text, words] of [
    [createOperator("other").hold("*", 4), null, "not signed"],
    [ops.hold("*", 4, "blue"), null, "not signed"],
    [{ ...hold, statement: { ...hold.statement, target: "w" } }, null, "not signed"],
    [ops.publish("*", HASH), "{}", "text"],
    [ops.publish("*", HASH), null, "text"],
    [hold, TEXT, "text"],
    [release("w"), null, "single agent"],
    [expectation("*"), null, "single warden"],
    [expectation("w.a"), null, "single warden"],
  ] as const)
    expect(() => requireValidOrder(caller, order, text)).toThrow(refusal("REQUEST_INVALID", words));
});
