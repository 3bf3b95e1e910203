export { fund, readAccount } from "./account.js";
export { openAgent, openAgentWith } from "./agent.js";
export type { Agent, AgentOptions, Step, TaskResult } from "./model.js";
export { spelled } from "./prompt.js";
export { traceIn } from "./recollection.js";
