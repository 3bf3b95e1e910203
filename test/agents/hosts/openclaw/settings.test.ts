import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readEnvironment, readPluginSettings } from "../../../../src/agents/hosts/openclaw/settings.js";
import { createWorld } from "../../../support/world.js";

/** Each of AegisMemory's documented settings, with its variable and a value. */
const DOCUMENTED: [string, string | undefined, unknown][] = [
  ["walletPubkey", "WALLET_PUBKEY", "hush"],
  ["walletSecretKeyBase58", "WALLET_SECRET_KEY", "hush"],
  ["walletSecretKeyPath", "WALLET_SECRET_KEY_PATH", "/hush.json"],
  ["agentId", "AGENT_ID", "theo"],
  ["derivationMsg", "DERIVATION_MSG", "hush"],
  ["cacheKeyTtlMs", "CACHE_KEY_TTL_MS", 1],
  ["baseUrl", "VAULT_URL", "http://me:hush@127.0.0.1:1/ipfs"],
  ["ipfsGatewayUrls", "IPFS_GATEWAY_URLS", ["http://hush.test"]],
  ["memoryPrefix", "MEMORY_PREFIX", "hush/"],
  ["memoryFormat", "MEMORY_FORMAT", "toon"],
  ["fetchConcurrency", "FETCH_CONCURRENCY", 2],
  ["statePath", "STATE_PATH", "~/hush"],
  ["queuePath", "QUEUE_PATH", "~/hush"],
  ["recallEnabled", "RECALL_ENABLED", false],
  ["addEnabled", "ADD_ENABLED", false],
  ["captureStrategy", "CAPTURE_STRATEGY", "full"],
  ["memoryLimitNumber", "MEMORY_LIMIT", 3],
  ["memoryLimit", undefined, 100],
  ["maxMessageChars", "MAX_MESSAGE_CHARS", 70],
  ["maxPrependChars", "MAX_PREPEND_CHARS", 900],
  ["maxRetries", "MAX_RETRIES", 0],
  ["workerIntervalMs", "WORKER_INTERVAL_MS", 1],
  ["enableMemorySlot", "ENABLE_MEMORY_SLOT", false],
  ["anchorEnabled", "ANCHOR_ENABLED", true],
  ["anchorFrequency", "ANCHOR_FREQUENCY", "every_save"],
  ["anchorProgram", "ANCHOR_PROGRAM", "memo"],
  ["anchorRpcUrl", "ANCHOR_RPC_URL", "http://127.0.0.1:1/?key=hush"],
  ["anchorRpcFallbackUrls", "ANCHOR_RPC_FALLBACK_URLS", ["http://hush.test"]],
  ["anchorWalletSecretKeyBase58", "ANCHOR_WALLET_SECRET_KEY", "hush"],
  ["confirmCommitment", "CONFIRM_COMMITMENT", "confirmed"],
  ["priorityFeeMicrolamports", "PRIORITY_FEE_MICROLAMPORTS", 5],
  ["anchorTimeoutMs", "ANCHOR_TIMEOUT_MS", 1],
];

test.each(DOCUMENTED)("%s is taken, or has one notice that does not quote it", (key, suffix, value) => {
  const variable = `AEGISMEMORY_${suffix}`;
  const readings = [[key, readPluginSettings({ [key]: value }, {})] as const];
  if (suffix) readings.push([variable, readPluginSettings({}, { [variable]: String(value) })]);
  for (const [name, { settings, notices }] of readings) {
    expect(notices.join()).not.toMatch(/hush|no such setting|must be/);
    if (notices.length === 0) expect(settings).toHaveProperty(key, value);
    else expect(notices).toEqual([expect.stringContaining(`${name} is not used: `)]);
  }
});

test("the config comes first, then the process, then the three .env files, as Windows may have saved them", () => {
  const world = createWorld();
  const dotenv = (folder: string, text: string) => world.write(join(world.userHome, folder, ".env"), text);
  dotenv(".openclaw", "\ufeffAEGISMEMORY_ADD_ENABLED=FALSE\r\nAEGISMEMORY_MEMORY_FORMAT=text\r\n");
  dotenv(".moltbot", "AEGISMEMORY_MEMORY_FORMAT='json'\nAEGISMEMORY_MEMORY_LIMIT=2");
  dotenv(".clawdbot", '# mine\nexport AEGISMEMORY_MEMORY_LIMIT="3"\nAEGISMEMORY_MAX_MESSAGE_CHARS=4');
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("HOME", world.userHome).stubEnv("AEGISMEMORY_MAX_MESSAGE_CHARS", "5");
  vi.stubEnv("AEGISMEMORY_AGENT_ID", "theirs");
  expect(
    readPluginSettings({ agentId: "mine", captureStrategy: "full_session" }, readEnvironment()),
  ).toMatchObject({
    notices: [],
    settings: {
      addEnabled: false,
      memoryFormat: "json",
      memoryLimitNumber: 3,
      maxMessageChars: 5,
      agentId: "mine",
      captureStrategy: "full",
    },
  });
});

test("a wrong value or an unknown name is reported, and no service is named by default", () => {
  const { settings, notices } = readPluginSettings(
    { captureStrategy: "all", baseUrl: "hush", recallEnable: false },
    { AEGISMEMORY_MEMORY_LIMIT: "ten", AEGISMEMORY_COLOUR: "hush" },
  );
  expect(settings).toEqual(readPluginSettings({}, {}).settings);
  expect(JSON.stringify(settings)).not.toContain("http");
  expect(notices).toEqual([
    "captureStrategy is not used: it must be one of last_turn, full, summary",
    "AEGISMEMORY_MEMORY_LIMIT is not used: it must be a whole number from 1 to 1000",
    "baseUrl is not used: it must be an http or https URL",
    "recallEnable is not used: there is no such setting",
    "AEGISMEMORY_COLOUR is not used: there is no such setting",
  ]);
});
