export { openAgent } from "./agent.js";
export type { Agent, AgentOptions, AgentTool, Step, TaskOptions, TaskResult } from "./model.js";
