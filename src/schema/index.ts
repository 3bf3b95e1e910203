export {
  type ActionOptions,
  type ActionTool,
  actionSchema,
  checkEnforceable,
  checkTools,
  type Narrowing,
  type Offer,
  offerOf,
} from "./actions.js";
export { serveLogits } from "./processor/server.js";
export { schemaLogitsProcessor } from "./processor/transformers.js";
export { GenerateError, type GenerateOptions, generateWithText } from "./servers/index.js";
export { checkOptions as checkServer } from "./servers/options.js";
