import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Json5Text } from "../../../../src/agents/hosts/openclaw/json5.js";
import { walletOf } from "../../../support/aegis.js";
import { startNode } from "../../../support/anchor-services.js";
import { createClawWorld } from "../../../support/openclaw.js";
import { serve } from "../../../support/warded.js";

const CONFIG = `\ufeff// Mine.
{
  gateway: { port: 0x4965, note: 'a // b \\' }' }, /* keep */
  plugins: { // these too
    allow: ['voice', 'aegismemory',],
    slots: { memory: 'aegismemory' },
    entries: {
      voice: { enabled: true }, // for calls
      aegismemory: { agentId: "theo", memoryLimit: 100, config: { memoryFormat: "toon" } },
    },
  },
}
`.replaceAll("\n", "\r\n");

const parsed = (text = "") => new Json5Text(text, "the config").get([]);

test("AegisMemory's block is taken over, all else stays, and uninstalling gives back the very bytes", async () => {
  const world = createClawWorld();
  world.write(world.file, CONFIG);
  expect(await world.hook("install")).toMatch(/as agent theo.*taken over.*memoryLimit is not used/s);
  const text = world.text();
  expect(parsed(text)).toEqual({
    gateway: { port: 18789, note: "a // b ' }" },
    plugins: {
      allow: ["voice", "lorica"],
      slots: { memory: "lorica" },
      load: { paths: [join(world.state, "lorica/plugin")] },
      entries: {
        voice: { enabled: true },
        lorica: {
          enabled: true,
          hooks: { allowConversationAccess: true },
          config: { agentId: "theo", memoryFormat: "toon", home: world.home },
        },
      },
    },
  });
  expect(text).toMatch(/^\ufeff\/\/ Mine.*\/\* keep \*\/.*\{ \/\/ these too.*\}, \/\/ for calls/s);
  expect(text).not.toMatch(/[^\r]\n/);

  expect(await world.hook("install")).toBe("OpenClaw has the plugin already, as agent theo\n");
  expect(world.text()).toBe(text);
  await world.hook("install", { agent: "other", policy: world.policy });
  await world.hook("uninstall");
  expect(world.text()).toBe(CONFIG);
  expect(readdirSync(world.state)).toEqual(["openclaw.json"]);
  expect(await world.hook("uninstall")).toContain("does not have the plugin");
});

test("uninstalling keeps what was changed since, and leaves no file where there was none", async () => {
  const world = createClawWorld();
  await world.hook("install");
  await world.hook("uninstall");
  expect(readdirSync(world.state)).toEqual([]);

  world.write(world.file, CONFIG);
  await world.hook("install");
  world.write(world.file, `${world.text()}`.replace("0x4965", "1"));
  await world.hook("install");
  await world.hook("uninstall");
  expect(parsed(world.text())).toEqual(parsed(CONFIG.replace("0x4965", "1")));
});

test.each([
  ['{\n  a: "hush" b: 1 }', {}, "syntax error at line 2, column 13"],
  ['{\n  a: "hush', {}, "it ends too early"],
  ['["hush"]', {}, "it does not hold an object"],
  ["{ plugins: { enabled: false } }", {}, "turns all plugins off"],
  ['{ plugins: { deny: ["lorica"] } }', {}, "denies this plugin"],
  ['{ plugins: { $include: "./more.json5" } }', {}, "by $include"],
  ["{}", { agent: "two words" }, "is not an agent name"],
  ["{}", { policy: "absent.yaml" }, "absent.yaml"],
])("%j with %j is refused, and nothing changes", async (config, options, cause) => {
  const world = createClawWorld();
  world.write(world.file, config);
  const { code, stderr } = await world.attempt("install", options);
  expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
  expect(stderr).not.toContain("hush");
  expect([world.text(), readdirSync(world.state)]).toEqual([config, ["openclaw.json"]]);
});

test("the wallet, the IPFS node and anchors are set up once, and no secret stays in the config or is printed", async () => {
  const world = createClawWorld();
  const wallet = walletOf(Buffer.alloc(32, 1));
  const node = await startNode(world);
  node.fund();
  const config = {
    walletSecretKeyBase58: wallet.base58,
    anchorWalletSecretKeyPath: node.wallet,
    baseUrl: `${(await serve()).url}/ipfs`,
    anchorEnabled: true,
    anchorRpcUrl: node.url,
  };
  world.configure(config);
  const told = await world.hook("install");
  expect(told).toMatch(/the wallet opens the vault.*copied to the IPFS node.*at most once a day\n/s);
  expect(told + world.text()).not.toContain(wallet.base58);
  expect(told).not.toContain("hunter22");
  expect(JSON.parse(await world.operate("memory", "status", "--json"))).toMatchObject({
    opened_by: "wallet",
    queues: [{ target: expect.stringContaining("ipfs 127.0.0.1") }],
    anchored_at: expect.any(String),
  });
  const { length } = await world.entries();
  expect(await world.hook("install")).toMatch(/^OpenClaw has the plugin already.*\n$/);
  expect(await world.entries()).toHaveLength(length);
  expect((await world.host("")).told).toBe("");

  const edited = JSON.parse(readFileSync(world.file, "utf8"));
  Object.assign(edited.plugins.entries.lorica.config, { baseUrl: undefined, anchorFrequency: "every_save" });
  world.write(world.file, JSON.stringify(edited));
  expect((await world.host("")).told).toMatch(
    /baseUrl is no longer set.*replicate --off.*\n.*anchorEnabled takes effect once you run/,
  );
});

test("an invalid wallet, and anchors with no node, are reported; a block that was turned off names none", async () => {
  const world = createClawWorld();
  const aegismemory = { enabled: false, config: { anchorRpcUrl: "http://127.0.0.1:1" } };
  world.write(world.file, JSON.stringify({ plugins: { entries: { aegismemory } } }));
  const env = { AEGISMEMORY_WALLET_SECRET_KEY: "hush", AEGISMEMORY_ANCHOR_ENABLED: "true" };
  const told = await world.hook("install", {}, { env });
  expect(told).toMatch(/there is no default node.*the wallet is not set up.*is not a wallet/s);
  expect(told).not.toContain("hush");
});

test("plain JSON stays plain, whichever member is set or removed", () => {
  const key = fc.constantFrom("a", "b", "c d", '"');
  const object = fc.dictionary(key, fc.dictionary(key, fc.jsonValue({ maxDepth: 1 })));
  const value = fc.option(fc.string(), { nil: undefined });
  fc.assert(
    fc.property(
      object,
      key,
      key,
      value,
      fc.constantFrom("", "\t", "  "),
      (before, outer, inner, given, indent) => {
        const text = new Json5Text(JSON.stringify(before, null, indent), "the config");
        text.set([outer, inner], given);
        const after =
          outer in before || given !== undefined
            ? { ...before, [outer]: { ...before[outer], [inner]: given } }
            : before;
        expect(JSON.parse(text.text)).toEqual(JSON.parse(JSON.stringify(after)));
      },
    ),
  );
});
