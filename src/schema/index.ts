export { type ActionOptions, type ActionTool, actionSchema } from "./actions.js";
