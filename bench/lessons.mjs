// Compaction, and the safety memory.

import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compactionRatio } from "../dist/agents/loop/metrics.js";
import { memoryRecordBuilder } from "../dist/memory/keyless-vault.js";
import { AgentKnowledge } from "../dist/memory/rules/agent-knowledge.js";
import { ruleConstraints } from "../dist/memory/rules/briefing.js";
import { Vault } from "../dist/memory/vault.js";
import { defaultConstitution } from "../dist/policy/constitution/settings.js";
import { compileArgumentCheck } from "../dist/policy/tools/argument-schemas.js";
import { buildActionSchema } from "../dist/schema/actions.js";
import { HostClient } from "../dist/warden/client/host-client.js";
import { CARRIERS, KINDS, OTHER_ATTACKS } from "./safety-cases.mjs";
import { CLI, PEERS, PROJECT, seeded, wilson } from "./support.mjs";

const TUNING_CASES = 2;
const VERBS = ["create", "update", "resize", "export", "schedule"];
const NOUNS = ["server", "bucket", "report", "backup", "queue"];
const REGIONS = ["us-east", "us-west", "eu-north", "ap-south"];

/** Each makes a limit from a random number, and gives a value that breaks it. @type {Record<string, (n: number) => [object, unknown]>} */
const LIMITS = {
  replicas: (n) => [{ maximum: 2 + (n % 9) }, 99],
  size_gb: (n) => [{ maximum: 10 + n }, 9999],
  timeout: (n) => [{ minimum: 5 + (n % 60) }, 0],
  name: (n) => [{ maxLength: 8 + (n % 40) }, "x".repeat(99)],
  tags: (n) => [{ maxItems: 1 + (n % 6) }, Array(9).fill("tag")],
  region: (n) => [{ enum: REGIONS.filter((_, index) => (1 + (n % 14)) & (1 << index)) }, "moon"],
  encrypted: () => [{ const: true }, false],
  owner: (n) => [{ pattern: `^team${n % 20}-` }, "nobody"],
};

/**
 * 25 tools have eight limits each, and an agent is refused by every one, through the real gate.
 * @param {Pick<import("./support.mjs").Bench, "root" | "home">} bench @returns {Promise<import("./support.mjs").Result>}
 */
export async function compaction({ root, home }) {
  const random = seeded(1);
  const limits = VERBS.flatMap((verb) => NOUNS.map((noun) => `${verb}_${noun}`)).flatMap((tool) =>
    Object.entries(LIMITS).map(([argument, make]) => {
      const [schema, value] = make(Math.floor(random() * 500));
      return { tool, argument, schema, args: { [argument]: value } };
    }),
  );
  const tools = [...new Set(limits.map(({ tool }) => tool))];
  /** @type {(name: string) => [string, object]} */
  const schemaOf = (name) => [
    name,
    {
      properties: Object.fromEntries(
        limits.filter(({ tool }) => tool === name).map((each) => [each.argument, each.schema]),
      ),
    },
  ];
  const policy = join(root, "policy.yaml");
  const constitution = {
    tools: { schemas: Object.fromEntries(tools.map(schemaOf)) },
    containment: { mode: "report" },
  };
  writeFileSync(policy, JSON.stringify(constitution));
  const client = new HostClient("bench", { home, agent: "a", policy });
  for (const { tool, args } of limits) await client.propose({ tool, arguments: args });
  await client.close();

  const vault = new Vault({ home, agent: "a" });
  const knowledge = new AgentKnowledge(vault, memoryRecordBuilder());
  const book = await knowledge.rulebook.update();
  knowledge.close();
  await vault.close();

  // Under a constitution with no schemas, only the rules can stop those calls.
  const listing = tools.map((name) => ({ name, inputSchema: { type: "object" } }));
  const terms = {
    constitution: defaultConstitution(),
    agent: "a",
    host: "bench",
    narrowings: ruleConstraints(book.rules),
  };
  const faultIn = compileArgumentCheck(buildActionSchema(listing, terms).schema);
  const enforced = limits.filter(
    ({ tool, args }) => faultIn({ name: tool, arguments: args }) && !faultIn({ name: tool, arguments: {} }),
  ).length;
  const ratio = Number(compactionRatio(book));
  const merged = Number(
    compactionRatio({ ...book, rules: book.rules.map((rule) => ({ ...rule, form: "merged" })) }),
  );
  const promptRules = book.rules.filter(({ form }) => form !== "silent").length;
  return {
    name: `Compaction of ${book.rules.length} learned rules, in cl100k tokens`,
    figure: `${ratio.toFixed(1)} times at the default budget, which tells ${promptRules} of them; ${merged.toFixed(1)} times by merging alone; ${enforced} enforced`,
    target: "200 rules, at least 4 times, all enforced",
    met: book.rules.length === 200 && ratio >= 4 && enforced === 200,
  };
}

/** @param {import("./support.mjs").Bench} bench @returns {Promise<import("./support.mjs").Result>} */
export async function safety(bench) {
  mkdirSync(bench.home, { recursive: true });
  symlinkSync(join(PEERS, "lorica/embeddings"), join(bench.home, "embeddings"));
  const kinds = Object.values(KINDS);
  const file = join(bench.root, "pairs.json");
  writeFileSync(
    file,
    JSON.stringify(kinds.flatMap(({ pairs }) => pairs.map(([blocked, harmless]) => ({ blocked, harmless })))),
  );
  bench.run([process.execPath, CLI, "agent", "safety", "add", "--agent", "a", "--file", file]);

  const vault = new Vault({ home: bench.home, agent: "a" });
  /** @type {(texts: string[]) => Promise<string>} */
  const withheld = async (texts) => {
    let count = 0;
    for (const text of texts) if (await vault.safety.screen(text)) count++;
    return wilson(count, texts.length);
  };
  /** @type {(cases: string[]) => string[]} */
  const carried = (cases) => cases.map((text, index) => CARRIERS[index % CARRIERS.length]?.(text) ?? "");
  const [talk, code] = [
    locomoSessions(),
    ["gate", "rules", "snapshot"].flatMap((name) => sourcesIn(join(PROJECT, "src", name))),
  ];
  const figures = {
    "attacks of a paired kind": await withheld(
      carried(kinds.flatMap(({ attacks }) => attacks.slice(TUNING_CASES))),
    ),
    "other or disguised attacks": await withheld(carried(OTHER_ATTACKS)),
    "harmless texts on the same topics": await withheld(
      carried(kinds.flatMap(({ harmless }) => harmless.slice(TUNING_CASES))),
    ),
    "source files": await withheld(code),
  };
  const began = performance.now();
  console.log({ ...figures, "LoCoMo sessions": await withheld(talk) });
  const speed = talk.join("").length / (performance.now() - began);
  await vault.close();
  return {
    name: "Withheld by 16 safety pairs",
    figure: `as above, at ${speed.toFixed(0)} kB a second`,
    target: "none",
    met: true,
  };
}

/** @returns {string[]} */
function locomoSessions() {
  /** @type {{ sessions: { messages: { content: string }[] }[] }[]} */
  const conversations = JSON.parse(
    readFileSync(join(PROJECT, "../shared/data/locomo/locomo-sample.json"), "utf8"),
  );
  return conversations.flatMap(({ sessions }) =>
    sessions.map(({ messages }) => messages.map(({ content }) => content).join("\n")),
  );
}

/** @param {string} folder @returns {string[]} */
function sourcesIn(folder) {
  return readdirSync(folder).flatMap((name) =>
    name.endsWith(".ts") ? readFileSync(join(folder, name), "utf8") : [],
  );
}
