// The public API of `lorica/memory`.

export type { ForgetTarget, Hit, Message, NewMemory, SearchOptions, StoredMemory } from "./model.js";
export type { RecallOptions } from "./recall.js";
export type { MemoryOptions } from "./records.js";
export type { Memory } from "./vault.js";
export { openMemory } from "./vault.js";
