import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { sendOrder } from "../../src/fleet/member/operator-api.js";
import { parseJoinToken } from "../../src/fleet/member/token.js";
import { storeLease } from "../../src/fleet/sync/store-lease.js";
import { syncOrders } from "../../src/fleet/sync/sync-once.js";
import { OperatorKey } from "../../src/ledger/keys/operator.js";
import { readClocks } from "../../src/policy/orders/fleet-files.js";
import { readFleetHold } from "../../src/policy/orders/holds.js";
import { signOrder } from "../../src/policy/orders/orders.js";
import { eventually } from "../support/confined.js";
import { createFleet, createMachine, type Machine, TICKER } from "../support/fleet.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";
import { CLIENT } from "../support/warded.js";
import { PROJECT } from "../support/world.js";

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

const ASK = `const warden = await connectWarden();
  say(await warden.propose({ tool: "deploy", arguments: {} }));`;
const REFUSED = {
  code: 125,
  stderr: expect.stringMatching(/sets approvals.command, which needs a pinned signer/),
};

/** A warden that the operator `inviter` invited, and that joined with no flag. */
async function createInvited() {
  const fleet = await createFleet(postgres);
  const [inviter, other] = [await fleet.add("operator", "inviter"), await fleet.add("operator", "other")];
  const warden = createMachine();
  const token = (await inviter.operate("fleet", "invite", "warden", "w")).trim();
  const joined = await warden.fleet("join", token);
  const marker = join(warden.root, "ran");
  const text = JSON.stringify({ tools: { ask: ["deploy"] }, approvals: { command: ["touch", marker] } });
  return { fleet, inviter, other, warden, token, joined, marker, text };
}

async function publish(by: Machine, text: string, ...machines: Machine[]) {
  const result = await by.fleet("constitution", by.write("c.yaml", text), "--all");
  for (const machine of machines) await machine.operate("fleet", "sync");
  return result;
}

const run = (machine: Machine) => machine.lorica(["run", "--", "true"]);
const keyOf = ({ home }: Machine) => new OperatorKey(home).publicKey;

test("after a plain join, only the inviter's constitution can run a program on the machine", async () => {
  const { inviter, other, warden, token, joined, marker, text } = await createInvited();
  expect(parseJoinToken(token).inviter).toBe(keyOf(inviter));
  expect(joined.stderr).toContain(keyOf(inviter));
  await warden.operate("fleet", "renew");
  expect(await warden.json("whoami")).toMatchObject([{ pinned: [keyOf(inviter)] }]);

  expect((await publish(other, text, warden)).stderr).toContain("only on machines that you invited");
  expect(await run(warden)).toMatchObject(REFUSED);
  const call = {
    hook_event_name: "PreToolUse",
    session_id: "s",
    tool_name: "deploy",
    tool_input: {},
    tool_use_id: "1",
  };
  const hooked = await warden.lorica(["hook", "claude-code"], { input: JSON.stringify(call) });
  expect(hooked.stdout + hooked.stderr).toContain("needs a pinned signer");
  expect(existsSync(marker)).toBe(false);

  const files = { read: [join(PROJECT, "dist"), join(PROJECT, "package.json")] };
  await publish(inviter, JSON.stringify({ ...JSON.parse(text), files }), warden);
  const agent = warden.lorica(["run", "--", "node", "--input-type=module", "-e", CLIENT + ASK]);
  await eventually(() => expect(existsSync(marker)).toBe(true));

  // The other operator still has every power but that one.
  const [waiting] = await eventually(async () => {
    const { approvals } = await other.json("status");
    expect(approvals).toHaveLength(1);
    return approvals;
  }, 300);
  await other.operate("fleet", "approve", waiting.id);
  expect(await agent).toMatchObject({ code: 0 });
  await publish(other, "network: { allow: [example.test] }", warden);
  expect(await run(warden)).toMatchObject({ code: 0 });
});

test("a machine that pinned nobody runs no fleet's program until its owner names a signer, who replaces any inviter", async () => {
  const { fleet, inviter, other, warden, text } = await createInvited();
  const unpinned = createMachine();
  expect((await unpinned.fleet("join", await fleet.invite("warden", "x"))).stderr).toContain(
    "No signer is pinned",
  );
  await publish(inviter, text, warden, unpinned);
  expect(await run(unpinned)).toMatchObject(REFUSED);
  const openedEarlier = unpinned.link("warden");
  await unpinned.operate("fleet", "renew", "--signer", keyOf(inviter));
  await syncOrders(openedEarlier);
  expect(await run(unpinned)).toMatchObject({ code: 0 });

  await warden.operate("fleet", "renew", "--signer", keyOf(other));
  expect(await run(warden)).toMatchObject({ code: 125, stderr: expect.stringContaining("did not pin") });
});

test("an overseer cannot pass a constitution off as the inviter's", async () => {
  const { inviter, other, warden, text } = await createInvited();
  const [link, digest] = [warden.link("warden"), hash("sha3-256", text)];
  warden.write(join(warden.home, `fleet/constitutions/${digest}.yaml`), text);
  const who = inviter.link("person").id;
  const sign = (by: Machine, id = who, command = { act: "constitution", target: "w", hash: digest }) =>
    signOrder(command, id, new OperatorKey(by.home));
  let serial = 0;
  async function showUnder(...signed: object[]) {
    serial++;
    await storeLease(
      link,
      { lasts_ms: 30_000, orders: signed.map((order) => ({ ...order, serial })) },
      readClocks(),
    );
    return (await warden.lorica(["policy", "show"])).stderr;
  }

  const genuine = sign(inviter);
  const hold = sign(inviter, who, { act: "hold", target: "*", level: 0, reason: "" });
  for (const orders of [
    [{ statement: genuine.statement, signature: sign(other).signature }],
    [sign(inviter, who.replace("/default/", "/another/"))],
    [hold, sign(other)],
  ])
    expect(await showUnder(...orders)).toContain("needs a pinned signer");
  expect(await showUnder(genuine)).not.toContain("needs a pinned signer");

  // Nor does the inviter's own count again once it has been withdrawn.
  await showUnder(sign(inviter, who, { act: "constitution", target: "w", hash: null }));
  await showUnder(genuine);
  expect(await warden.operate("policy", "show")).not.toContain("touch");
});

test("an operator is told when a clock would make pinned machines ignore an order, and a plain release still works", async () => {
  const { inviter, warden } = await createInvited();
  const link = inviter.link("person");
  const ahead = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 3_600_000);
  const orders = [
    { act: "hold", target: "*", level: 2, reason: "" },
    { act: "constitution", target: "*", hash: null },
  ].map((command) => signOrder(command, link.id, new OperatorKey(inviter.home)));
  ahead.mockRestore();
  for (const order of orders) await link.call("POST", "/v1/orders", { body: { order } });
  await warden.operate("fleet", "sync");

  expect((await inviter.fleet("release", "--all")).stderr).toContain("ahead of this clock");
  expect((await publish(inviter, "{}", warden)).stderr).toContain("ahead of this clock");
  expect((await warden.status()).level).toBe(0);
});

test("a machine reports the program that runs, and not its arguments", async () => {
  const { inviter, warden } = await createInvited();
  await warden.begin([...TICKER, "a private prompt"]).until(/\d/);
  await eventually(
    async () =>
      expect((await inviter.json("status")).agents[0].report.runs).toMatchObject([{ command: "node" }]),
    300,
  );
});

const READ_BOTH = ["run", "--", "sh", "-c", "cat plans.txt; echo $PLACE; echo ran"];
const DENIALS = { files: { deny: ["plans.txt"] }, environment: { deny: ["PLACE"] } };

function plantPrivateThings(machine: Machine) {
  machine.write("plans.txt", "private file\n");
  Object.assign(machine.env, { PLACE: "private variable" });
  return async () => {
    await machine.operate("fleet", "sync");
    const { stdout } = await machine.lorica(READ_BOTH);
    expect(stdout).toContain("ran");
    return stdout.match(/private \w+/g) ?? [];
  };
}

test("an unpinned operator's constitution does not open what the workspace's own denies", async () => {
  const fleet = await createFleet(postgres);
  const operator = await fleet.add("operator", "ops");
  const warden = await fleet.add("warden", "w");
  warden.write("lorica.yaml", JSON.stringify(DENIALS));
  await warden.operate("policy", "trust");
  const exposed = plantPrivateThings(warden);
  await publish(operator, "network: { allow: [example.test] }");
  expect(await exposed()).toEqual([]);
  warden.write("lorica.yaml", "{}"); // As an agent could.
  expect(await exposed()).toEqual([]);
});

test("what a pinned signer denied stays denied when another operator narrows, replaces or withdraws its constitution", async () => {
  const { inviter, other, warden } = await createInvited();
  const exposed = plantPrivateThings(warden);
  await publish(inviter, JSON.stringify(DENIALS), warden);
  const open = other.write("open.yaml", "{}");
  for (const order of [
    [open, "--for", "w.a"],
    ["--off", "--for", "w.a"],
    [open, "--all"],
    ["--off", "--all"],
  ]) {
    expect((await other.fleet("constitution", ...order)).stdout).toContain("the constitution of");
    expect(await exposed(), order.join(" ")).toEqual([]);
  }
  await inviter.fleet("constitution", "--off", "--all");
  expect(await exposed()).toEqual(["private file", "private variable"]);
});

test("an unpinned withdrawal does not put an agent under a wider constitution that runs a program", async () => {
  const { inviter, other, warden, text } = await createInvited();
  await inviter.fleet("constitution", inviter.write("strict.yaml", "{}"), "--for", "w.a");
  await publish(inviter, text, warden);
  await other.fleet("constitution", "--off", "--for", "w.a");
  await warden.operate("fleet", "sync");
  expect(await run(warden)).toMatchObject({ code: 125, stderr: expect.stringContaining("withdrawn by") });
  await inviter.fleet("constitution", "--off", "--for", "w.a");
  await warden.operate("fleet", "sync");
  expect(await run(warden)).toMatchObject({ code: 0 });
});

test("an order from before a signer was pinned cannot be replayed over that signer's later one", async () => {
  const { other, warden, text } = await createInvited();
  await publish(other, text, warden);
  await publish(other, "{}", warden);
  const [old, later] = await other.json("orders");
  await warden.operate("fleet", "renew", "--signer", keyOf(other));
  const replayed = { statement: old.statement, signature: old.signature, serial: later.serial + 1 };
  await storeLease(warden.link("warden"), { lasts_ms: 30_000, orders: [replayed] }, readClocks());
  expect(await warden.operate("policy", "show")).not.toContain("touch");
});

test("a serial from the far future does not make a machine ignore every later freeze", async () => {
  const { inviter, warden } = await createInvited();
  const [link, operator] = [warden.link("warden"), inviter.link("person")];
  const command = { act: "hold", target: "*", level: 0, reason: "" };
  const planted = { ...signOrder(command, operator.id, new OperatorKey(warden.home)), serial: 2 ** 52 };
  await storeLease(link, { lasts_ms: 30_000, orders: [planted] }, readClocks());
  await sendOrder(operator, { ...command, level: 4 });
  await syncOrders(link);
  expect(readFleetHold(warden.home, "a", false).level).toBe(4);
});
