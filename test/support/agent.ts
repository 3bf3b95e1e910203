import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type AgentOptions, openAgent } from "../../src/agents/loop/public.js";
import { completion, type Step, scriptedServer } from "../schema/scripted-server.js";
import { PEERS } from "./peers.js";
import { createWardedWorld } from "./warded.js";

/** What each answer of the scripted model costs. */
export const TOKENS = 110;

export const call = (name: string, args: object) => completion(JSON.stringify({ name, arguments: args }));
export const finish = (answer = "done") => call("finish", { answer });

export const REPLICAS_RULE =
  '@id("small") forbid (principal, action == Action::"deploy", resource) when { context.args.replicas > 3 };';

/** A world whose agent is called "a". */
export function createAgentWorld(constitution: object = {}) {
  const world = createWardedWorld(constitution);
  Object.assign(world.env, { LORICA_AGENT: "a" });
  const deployed: unknown[] = [];
  const deploy = {
    name: "deploy",
    description: "Deploy the service",
    inputSchema: { type: "object", properties: { replicas: { type: "integer" } }, required: ["replicas"] },
    run({ replicas }: Record<string, unknown>) {
      if (Number(replicas) > 50) throw new Error(`the cluster has room for 50, not ${replicas}`);
      deployed.push(replicas);
    },
  };
  const json = async (...args: string[]) => JSON.parse(await world.operate(...args, "--json"));

  return {
    ...world,
    deploy,
    deployed,
    json,
    rules: (agent = "a") => json("agent", "rules", "--agent", agent),
    useEmbeddings() {
      mkdirSync(world.home, { recursive: true });
      symlinkSync(join(PEERS, "lorica/embeddings"), join(world.home, "embeddings"));
    },
    /** Runs a command that must fail, and returns its error output. */
    async refusal(...args: string[]) {
      const result = await world.lorica(args);
      expect(result, args.join(" ")).toMatchObject({ code: 2 });
      return result.stderr;
    },
    /** An agent whose model is a server that answers by a script. */
    async open(script: Step[], options: Partial<AgentOptions> = {}) {
      const { url, requests } = await scriptedServer(...script);
      const { home, policy } = world;
      const settings = { home, policy, agent: "a", tools: [deploy], onNote: () => {}, ...options };
      const agent = await openAgent({ model: { server: "vllm", url }, ...settings });
      onTestFinished(() => agent.close());
      const system = (index: number): string => requests.at(index)?.body.messages[0].content;
      const schema = (index: number) => requests.at(index)?.body.response_format.json_schema.schema;
      return { agent, requests, system, schema };
    },
  };
}
