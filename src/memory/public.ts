export type { ForgetTarget, Hit, Message, NewMemory, SearchOptions, StoredMemory } from "./model.js";
export type { RecallOptions } from "./recall.js";
export { type Memory, type MemoryOptions, openMemory } from "./vault.js";
