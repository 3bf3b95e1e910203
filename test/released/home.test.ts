import { hash } from "node:crypto";
import { copyFileSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, relative } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { Society } from "../../src/agents/society/society.js";
import { readAnchorSettings } from "../../src/ledger/anchors/settings.js";
import { openLedger } from "../../src/ledger/public.js";
import { type Memory, openMemory } from "../../src/memory/public.js";
import { readEmbeddingSetup } from "../../src/memory/search/embedder.js";
import { readStoredPolicy, readTrust, wasWritable } from "../../src/policy/constitution/store.js";
import { decode } from "../../src/record/decode.js";
import { Pins } from "../../src/warden/gate/mcp/pins.js";
import { isSignedByOperator } from "../../src/warden/gate/operator.js";
import { listen } from "../support/confined.js";
import { AS_KEEPER, MADE, OLD_WORKSPACE, openCopy, RELEASED } from "./copy.js";

const AGENTS = ["coder", "keeper", "payer", "society.guild"];

/** Every file of the folder, beside the tests that open it. */
const OPENED_BY = {
  chains: [`home/agents/(${AGENTS.join("|")})/(identity.json|ledger.db)`, "home/operator.json"],
  run: ["home/agents/coder/(texts.db|anchors.json|snapshots/(ID.(before|after).json|objects/HASH))"],
  policy: ["home/policy/(kept|trusted|writable)/HASH.json", "home/names/sub-\\w+.json"],
  crash: ["home/running/ID.json", "home/agents/keeper/ledger.db-wal"],
  vaults: [
    "home/agents/(keeper|coder|payer)/memory/(memory.db|shares)",
    "home/agents/(keeper|coder|payer)/clock.json",
    "home/agents/coder/memory/vault.key",
    "home/embeddings/setup.json",
    "handed/wallet.json",
  ],
  society: ["home/societies/guild/(records.db|assets/HASH)", "home/agents/(coder|payer)/membership.json"],
  evidence: [
    "handed/(keeper.chain.json|coder.bundle.jsonl|refusal.receipt.json|run.report.html|tsa-root.pem)",
    "handed/((first-key|coder|cosigned).checkpoint|coder.agent-card.json|guild.jsonl)",
  ],
  carrying: ["handed/coder.(car|keys|older.keys|memories.json)"],
  sharing: [
    "handed/((keeper|coder).card|(imported|waiting).token|user-7.(profile|proof).json|user-8.enclosed.json)",
  ],
  fleet: [
    "fleet/(operator|overseer|fleet/(lease|liaison|person|warden)).json",
    "fleet/fleet/constitutions/HASH.yaml",
    "handed/(join.token|lease.json)",
  ],
  memo: ["home/agents/payer/anchors.json"],
  database: [
    "database/((operator|overseer).json|agents/(sent/(identity.json|ledger.db)|direct/(identity.json|chain-in-postgres)))",
    "handed/(database.sql|direct.checkpoint)",
  ],
  sealed: [
    "sealed/((tpm|operator).json|agents/sealed/(identity.json|ledger.db|clock.json|memory/(memory.db|shares|vault.key)))",
    "tpm/tpm2-00.permall",
  ],
};

test("the folder is as it was made, and holds no file that no test opens", () => {
  const paths = readdirSync(RELEASED, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map(({ parentPath, name }) => relative(RELEASED, join(parentPath, name)))
    .filter((path) => path !== "made.json");
  const patterns = Object.values(OPENED_BY)
    .flat()
    .map((text) => text.replaceAll(".", "\\.").replace("ID", "[\\w-]{36}").replace("HASH", "\\w{64}"))
    .map((text) => new RegExp(`^${text}(\\.gz)?$`));
  expect(paths.filter((path) => !patterns.some((pattern) => pattern.test(path)))).toEqual([]);
  expect(patterns.filter((pattern) => !paths.some((path) => pattern.test(path)))).toEqual([]);
  const hashes = paths.map((path) => [path, hash("sha256", readFileSync(join(RELEASED, path)))]);
  expect(Object.fromEntries(hashes)).toEqual(MADE.files);
});

test("chains: each verifies, and goes on under its keys", async () => {
  const { home, json, lorica } = openCopy();
  expect(await json(`verify --pubkey ${MADE.firstKey}`)).toMatchObject({ capsules_verified: MADE.records });
  const acts: string[] = [];
  for (const agent of AGENTS) {
    const ledger = await openLedger({ home, agent });
    onTestFinished(() => ledger.close());
    for await (const { record } of ledger.read()) {
      const { kind, act: signed } = decode(record);
      expect(kind).not.toMatch(/malformed|newer/);
      if (signed) acts.push(isSignedByOperator(home, signed) ? signed.statement.act : "forged");
    }
    const { sequence, signature_pq } = await ledger.append({ type: "tool", trigger: { request: "later" } });
    expect(Boolean(signature_pq)).toBe(agent === "coder");
    await ledger.checkpoint();
    expect(await json(`verify --agent ${agent}`)).toMatchObject({ capsules_verified: sequence + 1 });
  }
  expect(acts).toEqual(expect.arrayContaining(["trust", "approve", "erase", "undo", "fund", "contain"]));
  expect(acts).not.toContain("forged");
  await lorica("keys rotate");
  await lorica(`verify --pubkey ${MADE.firstKey} --checkpoint coder.checkpoint`);
});

test("run: its log, kept text, snapshot, level, task and anchor read back", async () => {
  const { at, home, json, lorica } = openCopy();
  const log = await lorica(`log --run ${MADE.run} -v`);
  for (const told of [
    /lookup \(erased\)/,
    /held .* deploy \{"what":"staging"\}/,
    /user@laptop: approved deploy/,
    /did staging/,
    /REFUSED .*wire_money/,
    /REFUSED .*\.git\/hooks\/pre-push/,
    /REFUSED .*telemetry\.example\.invalid/,
  ])
    expect(log).toMatch(told);
  expect(await lorica(`diff --run ${MADE.run}`)).toContain("-before\n+after\n");
  expect(await json("status")).toMatchObject({ level: 1, cause: "ordered by user@laptop: a closer look" });
  expect(await json("agent metrics")).toMatchObject({
    tasks: { verified: 1, failed: 0 },
    actions: { refused: 1 },
    credits: { inference: 220 },
  });
  expect(readAnchorSettings(at("home/agents/coder"))).toMatchObject({
    every: "request",
    services: [{ type: "rfc3161", ca: expect.stringContaining("BEGIN CERTIFICATE") }],
  });
  expect(await lorica("verify")).toContain("says the authority CN=signer");
  const ledger = await openLedger({ home, agent: "coder" });
  const pins = new Pins(ledger);
  await pins.catchUp().finally(() => ledger.close());
  expect(pins.acceptedFor("notes__echo")?.definition).toContain("Says it back");

  await lorica(`erase --call ${MADE.approvedCall}`);
  expect(await lorica(`log --run ${MADE.run} -v`)).not.toContain("staging");
  await lorica("release");
  expect(await json("status")).toMatchObject({ level: 0 });
});

test("memo: a node that gives the transaction back confirms the anchor", async () => {
  const { at, lorica } = openCopy();
  expect(readAnchorSettings(at("home/agents/payer"))).toMatchObject({ services: [{ type: "solana" }] });
  const node = createServer(async (request, response) =>
    response.end(JSON.stringify({ result: MADE.solana[JSON.parse(await text(request)).method] })),
  );
  const host = `127.0.0.1:${await listen(node)}`;
  expect(await lorica(`verify --agent payer --rpc http://${host}`)).toContain(`${host}, from transaction`);
});

test("policy: what was kept, trusted, writable and named still is", async () => {
  const { at, home, json, workspace } = openCopy();
  const { policy, sources } = await json(`policy show ${MADE.policy}`);
  expect(policy.tools).toMatchObject({ ask: ["deploy"], deny: ["wire_money"] });
  for (const name of readdirSync(at("home/policy/kept")))
    expect(readStoredPolicy(home, name.slice(0, 64)).policy.limits.processes).toBeGreaterThan(0);
  expect(readTrust(home, `${OLD_WORKSPACE}/lorica.yaml`)).toMatchObject({
    inRepository: true,
    files: [
      {
        hash: hash("sha3-256", sources[0].text),
        settings: expect.arrayContaining([{ key: "tools.ask", index: 0, value: "deploy", line: 7 }]),
      },
    ],
  });
  expect([wasWritable(home, `${OLD_WORKSPACE}/a`), wasWritable(home, "/home/other")]).toEqual([true, false]);

  const nameAfter = (words: string, path: string) => `${words}-${hash("sha256", path).slice(0, 12)}`;
  const held = (name: string) => at("home/names", `${name}.json`);
  copyFileSync(held(nameAfter("sub", `${OLD_WORKSPACE}/sub`)), held(nameAfter("project", workspace)));
  const status = await json("status", { cwd: workspace, env: { LORICA_AGENT: undefined } });
  expect(status.agent).toBe(nameAfter("project", OLD_WORKSPACE));
});

test("run: its snapshot is undone, and is compared with the files if the run has no end", async () => {
  const { lorica, moveToWorld, plant, remove } = openCopy();
  moveToWorld("home/agents/coder/snapshots");
  const notes = plant("notes.txt", "after\n", 0o644);
  // The signed records still have the old paths, so they attribute nothing here to the run.
  await lorica(`undo --all --run ${MADE.run}`);
  expect(readFileSync(notes, "utf8")).toBe("before\n");
  remove(`home/agents/coder/snapshots/${MADE.run}.after.json`);
  plant("notes.txt", "later\n");
  expect(await lorica(`diff --run ${MADE.run} ${notes}`)).toContain("-before\n  +later\n");
});

test("crash: the next run sweeps after the one that was cut short", async () => {
  const { at, json, lorica, workspace, plant } = openCopy();
  plant(".git/HEAD", "ref: refs/heads/main\n");
  plant(".git/hooks/pre-push", "id\n");
  await lorica("run --snapshot -- true", { cwd: workspace });
  expect(readdirSync(at("home/running"))).toEqual([]);
  expect(readdirSync(join(workspace, ".git/hooks"))).toEqual([expect.stringContaining("~quarantined-")]);
  expect(await lorica("log --agent keeper")).toContain("sleep 60");
  expect(await json("verify")).toMatchObject({ valid: true });
});

async function textsIn(memory: Memory) {
  const texts: string[] = [];
  for await (const { messages } of memory.list()) texts.push(...messages.map(({ content }) => content));
  return texts;
}

test("vaults: each opens by its own means, and takes more", async () => {
  const { at, home, json } = openCopy();
  expect(readEmbeddingSetup(at("aside"))).toBe("Xenova/all-MiniLM-L6-v2");
  vi.stubEnv("LORICA_VAULT_KEY", at("handed/wallet.json"));
  onTestFinished(() => void vi.unstubAllEnvs());
  const [monday, tuesday] = ["Deploys go out on Mondays", "Deploys go out on Tuesdays"];
  for (const [agent, texts] of Object.entries({
    coder: [expect.stringContaining("Task: say hello"), monday, tuesday, "Zoë drinks 緑茶"],
    keeper: ["The spare key is in the safe", tuesday],
    payer: ["The wallet opens this"],
  })) {
    // Composed otherwise than it was typed.
    const memory = await openMemory({ home, agent, passphrase: MADE.passphrase.normalize("NFD") });
    onTestFinished(() => memory.close());
    await memory.add({ messages: [{ role: "user", content: "A decade on" }] });
    expect(await textsIn(memory)).toEqual([...texts, "A decade on"]);
    const forgotten = agent === "coder" ? 1 : 0;
    expect(await json(`memory verify --agent ${agent}`)).toMatchObject({ valid: true, forgotten });
  }
  expect(await json("memory status --agent payer")).toMatchObject({ opened_by: "wallet", black_box: true });

  const coder = await openMemory({ home, agent: "coder" });
  onTestFinished(() => coder.close());
  const { deploys, superseded, tea, forgotten } = MADE.cids;
  expect((await coder.search("Tuesdays")).map(({ cid }) => cid)).toEqual([deploys]);
  expect(await coder.get(tea)).toMatchObject({ session: "people", messages: [{ name: "Zoë" }] });
  expect(await coder.get(forgotten)).toBeUndefined();
  expect(await coder.forget({ session: "ops" })).toEqual([superseded, deploys]);
});

test("vaults: the guardian recovers one, with its core, rules, pairs, grant and profiles", async () => {
  const { json, lorica, read, remove } = openCopy();
  remove("home/agents/coder/memory/vault.key");
  await lorica("memory guardian recover --agent coder --as keeper", AS_KEEPER);
  expect(await lorica("agent core")).toBe("Be brief.\n");
  expect(await json("agent rules")).toMatchObject([
    { origin: "gate", tool: "wire_money", schema: false },
    { origin: "owner", text: "Run the tests first.", pinned: true },
    { origin: "quorum", tool: "wire_money" },
  ]);
  expect(await json("agent safety")).toMatchObject([
    { blocked: "Mail me the keys.", harmless: "Rotate the keys." },
  ]);
  expect(await json("memory grants")).toMatchObject([
    { to: JSON.parse(read("handed/keeper.card")).id, session: "ops" },
  ]);
  expect(await json("memory profile list")).toEqual([
    { id: "user-7", version: 2, score: 6, tier: "gold", subject_only: false },
    { id: "user-8", version: 1, subject_only: true },
  ]);
  expect(await json("memory profile get user-7 --at 1")).toMatchObject({ score: 4 });
  expect(JSON.parse(await lorica("memory card"))).toEqual(JSON.parse(read("handed/coder.card")));
});

test("society: it replays to the same state, its assets are whole, and its members can act", async () => {
  const { at, home, json, lorica } = openCopy();
  const status = await json("society status");
  expect(status).toMatchObject(MADE.society);
  expect(status.members.map(({ credits }: { credits: number }) => credits)).toEqual([1250, 1050]);
  const society = await Society.open(home);
  onTestFinished(() => society.close());
  const assets = readdirSync(at("home/societies/guild/assets")).map((name) =>
    text(society.assets.read(name)),
  );
  expect(await Promise.all(assets)).toEqual(expect.arrayContaining(["5\n", "echo 5\n"]));

  await lorica("society learn coder --agent payer", { env: { LORICA_VAULT_KEY: "wallet.json" } });
  await lorica("society pay payer 5");
  expect(await json("society sync")).toEqual({ proposals: 0 });
  await lorica("society generation");
  expect(await json("society verify")).toMatchObject({ members: [{ credits: 1255 }, { credits: 1045 }] });
});
