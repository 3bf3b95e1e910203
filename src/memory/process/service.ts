// Entry point of the vault process, which holds the vault key so that the warden never does. `OPERATIONS` is
// all
// that a warden can ask of it: there is deliberately no export, sharing or key change.

import type { ErrorCode } from "../../base/error-codes.js";
import { errorMessage, LoricaError } from "../../base/errors.js";
import type { RunIdentity } from "../../record/envelope.js";
import { readQueues } from "../backup/outbox.js";
import { memoryRecordBuilder } from "../keyless-vault.js";
import type { NewMemory, SearchOptions } from "../model.js";
import type { ProfileChange, Profiles } from "../profile/profiles.js";
import type { RecallOptions } from "../recall.js";
import { AgentKnowledge, type Lessons } from "../rules/agent-knowledge.js";
import type { SafetyPair } from "../safety.js";
import { isInScope } from "../scope.js";
import { Vault } from "../vault.js";

/** Passed as JSON in the process's only argument. */
export interface VaultProcessOptions {
  readonly home: string;
  readonly agent: string;
  readonly run: RunIdentity;
}

type Operations = typeof OPERATIONS;
type Results = { [Name in keyof Operations]: Awaited<ReturnType<Operations[Name]>> };
export type VaultOperation = keyof Operations;
export type VaultArguments<Name extends VaultOperation> = Parameters<Operations[Name]>[0];
export type VaultResult<Name extends VaultOperation> = Results[Name];

export interface VaultRequest {
  readonly id: number;
  readonly operation: VaultOperation;
  readonly args: unknown;
}

export interface VaultResponse {
  readonly id: number;
  readonly result?: unknown;
  readonly error?: { readonly code: ErrorCode; readonly message: string; readonly hint?: string | undefined };
}

const { home, agent, run }: VaultProcessOptions = JSON.parse(process.argv[2] ?? "");
const vault = new Vault({ home, agent }, undefined, memoryRecordBuilder(run));
const knowledge = new AgentKnowledge(vault, memoryRecordBuilder(run));

/** Arguments and results cross the process boundary as JSON. `tool-results.ts` formats results for a model. */
const OPERATIONS = {
  add: (memory: NewMemory) => vault.add(memory),
  async search({ query, ...options }: SearchOptions & { query: string }) {
    const hits = await vault.screenHits(await vault.search(query, options));
    return { hits, isSemantic: Boolean(vault.embeddings) };
  },
  recall: ({ query, ...options }: RecallOptions & { query?: string | undefined }) =>
    knowledge.recall(run.policy, query, options),
  async status(_: object) {
    const keyless = vault.records.keyless;
    const { head } = await keyless.reconcile();
    const { messages: memories = 0, profile: profileVersions = 0 } = await keyless.store.countLive();
    // Only the total is reported, because the agent must not learn the replicas' addresses.
    const queued = (await readQueues(keyless.store)).reduce((sum, queue) => sum + queue.queued, 0);
    return { agent, memories, profileVersions, head, isSemantic: Boolean(vault.embeddings), queued };
  },
  async profile({ id }: { id: string }) {
    const profiles = await loadProfiles();
    const signed = await profiles.open(await profiles.document(id));
    const { original: _, ...profile } = signed.profile;
    return { ...profile, issuer: signed.issuer.id };
  },
  async listProfiles({ limit = 50 }: { limit?: number | undefined }) {
    const rows = (await (await loadProfiles()).summaries()).sort((a, b) => (b.score ?? 0) - (a.score ?? 0));
    return { total: rows.length, profiles: rows.slice(0, limit) };
  },
  issueProfile: async ({ id, mode, ...change }: ProfileChange & { id: string; mode: "create" | "update" }) =>
    (await loadProfiles()).issue(id, change, { mode }),

  // The remaining operations are for the warden's own use. No tool exposes them to an agent.
  screen: ({ text }: { text: string }) => vault.safety.screen(text),
  /** A memory in another scope gives the same error as a missing one, so that its existence does not leak. */
  async requireInScope({ cids, scope }: { cids: readonly string[]; scope: string }) {
    for (const cid of cids) {
      const memory = await vault.get(cid);
      if (!memory || !isInScope(memory.session, scope))
        throw new LoricaError("MEMORY_UNKNOWN", `there is no memory ${cid}`);
    }
  },
  addPair: (pair: SafetyPair) => vault.safety.add(pair, true),
  recallMemories: ({ query, ...options }: RecallOptions & { query: string }) => vault.recall(query, options),
  brief: (options: Parameters<AgentKnowledge["briefing"]>[1]) => knowledge.briefing(run.policy, options),
  async teach(lessons: Lessons) {
    await knowledge.teach(lessons);
  },
};

async function loadProfiles(): Promise<Profiles> {
  return new (await import("../profile/profiles.js")).Profiles(vault.records);
}

async function handle({ id, operation, args }: VaultRequest): Promise<VaultResponse> {
  try {
    return { id, result: await OPERATIONS[operation](args as never) };
  } catch (error) {
    const { code, hint } =
      error instanceof LoricaError ? error : { code: "MEMORY_FAILED" as const, hint: undefined };
    return { id, error: { code, message: errorMessage(error), hint } };
  }
}

process.on("disconnect", () => process.exit());
process.on("message", async (request: VaultRequest) => process.send?.(await handle(request)));
