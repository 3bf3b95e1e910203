export {
  type ActionOptions,
  type ActionTool,
  actionSchema,
  checkTools,
  type Narrowing,
  type Offer,
  offerOf,
} from "./actions.js";
export { serveLogits } from "./processor/server.js";
export { schemaLogitsProcessor } from "./processor/transformers.js";
export { GenerateError, type GenerateOptions, generateJson } from "./servers/index.js";
