// Stands in for OpenClaw where a real turn would take too long: loads the installed plugin, and fires its hooks.
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const state = join(process.env.HOME, ".openclaw");
const config = JSON.parse(readFileSync(join(state, "openclaw.json"), "utf8"));
const { plugins } = config;
const hooks = [];
let toolsFor;

(await import(join(plugins.load.paths[0], "index.js"))).default.register({
  config,
  pluginConfig: plugins.entries.lorica.config,
  logger: { warn: console.error },
  runtime: {
    agent: {
      resolveAgentWorkspaceDir(_, agent) {
        mkdirSync(join(state, agent), { recursive: true });
        return join(state, agent);
      },
    },
  },
  on: (name, handler) => hooks.push({ name, handler }),
  registerTool(factory) {
    toolsFor = factory;
  },
  registerMemoryCapability() {},
});

const CONTEXT = { agentId: "main", sessionId: "one", runId: "turn" };

export const say = (value) => console.log(JSON.stringify(value ?? null));

export async function fire(hook, event, context) {
  const handlers = hooks.filter(({ name }) => name === hook);
  return (await Promise.all(handlers.map(({ handler }) => handler(event, { ...CONTEXT, ...context }))))[0];
}

/** By default as from the command line. */
export async function use(operation, params = {}, context = { senderIsOwner: true }) {
  const name = `lorica__memory_${operation}`;
  await fire("before_tool_call", { toolName: name, params });
  const tool = toolsFor({ ...CONTEXT, ...context }).find((each) => each.name === name);
  const { content, details } = await tool.execute("call", params);
  return `${details.status === "error" ? "error: " : ""}${content[0].text}`;
}

export const end = (messages, context) => fire("agent_end", { messages, success: true }, context);

export const recall = async (prompt, context, messages = []) =>
  (await fire("before_prompt_build", { prompt, messages }, context))?.prependContext;
