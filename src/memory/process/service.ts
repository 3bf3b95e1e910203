// The vault's process under a warden. It can add, find, learn, screen and issue profiles: no export, no sharing, no change of keys.

import { messageWithHint } from "../../base/errors.js";
import type { Session } from "../../record/envelope.js";
import { readQueues } from "../backup/outbox.js";
import { certifierFor } from "../custodian.js";
import type { NewMemory, SearchOptions } from "../model.js";
import type { ProfileChange, Profiles } from "../profile/profiles.js";
import { asData, type RecallOptions } from "../recall.js";
import { type Lessons, Mind } from "../rules/mind.js";
import type { SafetyPair } from "../safety.js";
import { isInScope } from "../scope.js";
import { NOTHING_RECALLED } from "../tool-definitions.js";
import { Vault } from "../vault.js";

const LEXICAL = "Search is lexical, by words alone, until the owner runs `lorica memory setup`.";

export interface Charter {
  readonly home: string;
  readonly agent: string;
  readonly run: Session;
}

export type Operations = typeof operations;

export interface Question {
  readonly id: number;
  readonly operation: keyof Operations;
  readonly given: unknown;
}

export interface Answer {
  readonly id: number;
  readonly text?: string;
  readonly error?: string;
}

const { home, agent, run }: Charter = JSON.parse(process.argv[2] ?? "");
const vault = new Vault({ home, agent }, undefined, certifierFor(run));

const mind = new Mind(vault, certifierFor(run));

const operations = {
  add: async (memory: NewMemory): Promise<string> => JSON.stringify(await vault.add(memory)),
  async search({ query, ...options }: SearchOptions & { query: string }): Promise<string> {
    const hits = (await vault.screened(await vault.search(query, options))).map(({ from, ...hit }) => ({
      ...hit,
      ...(from && { untrusted: `shared by ${from.id}` }),
    }));
    return [asData(JSON.stringify(hits)), ...(vault.embeddings ? [] : [LEXICAL])].join("\n");
  },
  recall: async ({ query, ...options }: RecallOptions & { query?: string | undefined }): Promise<string> =>
    (await mind.recall(run.policy, query, options)) || NOTHING_RECALLED,
  async status(_: object): Promise<string> {
    const { custodian } = vault.records;
    const { head } = await custodian.settle();
    const { messages = 0, profile = 0 } = await custodian.store.countLive();
    // A replica's address is the owner's business.
    const queued = (await readQueues(custodian.store)).reduce((sum, queue) => sum + queue.queued, 0);
    const search = vault.embeddings ? "by words and meaning" : "by words alone";
    return JSON.stringify({ agent, memories: messages, profile_versions: profile, head, search, queued });
  },
  async profile({ id }: { id: string }): Promise<string> {
    const profiles = await loadProfiles();
    const {
      issuer,
      profile: { original: _, ...profile },
    } = await profiles.open(await profiles.document(id));
    return asData(JSON.stringify({ ...profile, issuer: issuer.id }));
  },
  async listProfiles({ limit = 50 }: { limit?: number | undefined }): Promise<string> {
    const rows = (await (await loadProfiles()).summaries()).sort((a, b) => (b.score ?? 0) - (a.score ?? 0));
    return asData(JSON.stringify({ total: rows.length, profiles: rows.slice(0, limit) }));
  },
  issueProfile: async ({
    id,
    mode,
    ...change
  }: ProfileChange & { id: string; mode: "create" | "update" }): Promise<string> =>
    JSON.stringify(await (await loadProfiles()).issue(id, change, { mode })),

  // The rest are the warden's own. No tool leads to them.
  screen: async ({ text }: { text: string }): Promise<string> => (await vault.safety.screen(text)) ?? "",
  /** A memory of another scope gets the same answer as one that does not exist. */
  async requireInScope({ cids, scope }: { cids: readonly string[]; scope: string }): Promise<string> {
    for (const cid of cids) {
      const memory = await vault.get(cid);
      if (!memory || !isInScope(memory.session, scope)) throw new Error(`there is no memory ${cid}`);
    }
    return "";
  },
  addPair: (pair: SafetyPair): Promise<string> => vault.safety.add(pair, true),
  recallMemories: ({ query, ...options }: RecallOptions & { query: string }): Promise<string> =>
    vault.recall(query, options),
  brief: async (terms: Parameters<Mind["briefing"]>[1]): Promise<string> =>
    JSON.stringify(await mind.briefing(run.policy, terms)),
  teach: (lessons: Lessons): Promise<string> => mind.teach(lessons).then(() => ""),
};

async function loadProfiles(): Promise<Profiles> {
  return new (await import("../profile/profiles.js")).Profiles(vault.records);
}

process.on("disconnect", () => process.exit());
process.on("message", async ({ id, operation, given }: Question) => {
  const answer: Answer = await operations[operation](given as never).then(
    (text) => ({ id, text }),
    (error) => ({
      id,
      error: messageWithHint(error),
    }),
  );
  process.send?.(answer);
});
