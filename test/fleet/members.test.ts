import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { checkMemberKey } from "../../src/fleet/server/callers.js";
import { LocalCopy, type ReplicatedFact } from "../../src/fleet/server/local-copy.js";
import {
  afterInvitation,
  afterJoining,
  afterRemoval,
  afterRenewal,
  encodeMemberRow,
  initialMemberState,
  isInviterCurrent,
  type MemberState,
  outranks,
  verifyMemberRow,
} from "../../src/fleet/server/member-state.js";
import { OverseerSecrets } from "../../src/fleet/server/secrets.js";
import { overseerPath } from "../../src/policy/orders/fleet-files.js";
import { createWorld } from "../support/world.js";
import { createSecrets, HOUR_MS, member, moveClock, refusal, WARDEN } from "./support.js";

const token = (key: string) => ({ key, expiresMs: Date.now() + HOUR_MS });
const joined = (who = WARDEN) =>
  afterJoining(afterInvitation(initialMemberState(who), token("t")), "t", "k1");
const check = (key: string, state, hasOwnAuthority = true) =>
  checkMemberKey({ ...WARDEN, key, overseerKey: "" }, state, hasOwnAuthority);
const memberFact = (state: MemberState): ReplicatedFact => ({ kind: "member", standing: state });
const orderFact = (serial: number, tenant = "default"): ReplicatedFact => ({
  kind: "order",
  slot: "hold *",
  order: { serial, tenant, body: "{}", text: null },
});

async function openCopy(secrets: OverseerSecrets) {
  const copy = await LocalCopy.open(secrets);
  onTestFinished(() => copy.close());
  return copy;
}

test("a token works once, and joining with it ends the member's earlier keys", () => {
  const rejoined = afterJoining(afterInvitation(joined(), token("t2")), "t2", "k2");
  expect(check("k2", rejoined)).toBe("registered");
  expect(() => check("k1", rejoined)).toThrow(refusal("FLEET_REFUSED", "replaced"));
  expect(afterJoining(rejoined, "t2", "k3")).toBeUndefined();
});

test("an invitation keeps the member's keys and open tokens, and drops expired tokens", () => {
  const invited = afterInvitation(afterInvitation(joined(), token("a")), token("b"));
  expect(invited).toMatchObject({ keys: ["k1"], tokens: [{ key: "a" }, { key: "b" }] });
  moveClock(2 * HOUR_MS);
  expect(afterInvitation(invited, token("c")).tokens).toMatchObject([{ key: "c" }]);
});

test("a renewal whose response was lost can be repeated, and the next renewal ends the old key", () => {
  const retried = afterRenewal(afterRenewal(joined(), "k1", "lost"), "k1", "k2");
  expect(retried.keys).toEqual(["k2", "k1"]);
  expect(afterRenewal(afterRenewal(retried, "k2", "k3"), "k1", "k4")).toBeUndefined();
  expect(afterRenewal(retried, null, "spire").keys).toEqual(["spire", "k2"]);
});

test("an unknown key passes only under SPIRE, and never for a removed member or a forged row", () => {
  expect(check("new", undefined, false)).toBe("unregistered");
  expect(() => check("new", undefined)).toThrow(refusal("FLEET_REFUSED"));
  expect(() => check("k1", afterRemoval(joined()), false)).toThrow(refusal("FLEET_REFUSED", "removed"));
  expect(() => check("k1", { ...joined(), isForged: true }, false)).toThrow(
    refusal("FLEET_REFUSED", "no overseer wrote"),
  );
});

test("readmitting a member revives neither its keys nor its tokens", () => {
  const removed = afterRemoval(afterInvitation(joined(), token("old")));
  expect(afterInvitation(removed, token("new"))).toMatchObject({
    removed: false,
    keys: [],
    tokens: [{ key: "new" }],
  });
});

test("a token ends with its inviter's removal, even if the inviter is readmitted", () => {
  const inviter = joined(member("operator", "ops"));
  const made = { ...token("t"), inviter: { name: "ops", admission: inviter.rank[0] } };
  const removed = afterRemoval(inviter);
  const states = [
    afterRenewal(inviter, "k1", "k2"),
    removed,
    afterInvitation(removed, token("t")),
    undefined,
  ];
  expect(states.map((state) => isInviterCurrent(made, state))).toEqual([true, false, false, false]);
});

test("only a readmission outranks a removal, whatever the clock does", () => {
  const state = joined();
  const removed = afterRemoval(state);
  moveClock(HOUR_MS);
  const unaware = afterJoining(afterInvitation(afterRenewal(state, "k1", "k2"), token("t")), "t", "k3");
  expect(outranks(removed.rank, unaware.rank)).toBe(true);
  expect(outranks(state.rank, initialMemberState(WARDEN).rank)).toBe(true);
  moveClock(-2 * HOUR_MS);
  expect(outranks(afterInvitation(removed, token("t")).rank, removed.rank)).toBe(true);
});

test("a row counts only if it is unchanged and was tagged with the current keys", async () => {
  const [secrets, state] = [await createSecrets(), joined()];
  const row = encodeMemberRow(state, secrets);
  expect(verifyMemberRow(row, secrets)).toEqual(state);
  const edits = {
    tenant: "blue",
    role: "operator",
    name: "x",
    removed: true,
    keys: ["mine"],
    details: "{}",
    tag: null,
  };
  for (const [column, value] of Object.entries(edits))
    expect(verifyMemberRow({ ...row, [column]: value }, secrets), column).toBeUndefined();
  expect(verifyMemberRow(row, await secrets.prepareNext())).toBeUndefined();
});

test("an interrupted rotation resumes with the same keys, and a finished one leaves no old secret in the file", async () => {
  const secrets = await createSecrets();
  const read = () => readFileSync(overseerPath(secrets.home), "utf8");
  const { lease, witness, orders, authority } = JSON.parse(read());
  const next = await secrets.prepareNext();
  const restarted = OverseerSecrets.read(secrets.home);
  expect(restarted.publicKeys).toEqual(secrets.publicKeys);
  expect((await restarted.prepareNext()).publicKeys).toEqual(next.publicKeys);
  next.save();
  for (const secret of [...Object.values(lease.secret), witness, orders, authority.key])
    expect(read()).not.toContain(JSON.stringify(secret));
  expect(OverseerSecrets.read(secrets.home)).toMatchObject({ epoch: 1, fleetId: secrets.fleetId });
});

test("a running overseer reloads later keys of its own fleet, but not earlier ones or another fleet's", async () => {
  const [running, stranger] = [await createSecrets(), await createSecrets()];
  const { home } = running;
  const first = OverseerSecrets.read(home);
  const second = await first.prepareNext();
  second.save();
  running.reload();
  expect(running.publicKeys).toEqual(second.publicKeys);
  first.save();
  running.reload();
  (await (await stranger.prepareNext()).prepareNext()).save();
  writeFileSync(overseerPath(home), readFileSync(overseerPath(stranger.home)));
  running.reload();
  expect(running.publicKeys).toEqual(second.publicKeys);
});

test("the local copy never goes back, also after a restart or when another process saves an older fact", async () => {
  const secrets = await createSecrets();
  const [copy, other] = [await openCopy(secrets), await openCopy(secrets)];
  const state = joined();
  const removed = afterRemoval(state);
  await copy.learnAndSave([memberFact(removed), orderFact(5)]);
  const stale = [memberFact(state), orderFact(4), orderFact(3, "blue")];
  expect(copy.learn([...stale, orderFact(5)])).toEqual([orderFact(3, "blue")]);
  await other.learnAndSave(stale);
  const restarted = await openCopy(secrets);
  expect(restarted.memberState(WARDEN)).toEqual(removed);
  expect(
    restarted
      .orders()
      .map(({ serial }) => serial)
      .sort(),
  ).toEqual([3, 5]);
});

test("a peer that pages through the local copy misses no change", async () => {
  const copy = await openCopy(await createSecrets());
  copy.learn([orderFact(1), orderFact(2, "blue"), orderFact(3, "red"), orderFact(4)]);
  const page = copy.since(0, 2);
  const rest = copy.since(page[1].change, 2);
  expect([...page, ...rest].map(({ fact }) => fact)).toEqual([
    orderFact(2, "blue"),
    orderFact(3, "red"),
    orderFact(4),
  ]);
});

test("a damaged local copy stops the overseer instead of starting empty", async () => {
  const secrets = await createSecrets();
  createWorld().write(join(secrets.home, "overseer", `${secrets.fleetId}.db`), "damaged ".repeat(1000));
  await expect(LocalCopy.open(secrets)).rejects.toEqual(refusal("FLEET_STATE_UNREADABLE"));
});
