import { join } from "node:path";
import type { CapsuleDraft, SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { agentFolder, resolveAgent, resolveHome } from "../home.js";
import { AgentLedger, type LedgerOptions } from "../ledger/index.js";
import { invalid, millisecondsOf } from "./capture.js";
import type { ForgetTarget } from "./model.js";
import { MemoryStore, type Place, type State } from "./store.js";

export const BLOCKS_DOMAIN = "lorica.memory";
export const ERASURE_DOMAIN = "lorica.memory.erasure";
const CIDS_MAX = 1000; // In one record.

/** `first` is the position of the first CID, in a record of added blocks. */
export interface MemoryEntry {
  readonly first?: number;
  readonly cids: readonly string[];
}

/** Makes the record of an erasure, as an operator's act for one. */
export type Certifier = (summary: string, fields: MemoryEntry) => CapsuleDraft;

export function memoryEntryOf(record: SealedCapsule): MemoryEntry {
  const fields = record.context.environment.lorica as MemoryEntry & { version: number };
  if (fields?.version === 1 && Array.isArray(fields.cids)) return fields;
  throw new LoricaError(
    "MEMORY_VERSION",
    `record ${record.sequence} is not one of memory that this Lorica can read`,
    "upgrade Lorica",
  );
}

const plainRecord: Certifier = (summary, fields) => ({
  trigger: { type: "system", source: "memory" },
  context: { environment: { lorica: { version: 1, source: "claim", confined: false, ...fields } } },
  outcome: { status: "success", summary },
});

/** Ties an agent's memory to its chain, and erases from it. It never loads the vault key, and cannot read a memory. */
export class Custodian {
  readonly home: string;
  readonly agent: string;
  readonly store: MemoryStore;
  readonly ledger: AgentLedger;

  constructor(options: Pick<LedgerOptions, "home" | "agent">) {
    this.home = resolveHome(options.home);
    this.agent = resolveAgent(options.agent, this.home);
    this.store = new MemoryStore(join(agentFolder(this.home, this.agent), "memory"));
    this.ledger = new AgentLedger(this);
  }

  /** Seals the CID of every block up to `place`, also those of a writer that died before it could. */
  async sealUpTo({ position, cid }: Place): Promise<void> {
    let known = { first: position, cids: [cid] };
    for (;;) {
      const newest = await this.ledger.amend(BLOCKS_DOMAIN, (last) =>
        countIn(last) === known.first
          ? {
              ...plainRecord(`memories added: ${known.cids.length}`, known),
              type: "vault",
              domain: BLOCKS_DOMAIN,
            }
          : undefined,
      );
      const sealed = countIn(newest);
      if (sealed > position) return;
      known = { first: sealed, cids: await this.store.cids(sealed, CIDS_MAX) };
      if (known.cids.length === 0)
        throw new LoricaError("MEMORY_ALTERED", `block ${sealed} has gone`, "run lorica memory verify");
    }
  }

  /** Finishes what a crash left half done, and forgets what has expired. Creates nothing for an agent with no memory. */
  async settle(): Promise<State> {
    const { count, head, lastErasure } = await this.store.state();
    const sealed = countIn(await this.ledger.newest({ domain: BLOCKS_DOMAIN }));
    // Another writer may have added and sealed between the two looks.
    if (sealed > count && sealed > (await this.store.state()).count)
      throw new LoricaError(
        "MEMORY_ALTERED",
        `the chain has sealed ${sealed} memories, and ${this.store.folder} holds ${count}`,
        "restore that folder from a backup",
      );
    if (head && sealed < count) await this.sealUpTo({ position: count - 1, cid: head });
    await this.#carryOutErasuresAfter(lastErasure);
    await this.#erase(await this.store.expired(), plainRecord, "expired");
    return this.store.state();
  }

  /** Also if only the chain says so. */
  async hasMemory(): Promise<boolean> {
    return this.store.exists || (await this.ledger.newest({ domain: BLOCKS_DOMAIN })) !== undefined;
  }

  /** Returns the CIDs that went. */
  async forget(target: ForgetTarget, certifier: Certifier = plainRecord): Promise<string[]> {
    await this.settle();
    const places = await this.#find(typeof target === "string" ? [target] : (target ?? {}));
    await this.#erase(places, certifier, "forgotten");
    return places.map((place) => place.cid);
  }

  async close(): Promise<void> {
    this.store.close();
    await this.ledger.close();
  }

  async #find(target: Exclude<ForgetTarget, string>): Promise<Place[]> {
    if (Symbol.iterator in target) {
      const places: Place[] = [];
      for (const cid of new Set(target)) {
        if ((await this.store.positionOf(String(cid))) === undefined) throw unknownMemory(cid);
        places.push(...(await this.store.select({ cid })));
      }
      return places;
    }
    const { session, before } = target;
    if ((session ?? before ?? undefined) === undefined)
      throw invalid("say what to forget: a CID, a session, or a time");
    if (session !== undefined && typeof session !== "string") throw invalid("the session is not text");
    return this.store.select({
      session,
      beforeMs: before === undefined ? undefined : millisecondsOf(before, "`before`"),
    });
  }

  /** The certificate comes first. After a crash it is carried out; a share that went without one could never be explained. */
  async #erase(places: readonly Place[], certifier: Certifier, how: string): Promise<void> {
    if (places.length === 0) return;
    const { lastErasure } = await this.store.state();
    for (let start = 0; start < places.length; start += CIDS_MAX) {
      const cids = places.slice(start, start + CIDS_MAX).map(({ cid }) => cid);
      await this.ledger.append({
        ...certifier(`memories ${how}: ${cids.length}`, { cids }),
        type: "vault",
        domain: ERASURE_DOMAIN,
      });
    }
    await this.#carryOutErasuresAfter(lastErasure);
  }

  async #carryOutErasuresAfter(afterSequence: number): Promise<void> {
    for await (const { record } of this.ledger.read({ domain: ERASURE_DOMAIN, afterSequence }))
      await this.store.erase(memoryEntryOf(record).cids, record.sequence);
  }
}

export function unknownMemory(cid: string): LoricaError {
  return new LoricaError(
    "MEMORY_UNKNOWN",
    `this agent has no memory ${String(cid).slice(0, 80)}`,
    "a search shows each hit's CID",
  );
}

function countIn(record: SealedCapsule | undefined): number {
  const { first = 0, cids } = record ? memoryEntryOf(record) : { cids: [] };
  return first + cids.length;
}
