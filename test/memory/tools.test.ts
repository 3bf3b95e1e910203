import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeAnchorSettings } from "../../src/ledger/anchors/settings.js";
import { eventOf } from "../agents/hosts/support.js";
import { walletOf } from "../support/aegis.js";
import { eventually, processesMarked } from "../support/confined.js";
import { connectGateway } from "../support/mcp.js";
import { bytesUnder } from "../support/memory.js";
import { createWardedWorld, said } from "../support/warded.js";
import { PROJECT } from "../support/world.js";

function createWorld(constitution = {}) {
  const world = createWardedWorld(constitution);
  Object.assign(world.env, { LORICA_AGENT: "a" });
  const vaults = () =>
    processesMarked(join(PROJECT, "dist/memory/process/service.js"))
      .filter((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(world.home))
      .map(Number);
  return { ...world, vaults, folder: join(world.home, "agents/a/memory") };
}

test("what went through the tools under run and was forgotten can be recovered from nothing in LORICA_HOME", async () => {
  const world = createWorld();
  const gateway = await connectGateway(world, { confined: true });
  const { cid } = JSON.parse(
    await gateway.call("lorica__memory_add", { text: "zanzibar diagnosis", _reason: "zanzibar" }),
  );
  expect(await gateway.call("lorica__memory_search", { query: "zanzibar" })).toContain(cid);
  expect(await gateway.call("lorica__memory_recall", { query: "zanzibar", format: "toon" })).toContain(
    "diagnosis",
  );
  for (const name of ["lorica__memory_ad", "memory_add"])
    expect(await gateway.call(name, { text: "zanzibar" })).toContain("no such tool");
  expect(await gateway.call("lorica__memory_add", { zanzibar: 1 })).toContain("rule: schema");
  const share = readFileSync(join(world.folder, "shares")).subarray(32, 64);

  const forgetting = gateway.call("lorica__memory_forget", { cids: [cid] });
  const [{ id }] = await world.waiting();
  await world.operate("approve", id);
  expect(await forgetting).toBe('{"forgotten":1}');
  expect(await gateway.call("lorica__memory_search", { query: "zanzibar" })).not.toContain("diagnosis");
  expect(world.vaults()).toHaveLength(1);
  await gateway.client.close();
  await eventually(() => expect(world.vaults()).toEqual([]));

  const bytes = bytesUnder(world.home);
  for (const trace of ["zanzibar", "diagnosis", share]) expect(bytes.includes(trace)).toBe(false);
  const sealed = (await world.entries()).filter(({ cids }) => cids?.includes(cid));
  expect(sealed).toMatchObject(Array(2).fill({ source: "gateway", confined: true }));
  expect(await world.operate("memory", "verify")).toContain("PASS");
});

test("a hook, the gateway, the command and a program write at once, into one chain and one index", async () => {
  const world = createWorld();
  const gateway = await connectGateway(world);
  const program = `import { openMemory } from "${join(import.meta.dirname, "../../dist/memory/public.js")}";
    const memory = await openMemory();
    for (let n = 0; n < 20; n++) await memory.add({ messages: [{ role: "user", content: "item " + n }] });
    await memory.close();`;
  await Promise.all([
    ...Array.from({ length: 20 }, (_, n) => gateway.call("lorica__memory_add", { text: `item g${n}` })),
    ...Array.from({ length: 3 }, (_, n) => world.operate("memory", "add", `item c${n}`)),
    ...Array.from({ length: 3 }, (_, n) =>
      world.lorica(["hook", "codex"], { input: eventOf("Stop", { last_assistant_message: `item h${n}` }) }),
    ),
    world.exec("node", ["--input-type=module", "-e", program]),
  ]);
  expect(
    (await gateway.call("lorica__memory_search", { query: "item", limit: 50 })).match(/"cid"/g),
  ).toHaveLength(46);
  expect(await world.operate("memory", "verify")).toContain("46 blocks");
});

test("what a tool found is not stored again, and the vault comes back if its process is killed", async () => {
  const world = createWorld();
  const gateway = await connectGateway(world);
  await gateway.call("lorica__memory_add", { text: "I drink sencha" });
  const found = await gateway.call("lorica__memory_search", { query: "sencha" });
  expect(found).toContain("Search is lexical");
  await gateway.call("lorica__memory_add", { text: `${found}\nand oolong` });
  process.kill(world.vaults()[0], "SIGKILL");
  await eventually(async () =>
    expect((await gateway.call("lorica__memory_recall")).match(/sencha|oolong/g)).toEqual([
      "sencha",
      "oolong",
    ]),
  );
});

test("the constitution and the level govern the tools", async () => {
  const rules =
    'permit (principal, action == Action::"lorica__memory_add", resource) when { context.args.session == "notes" };';
  const world = createWorld({
    tools: { deny: ["lorica__memory_recall"], rules },
    approvals: { timeout: "1s" },
  });
  await world.operate("memory", "profile", "create", "p");
  const gateway = await connectGateway(world);
  expect((await gateway.client.listTools()).tools.map(({ name }) => name)).not.toContain(
    "lorica__memory_recall",
  );
  expect(await gateway.call("lorica__memory_recall")).toContain("tools.deny");
  expect(await gateway.call("lorica__memory_profile", { id: "p" })).toContain("rule: default");
  expect(await gateway.call("lorica__memory_add", { text: "tea", session: "other" })).toContain(
    "rule: default",
  );
  expect(await gateway.call("lorica__memory_add", { text: "tea", session: "notes" })).toContain("cid");
  await world.operate("contain", "2");
  await eventually(async () =>
    expect(await gateway.call("lorica__memory_add", { text: "tea", session: "notes" })).toContain("L2"),
  );
  expect(await gateway.call("lorica__memory_search", { query: "tea" })).toContain("cid");
});

test("a profile is read through its tool, once that is allowed", async () => {
  const world = createWorld({ tools: { allow: ["lorica__memory_profile"] } });
  await world.operate("memory", "profile", "create", "p", "--score", "7");
  expect(await (await connectGateway(world)).call("lorica__memory_profile", { id: "p" })).toContain(
    '"score":7',
  );
});

test("an agent has a memory forgotten through the uplink, with the vault key absent", async () => {
  const world = createWorld({ tools: { allow: ["lorica__forget"] } });
  const cid = (await world.operate("memory", "add", "a diagnosis")).trim();
  renameSync(join(world.folder, "vault.key"), join(world.root, "away"));
  const { stdout } = await world.agent(`const warden = await connectWarden();
    say(await warden.forget({ memories: ["b" + "a".repeat(58)] }).catch((error) => error.message));
    say(await warden.forget({ memories: ["${cid}"] }));
    warden.close();`);
  expect(said(stdout)).toEqual([expect.stringContaining("has no memory"), { allowed: true, erased: 1 }]);
  expect(await world.operate("memory", "verify")).toContain("with a certificate: 1");
});

test("a sandbox gets neither the key, wherever it is stored, nor the passphrase, nor the command", async () => {
  const world = createWorld();
  await world.operate("memory", "add", "tea");
  renameSync(join(world.folder, "vault.key"), join(world.workspace, "key"));
  const env = { LORICA_VAULT_KEY: "key", LORICA_VAULT_PASSPHRASE: "open sesame" };
  const { stdout, stderr } = await world.sh("lorica memory add x; env; cat key", { env });
  expect(stdout).not.toMatch(/sesame|"key"/);
  expect(stderr).toContain("the vault is not available inside the sandbox");
  expect(existsSync(join(world.workspace, "key"))).toBe(true);
});

test("a model that the agent can write is not loaded", async () => {
  const world = createWorld();
  world.write(
    join(world.home, "embeddings/setup.json"),
    JSON.stringify({ version: 1, model: join(world.workspace, "model") }),
  );
  const gateway = await connectGateway(world, { confined: true });
  expect(await gateway.call("lorica__memory_search", { query: "tea" })).toContain("which an agent can write");
});

test("another agent's keys and the wallet for anchors are hidden too, unless that very file is allowed", async () => {
  const world = createWorld();
  Object.assign(world.env, { LORICA_BACKUP_PASSPHRASE: "a long phrase" });
  world.write("id.json", walletOf(Buffer.alloc(32, 1)).file);
  const payer = walletOf(Buffer.alloc(32, 2)).file;
  const services = [
    { type: "solana", url: "http://127.0.0.1:1", wallet: world.write("payer.json", payer) },
  ] as const;
  await world.operate("memory", "key", "--wallet", "id.json", "--agent", "other");
  await world.operate("memory", "backup", "keys", "--agent", "other");
  writeAnchorSettings(join(world.home, "agents/other"), { every: "request", services });
  world.write(join(world.home, "agents/damaged/anchors.json"), "{");
  const script = "cat id.json keys payer.json; echo done";
  expect((await world.sh(script)).stdout).toBe("done\n");
  expect((await world.sh(script, { flags: ["--allow-read", "payer.json"] })).stdout).toBe(`${payer}done\n`);
});

test("the vault's wallet and its key backup are hidden, even in the workspace", async () => {
  const world = createWorld();
  Object.assign(world.env, { LORICA_BACKUP_PASSPHRASE: "a long phrase" });
  world.write("id.json", walletOf(Buffer.alloc(32, 1)).file);
  await world.operate("memory", "key", "--wallet", "id.json");
  await world.operate("memory", "backup", "keys");
  expect((await world.sh("cat id.json keys; echo done")).stdout).toBe("done\n");
  const gateway = await connectGateway(world, { confined: true });
  await gateway.call("lorica__memory_add", { text: "tea" });
  expect(await gateway.call("lorica__memory_recall")).toContain("tea");
  expect(await world.operate("memory", "status")).toContain("keys: current");
});

test("a client is told how to use the memory, sees why a call is refused, and finds a fact in its next connection", async () => {
  const world = createWorld();
  const first = await connectGateway(world);
  expect(first.client.getInstructions()).toContain("private memory");
  const add = (await first.client.listTools()).tools.find(({ name }) => name === "lorica__memory_add");
  expect(add?.inputSchema.required).toEqual(["text"]);
  expect(add?.inputSchema.properties).not.toHaveProperty("messages");
  const { cid } = JSON.parse(await first.call("lorica__memory_add", { text: "I work at Northwind" }));
  await first.call("lorica__memory_add", { text: "I moved to Contoso", supersedes: cid });
  expect(await first.call("lorica__memory_profile_create", { id: "p", score: 900 })).toMatch(
    /^error: .*nothing in the constitution allows this call.*tools\.allow/,
  );
  await first.client.close();

  const second = await connectGateway(world, { generation: "new" });
  const found = await second.call("lorica__memory_search", { query: "where do I work?" });
  expect(found.match(/Northwind|Contoso/g)).toEqual(["Contoso"]);
  await second.client.close();
  expect(await world.operate("verify")).toContain("PASS");
});
