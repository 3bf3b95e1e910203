export { type ActionOptions, type ActionTool, actionSchema } from "./actions.js";
export { serveLogits } from "./processor/server.js";
