import { timeToEraseBy } from "../base/clock.js";
import { LoricaError } from "../base/errors.js";
import { agentFolder, memoryFolder, resolveAgent, resolveHome } from "../base/home.js";
import { count as counted } from "../base/words.js";
import { AgentLedger } from "../ledger/agent-ledger.js";
import type { LedgerOptions } from "../ledger/open.js";
import type { CapsuleDraft, SealedCapsule } from "../record/capsule/model.js";
import { requireAs } from "../record/decode.js";
import { encode } from "../record/encode.js";
import { ERASURE_DOMAIN, MEMORY_DOMAIN, type Session } from "../record/envelope.js";
import type { Event } from "../record/events.js";
import { dispatch } from "./backup/dispatch.js";
import { invalid, millisecondsOf } from "./capture.js";
import type { ForgetTarget, Kind } from "./model.js";
import { MemoryStore, type Place } from "./store.js";
import type { State } from "./tables.js";

/** As an expiry, it marks what a restore found to be forgotten. */
export const FORGOTTEN_ELSEWHERE_MS = 0;
export const CIDS_MAX = 1000; // In one record.

/** Makes the record of an event of the vault: an operator's act, or what `certifierFor` says. */
export type Certifier = (event: Event, summary: string) => CapsuleDraft;

/** For what the gateway does on behalf of a run, or with no run for what a program says of itself. */
export function certifierFor(run?: Omit<Session, "policy">): Certifier {
  const origin = run
    ? ({ source: "gateway", run: { id: run.id, confined: run.confined } } as const)
    : ({ source: "claim" } as const);
  return (event, summary) =>
    encode(event, origin, { trigger: { source: "memory" }, outcome: { status: "success", summary } });
}

/** Ties an agent's memory to its chain, and erases from it. It never loads the vault key, and cannot read a memory. */
export class Custodian {
  readonly home: string;
  readonly agent: string;
  readonly store: MemoryStore;
  readonly ledger: AgentLedger;

  constructor(
    options: Pick<LedgerOptions, "home" | "agent">,
    private readonly certifier: Certifier = certifierFor(),
  ) {
    this.home = resolveHome(options.home);
    this.agent = resolveAgent(options.agent, this.home);
    this.store = new MemoryStore(memoryFolder(this.home, this.agent));
    this.ledger = new AgentLedger(this);
  }

  /** Seals the CID of every block up to `place`, also those of a writer that died before it could. */
  async sealUpTo({ position, cid }: Place): Promise<void> {
    let known = { first: position, cids: [cid] };
    for (;;) {
      const newest = await this.ledger.amend(MEMORY_DOMAIN, (last) =>
        blocksSealedBy(last) === known.first
          ? {
              ...this.certifier({ kind: "memory", ...known }, `memories added: ${known.cids.length}`),
              type: "vault",
            }
          : undefined,
      );
      const sealed = blocksSealedBy(newest);
      if (sealed > position) return;
      known = { first: sealed, cids: await this.store.cids(sealed, CIDS_MAX) };
      if (known.cids.length === 0)
        throw new LoricaError(
          "MEMORY_ALTERED",
          `block ${sealed} has gone from ${this.store.folder}`,
          "run lorica memory verify",
        );
    }
  }

  /** Finishes what a crash left half done, and forgets what has expired. Creates nothing for an agent with no memory. */
  async settle(): Promise<State> {
    const { count, head, lastErasure, guardianUntilMs } = await this.store.state();
    const sealed = blocksSealedBy(await this.ledger.newest({ domain: MEMORY_DOMAIN }));
    // Another writer may have added and sealed between the two looks.
    if (sealed > count && sealed > (await this.store.state()).count)
      throw new LoricaError(
        "MEMORY_ALTERED",
        `the chain has sealed ${counted(sealed, "block")}, and ${this.store.folder} holds ${count}`,
        "restore that folder from a backup; with none, go on under a new --agent",
      );
    if (head && sealed < count) await this.sealUpTo({ position: count - 1, cid: head });
    const certified = (await this.ledger.newest({ domain: ERASURE_DOMAIN }))?.sequence ?? -1;
    if (certified > lastErasure) await this.#carryOutErasuresAfter(lastErasure);
    // The folder comes from beside another chain, whose numbers would hide this one's certificates.
    if (certified < lastErasure) {
      await this.store.database.write((sql) => sql.run("UPDATE state SET last_erasure = -1"));
      await this.#carryOutErasuresAfter(-1);
    }
    const nowMs = this.#timeToEraseBy();
    await this.#forgetExpired(nowMs);
    if (guardianUntilMs !== null && guardianUntilMs <= nowMs) await this.#endGuardianship();
    if (count > 0) await dispatch(this.store);
    return this.store.state();
  }

  /** Hands a change on to the key backup, and to a courier for the replicas. */
  async passOn(): Promise<void> {
    this.#timeToEraseBy(); // The change may be one that expires.
    const trouble = await dispatch(this.store);
    if (trouble) process.emitWarning(trouble, "Lorica");
  }

  async fetchEvicted(cid: string): Promise<Buffer> {
    return (await import("./backup/replication.js")).fetchEvicted(this.store, cid);
  }

  /** Throws unless there is such a block, be it forgotten or not. */
  async requireKnown(cid: string): Promise<void> {
    if ((await this.store.positionOf(String(cid))) === undefined) throw unknownMemory(cid);
  }

  /** Also if only the chain says so. */
  async hasMemory(): Promise<boolean> {
    return this.store.exists || (await this.ledger.newest({ domain: MEMORY_DOMAIN })) !== undefined;
  }

  /** Returns the CIDs that went. */
  async forget(target: ForgetTarget, certifier: Certifier = this.certifier): Promise<string[]> {
    await this.settle();
    return this.#forget(await this.#find(typeof target === "string" ? [target] : (target ?? {})), certifier);
  }

  /** Every grant to one recipient, or every version of one profile. */
  async forgetAbout(kind: Kind, label: string, certifier: Certifier): Promise<string[]> {
    await this.settle();
    return this.#forget(await this.store.select({ kind, label }), certifier);
  }

  async close(): Promise<void> {
    this.store.close();
    await this.ledger.close();
  }

  async #forget(places: readonly Place[], certifier: Certifier): Promise<string[]> {
    await this.#erase(places, certifier, "forgotten");
    if (places.length > 0) await this.passOn();
    return places.map((place) => place.cid);
  }

  async #find(target: Exclude<ForgetTarget, string>): Promise<Place[]> {
    if (Symbol.iterator in target) {
      const places: Place[] = [];
      for (const cid of new Set(target)) {
        await this.requireKnown(cid);
        places.push(...(await this.store.select({ cid })));
      }
      return places;
    }
    const { session, before } = target;
    if ((session ?? before ?? undefined) === undefined)
      throw invalid("say what to forget: a CID, a session, or a time");
    if (session !== undefined && typeof session !== "string") throw invalid("the session is not text");
    return this.store.select({
      label: session,
      beforeMs: before === undefined ? undefined : millisecondsOf(before, "`before`"),
    });
  }

  #timeToEraseBy(): number {
    return this.store.exists ? timeToEraseBy(agentFolder(this.home, this.agent)) : Date.now();
  }

  async #forgetExpired(nowMs: number): Promise<void> {
    if ((await this.store.expiredBy(nowMs)).length === 0) return;
    await this.#erase(
      await this.store.expiredBy(FORGOTTEN_ELSEWHERE_MS),
      this.certifier,
      "forgotten before the restore",
    );
    await this.#erase(await this.store.expiredBy(nowMs), this.certifier, "expired");
  }

  async #endGuardianship(): Promise<void> {
    const query =
      "UPDATE state SET custody = json_remove(custody, '$.guardian'), guardian_until_ms = NULL WHERE guardian_until_ms <= ?";
    await this.store.database.write((sql) => sql.run(query, Date.now()));
    await this.store.database.scrub(true);
  }

  /** The certificate comes first. After a crash it is carried out; a share that went without one could never be explained. */
  async #erase(places: readonly Place[], certifier: Certifier, how: string): Promise<void> {
    if (places.length === 0) return;
    this.store.openShares(false); // Or a command that failed would leave a certificate to be carried out later.
    const { lastErasure } = await this.store.state();
    for (let start = 0; start < places.length; start += CIDS_MAX) {
      const cids = places.slice(start, start + CIDS_MAX).map(({ cid }) => cid);
      await this.ledger.append({
        ...certifier({ kind: "memory.erasure", cids }, `memories ${how}: ${cids.length}`),
        type: "vault",
      });
    }
    await this.#carryOutErasuresAfter(lastErasure);
  }

  async #carryOutErasuresAfter(afterSequence: number): Promise<void> {
    for await (const { record } of this.ledger.read({ domain: ERASURE_DOMAIN, afterSequence }))
      await this.store.erase(requireAs(record, "memory.erasure").cids, record.sequence);
  }
}

export function unknownMemory(cid: string): LoricaError {
  return new LoricaError(
    "MEMORY_UNKNOWN",
    `this agent has no memory ${String(cid).slice(0, 80)}`,
    "a search shows each hit's CID",
  );
}

/** How many blocks the chain has sealed, up to and including this record of added memories. */
export function blocksSealedBy(record: SealedCapsule | undefined): number {
  const added = record && requireAs(record, "memory");
  return added ? added.first + added.cids.length : 0;
}
