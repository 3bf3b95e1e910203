export {
  answerCall,
  type Binding,
  bindingOf,
  type Choice,
  type HeldCall,
  heldCalls,
  isBoundTo,
} from "./approvals.js";
export { BLAMELESS_RULES, Gate, type GateParts } from "./gate.js";
export type { Gateway, OwnTool } from "./mcp/gateway.js";
export { type Change as ToolChange, Pins } from "./mcp/pins.js";
export type { Address, LocalServer } from "./mcp/upstream.js";
export { Operator } from "./operator.js";
export { openIntentOf, pastOf, unfinishedHostCalls } from "./past.js";
export {
  explain,
  finishUnkept,
  HOST_NAME,
  isTooDeep,
  type Outcome,
  type Permit,
  type Proposal,
  type Refusal,
  TOOL_NAME,
} from "./proposal.js";
export { compileRuler } from "./rulings.js";
export { finishScreened } from "./screening.js";

/** The MCP gateway. It loads on demand, since its libraries take longer than a whole run's start. */
export function loadGateway(): Promise<typeof import("./mcp/gateway.js")> {
  return import("./mcp/gateway.js");
}
export { callKey } from "./call-key.js";
