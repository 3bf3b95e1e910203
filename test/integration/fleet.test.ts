import { hash } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Ajv2020 } from "ajv/dist/2020.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parseExact } from "../../src/base/exact-json.js";
import { sendOrder } from "../../src/fleet/member/operator-api.js";
import { syncOrders } from "../../src/fleet/sync/sync-once.js";
import { rotateKey } from "../../src/ledger/epochs.js";
import { OperatorKey } from "../../src/ledger/keys/operator.js";
import { readFleetHold } from "../../src/policy/orders/holds.js";
import { runningSyncState } from "../../src/policy/orders/sync-launcher.js";
import { actionSchema } from "../../src/schema/public.js";
import { openSession } from "../../src/warden/session/open.js";
import { writeChain } from "../ledger/chains.js";
import { eventually } from "../support/confined.js";
import { createFleet, createMachine, DOMAIN, TICKER } from "../support/fleet.js";
import { SHARED_DATA } from "../support/peers.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";
import { said } from "../support/warded.js";

const OPERATOR = `spiffe://${DOMAIN}/lorica/default/operator/ops`;
const ASK = `const warden = await connectWarden();
  for (const target of ["staging", "production"])
    say((await warden.propose({ tool: "deploy", arguments: { target, id: 1234567890123456789n } })).message ?? "allowed");`;

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

const levelsOf = async (machine) => (await machine.entries()).filter(({ kind }) => kind === "level");

async function isFrozen(run) {
  const before = run.output();
  await sleep(300);
  return run.output() === before;
}

test("a run reaches the overseer by itself, and a stranger verifies its export, witness and all", async () => {
  const fleet = await createFleet(postgres);
  const [operator, warden] = [createMachine(), createMachine()];
  const first = await fleet.world.lorica(["serve", "invite", "operator", "ops"], {
    env: { LORICA_PG: fleet.database.url() },
  });
  await operator.operate("fleet", "join", first.stdout.trim());
  const mailed = `\ufeff${(await operator.operate("fleet", "invite", "warden", "w")).replace(/.{72}/g, "$&\r\n")}`;
  expect(await warden.lorica(["fleet", "join", "-"], { input: mailed })).toMatchObject({ code: 0 });

  await warden.sh("echo hello > note.txt");
  const records = await warden.records();
  const link = operator.link("person");
  await eventually(
    async () =>
      expect((await link.call("GET", "/v1/chains/w.a")).checkpoint).toContain(`\n${records.length}\n`),
    200,
  );
  expect((await operator.json("status")).agents).toMatchObject([
    { name: "w.a", size: records.length, report: { level: 0, runs: [] }, alarm: null },
  ]);
  expect(said(await operator.operate("fleet", "log", "w.a", "--json"))).toEqual(records);

  const { stderr } = await operator.fleet("export", "w.a", "--out", "a.bundle");
  const [, key, witness] = /--pubkey (\w+) --witness (\S+)/.exec(stderr);
  const verify = (...args: string[]) =>
    createMachine().lorica(["verify", ...args, "--pubkey", key, "--witness", witness]);
  const bundle = join(operator.workspace, "a.bundle");
  expect((await verify(bundle)).stdout).toMatch(/^PASS.*Witnessed: .*the text of/s);
  expect(await verify("--pg", fleet.database.url(), "--agent", "w.a")).toMatchObject({ code: 0 });
  const stripped = operator.write(
    "stripped",
    readFileSync(bundle, "utf8").replace(/— fleet\.test[^\\]+\\n/, ""),
  );
  expect(await verify(stripped)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Cosignature missing"),
  });
});

test("queries page, filter and resolve, and every answer fits the OpenAPI description", async () => {
  const fleet = await createFleet(postgres);
  const [auditor, warden] = [await fleet.add("auditor", "audit"), await fleet.add("warden", "w")];
  const drafts = Array.from({ length: 2100 }, (_, n) => ({
    domain: `d${n % 3}`,
    outcome: { result: { big: 2n ** 60n, n } },
  }));
  await writeChain(warden, "a", drafts.slice(0, 1500));
  await rotateKey({ home: warden.home, agent: "a" }, false);
  const { lines } = await writeChain(warden, "a", drafts.slice(1500));
  const interop = join(SHARED_DATA, "capsule-interop");
  await warden.operate(
    "import",
    join(interop, "chain.json"),
    "--keyring",
    join(interop, "keyring.json"),
    "--agent",
    "old",
  );
  expect(await warden.sync()).toMatchObject([
    { agent: "a", size: 2101, cosigned: 2101 },
    { agent: "old", trouble: null },
  ]);

  const link = auditor.link("person");
  const { paths } = await link.call("GET", "/openapi.json");
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  async function get(path: string, query = "") {
    const answer = await link.call("GET", path.replace("{chain}", "w.a") + query);
    expect(
      ajv.validate(paths[path].get.responses[200].content["application/json"].schema, answer),
      ajv.errorsText(),
    ).toBe(true);
    return answer;
  }
  async function sequences(query: string) {
    const found = [];
    for (let after = ""; after !== "&after=null"; ) {
      const { items, next } = await get("/v1/chains/{chain}/records", `?${query}${after}`);
      found.push(...items.map(({ sequence }) => sequence));
      after = `&after=${next}`;
    }
    return found;
  }
  const all = lines.map((line) => JSON.parse(line));
  expect(await sequences("limit=1000")).toEqual(all.map(({ sequence }) => sequence));
  expect(await sequences("domain=d1&order=newest&limit=350")).toEqual(
    all
      .filter(({ domain }) => domain === "d1")
      .map(({ sequence }) => sequence)
      .reverse(),
  );
  for (const path of [
    "/healthz",
    "/v1/keys",
    "/v1/members",
    "/v1/orders",
    "/v1/holds",
    "/v1/chains/{chain}",
    "/v1/chains/{chain}/policies",
  ])
    await get(path);
  expect(await get("/v1/chains", "?limit=1&after=w.a")).toMatchObject({ items: [{ name: "w.old" }] });

  for (const reference of [all[7].id, `sha3_${all[7].hash}`, "w.a/7", "a/7"])
    expect(await get("/v1/resolve", `?uri=capsule://${reference}`)).toMatchObject({
      chain: "w.a",
      record: { ...all[7], outcome: parseExact(lines[7]).outcome },
    });
  expect(await auditor.operate("fleet", "get", "capsule://w.a/7#outcome/result/big")).toContain(
    '"value":1152921504606846976}',
  );
  for (const query of ["limit=1001", "after=-1", "since=yesterday", "sesion=x"])
    expect((await link.client.send("GET", `/v1/chains/w.a/records?${query}`)).status, query).toBe(400);

  await auditor.operate("fleet", "svid", "tls");
  const curl = await auditor.outside(
    `curl -sS --cacert tls/svid_bundle.pem --cert tls/svid.pem --key tls/svid_key.pem ${fleet.url}/metrics`,
  );
  expect(curl).toMatch(/^lorica_cosignatures_total 2$/m);
});

test("a hold outlasts a local release and a killed sync process, and lifting it frees no agent that earned its level", async () => {
  const fleet = await createFleet(postgres);
  const [operator, warden] = [await fleet.add("operator", "ops"), await fleet.add("warden", "w")];
  const run = warden.begin(TICKER);
  await run.until(/\d/);
  process.kill(runningSyncState(warden.home).pid, "SIGKILL");
  await operator.operate("fleet", "contain", "freeze", "--all", "--reason", "a drill");
  await warden.reaches(4);
  expect(await warden.lorica(["release"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("fleet release --all"),
  });
  expect(await isFrozen(run)).toBe(true);
  expect(await warden.run(["true"], { env: { LORICA_AGENT: "newcomer" } })).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("a drill"),
  });
  const call = {
    hook_event_name: "PreToolUse",
    session_id: "s",
    tool_name: "Read",
    tool_input: {},
    tool_use_id: "1",
  };
  const hooked = await warden.lorica(["hook", "claude-code"], {
    input: JSON.stringify(call),
    env: { LORICA_AGENT: "hooked" },
  });
  expect(hooked.stdout + hooked.stderr).toMatch(/L4/);

  await warden.lorica(["contain", "3"]);
  await operator.operate("fleet", "release", "--all");
  await warden.reaches(3);
  expect(await isFrozen(run)).toBe(false);
  await operator.operate("fleet", "release", "w.a");
  expect((await warden.status()).level).toBe(0);
  expect(
    (await warden.records()).findLast(({ trigger }) => trigger.request === "release").authority.approver,
  ).toBe(OPERATOR);

  expect(await operator.fleet("contain", "5", "w.typo")).toMatchObject({ code: 2 });
  await operator.operate("fleet", "contain", "terminate", "w");
  expect(await run.done).toMatchObject({ code: 125 });
  expect((await levelsOf(warden))[0]).toMatchObject({
    level: 4,
    cause: `held by ${OPERATOR}: a drill`,
  });
  expect(await operator.operate("fleet", "orders")).toMatch(
    / ops held every agent at L4 freeze: a drill\n.*\n.*\n.* on w at L5/,
  );
});

test("an agent that needs a lease is frozen while there is none, and no worse; one that does not runs on", async () => {
  const fleet = await createFleet(postgres, { flags: ["--lease", "3s"] });
  const constitution = { containment: { lease: true, terminate_after: "1s" } };
  const [strict, lax] = [
    await fleet.add("warden", "strict", { constitution }),
    await fleet.add("warden", "lax"),
  ];
  const runs = [strict.begin(TICKER), lax.begin(TICKER)];
  for (const run of runs) await run.until(/\d/);
  await fleet.overseer.kill();
  await strict.reaches(4);
  expect(await strict.run(["true"])).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("requires an overseer's lease"),
  });
  expect(await createMachine(constitution).run(["true"])).toMatchObject({ code: 125 });
  await sleep(1000);
  expect(await Promise.all(runs.map(isFrozen))).toEqual([true, false]);
  await fleet.serve();
  await strict.reaches(0);
  await eventually(async () => expect(await isFrozen(runs[0])).toBe(false));
  expect((await levelsOf(strict)).at(-1)).toMatchObject({
    level: 0,
    cause: "the overseer's lease is in force",
  });
});

test("a hold stays through a restored database and an unpinned release, and the first run after it waits to hear of it", async () => {
  const fleet = await createFleet(postgres);
  const [operator, other] = [await fleet.add("operator", "ops"), await fleet.add("operator", "other")];
  const warden = await fleet.add("warden", "w", { signers: [new OperatorKey(operator.home).publicKey] });
  await syncOrders(warden.link("warden"));
  const hold = (by, level: number) =>
    sendOrder(by.link("person"), { act: "hold", target: "*", level, reason: "" });
  const levelNow = async () => {
    await syncOrders(warden.link("warden"));
    return readFleetHold(warden.home, "a", false).level;
  };
  await hold(other, 4);
  expect(await warden.sh("echo ran")).toMatchObject({ code: 125, stdout: "" });
  await hold(other, 0);
  expect(await levelNow()).toBe(4);

  await fleet.overseer.kill();
  fleet.database.sql("DELETE FROM lorica.orders");
  rmSync(join(fleet.world.home, "overseer"), { recursive: true }); // Or the overseer would restore them.
  await fleet.serve();
  expect(await levelNow()).toBe(4);
  await hold(operator, 1);
  expect(await levelNow()).toBe(1);
});

test("calls that are refused for want of a lease are not held against the agent", async () => {
  const fleet = await createFleet(postgres, { flags: ["--lease", "2s"] });
  const warden = await fleet.add("warden", "w", {
    constitution: { containment: { lease: true }, tools: { allow: ["note"] } },
  });
  const spec = { home: warden.home, agent: "a", flags: { policy: warden.policy } };
  const session = await openSession({ spec, command: ["test"], onNote: () => {} });
  await fleet.overseer.kill();
  await eventually(() => expect(session.levels.level).toBe(4));
  for (let count = 0; count < 25; count++)
    expect(
      await session.services.gate.admit({ source: "claim", tool: "note", arguments: {} }),
    ).toHaveProperty("rule");
  await session.end({ code: 0 });
  expect(await warden.findings()).toEqual([]);
});

test("an operator sees a held call's exact arguments, and answers it from afar; they then leave the database", async () => {
  const fleet = await createFleet(postgres);
  const [operator, other] = [await fleet.add("operator", "ops"), await fleet.add("operator", "other")];
  const signers = [new OperatorKey(operator.home).publicKey];
  const warden = await fleet.add("warden", "w", { constitution: { tools: { ask: ["deploy"] } }, signers });
  const run = warden.beginAgent(ASK);
  const waiting = (target: string) =>
    eventually(async () => {
      const [call] = (await operator.json("status")).approvals;
      expect(call).toMatchObject({ agent: "w.a", tool: "deploy", arguments: { target } });
      return call.id.slice(0, 8);
    }, 300);

  const id = await waiting("staging");
  expect(await operator.operate("fleet", "status", "--json")).toContain('"id": 1234567890123456789');
  expect((await other.fleet("approve", id)).stderr).toContain("has not applied it");
  const stored = fleet.database.sql("SELECT text FROM lorica.waiting");
  expect(stored + Buffer.from(stored, "base64")).not.toContain("staging");
  fleet.database.sql("UPDATE lorica.waiting SET text = reverse(text)");
  expect((await operator.fleet("approve", id)).stderr).toContain("could be anything");
  expect(await operator.fleet("approve", id, "--unseen")).toMatchObject({ code: 0, stderr: "Approved.\n" });
  expect(
    await operator.operate("fleet", "deny", await waiting("production"), "--reason", "not today"),
  ).toContain('"production"');
  expect(said((await run.done).stdout)).toEqual(["allowed", expect.stringContaining("not today")]);
  expect((await warden.entries()).find(({ kind }) => kind === "intent").record.authority.approver).toBe(
    OPERATOR,
  );
  await eventually(() => expect(fleet.database.sql("SELECT count(*) FROM lorica.waiting")).toBe("0"), 300);
});

test("a pinned operator's old orders do not count again under a new serial", async () => {
  const fleet = await createFleet(postgres);
  const operator = await fleet.add("operator", "ops");
  const warden = await fleet.add("warden", "w", { signers: [new OperatorKey(operator.home).publicKey] });
  const link = operator.link("person");
  const order = async (level: number, text: string) => {
    await sendOrder(link, { act: "hold", target: "w", level, reason: "" });
    await sendOrder(link, { act: "constitution", target: "w", hash: hash("sha3-256", text) }, text);
    await warden.fleet("sync");
  };
  const currentState = async () => [
    readFleetHold(warden.home, "a", false).level,
    await warden.operate("policy", "show"),
  ];
  await order(0, "tools: { allow: [deploy] }");
  const { items: old } = await link.call("GET", "/v1/orders");
  await order(2, "tools: { deny: [deploy] }");

  for (const { statement, signature, text } of old)
    await link.call("POST", "/v1/orders", {
      body: { order: { statement, signature }, text: text ?? undefined },
    });
  await warden.fleet("sync");
  expect(await currentState()).toEqual([2, expect.stringContaining("tools.deny")]);
  await order(0, "tools: { allow: [deploy] }");
  expect(await currentState()).toEqual([0, expect.stringContaining("tools.allow")]);
});

test("a signed constitution governs new runs, and neither a flag, an edit nor an unpinned operator changes it", async () => {
  const fleet = await createFleet(postgres);
  const [operator, other] = [await fleet.add("operator", "ops"), await fleet.add("operator", "other")];
  const warden = await fleet.add("warden", "w", { signers: [new OperatorKey(operator.home).publicKey] });
  const run = (...flags: string[]) =>
    warden.lorica(["run", "-q", ...flags, "--", "sh", "-c", `echo $RULED; cat secret; ls ${warden.home}`]);
  const publish = async (by, text: string, ...flags: string[]) => {
    const result = await by.fleet("constitution", by.write("c.yaml", text), ...flags);
    await warden.fleet("sync");
    return result;
  };
  warden.write("secret", "hidden text");
  warden.write("lorica.yaml", "environment: { set: { RULED: local } }");

  expect((await publish(operator, "files: { deny: [a, b }", "--all")).stderr).toContain("c.yaml:1");
  expect((await publish(operator, "include: [other.yaml]", "--all")).stderr).toContain("is one file");
  await publish(
    operator,
    "\ufeffenvironment: { set: { RULED: всем } }\r\nfiles: { deny: [./secret] }\r\n",
    "--all",
  );
  expect((await run()).stdout).toBe("всем\n");
  expect(await run("--allow-host", "example.test", "--report-only")).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("--allow-host and --report-only cannot apply"),
  });
  expect((await run("--allow-create", "made")).stderr).toContain("--allow-create cannot apply");
  expect(existsSync(join(warden.workspace, "made"))).toBe(false);
  const refused = await warden.lorica(["run", "--agent", "a", "--", "getent", "hosts", "example.test"]);
  const advice = `network.allow: ["example.test"] in the fleet's constitution`;
  expect(refused.stderr).toContain(advice);
  expect(await warden.operate("log", "--agent", "a", "--refusals")).toContain(advice);

  await publish(operator, "tools: { deny: [deploy] }", "--for", "w");
  warden.write("lorica.yaml", "tools: { allow: [deploy] }");
  expect((await warden.lorica(["policy", "trust"])).stderr).toContain("runs under its fleet's constitution");
  expect((await warden.lorica(["policy", "check", "deploy"])).stdout).toContain("tools.deny: deploy");
  const tools = warden.write(
    "tools.json",
    JSON.stringify([{ name: "deploy", inputSchema: { type: "object" } }]),
  );
  expect((await warden.lorica(["policy", "actions", tools])).stderr).toContain("tools.deny: deploy");
  await expect(
    actionSchema([{ name: "deploy", inputSchema: { type: "object" } }], { home: warden.home, agent: "a" }),
  ).rejects.toThrow("tools.deny: deploy");
  expect((await publish(operator, "{}", "--all")).stderr).toMatch(/narrower.*\n.* of every agent on w\n$/);
  expect((await publish(operator, "{}", "--for", "w.typo")).stderr).toContain("no agent w.typo");

  await publish(other, "environment: { set: { RULED: other } }", "--for", "w.a");
  expect(await run()).toMatchObject({ code: 125, stderr: expect.stringContaining("did not pin") });
  await other.operate("fleet", "constitution", "--off", "--for", "w.a");
  expect(await run()).toMatchObject({ code: 125, stderr: expect.stringContaining("withdrawn by") });
  await operator.operate("fleet", "constitution", "--off", "--for", "w.a");
  const { sources } = JSON.parse(await warden.operate("policy", "show", "--json"));
  warden.write(sources[0].path, "");
  expect(await run()).toMatchObject({
    code: 125,
    stderr: expect.stringContaining(`is not what ${OPERATOR} signed`),
  });
});
