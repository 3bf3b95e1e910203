export { generateJson, generateWithText } from "./generate.js";
export { type Generated, GenerateError, type GenerateOptions, type TokenUsage } from "./model.js";
