export type { ForgetTarget, Hit, Message, NewMemory, SearchOptions, StoredMemory } from "./model.js";
export { openMemory } from "./open.js";
export type { RecallOptions } from "./recall.js";
export type { MemoryOptions } from "./records.js";
export type { Memory } from "./vault.js";
