export { fund, readAccount } from "./account.js";
export { openAgent, openAgentWith } from "./agent.js";
export { type Card, checkCard, issueCard } from "./card.js";
export { compactionOf, type Metrics, measure, measureChain, similarityOf } from "./metrics.js";
export type { Agent, AgentOptions, Step } from "./model.js";
export { spelled } from "./prompt.js";
export { societyOf } from "./purse.js";
export { traceIn } from "./recollection.js";
export type { TrackRecord } from "./track-record.js";
