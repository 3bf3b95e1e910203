import { refuseLater } from "../base/stored.js";
import { CONTENT_BYTES_MAX, invalid } from "./capture.js";
import { type Certifier, Custodian } from "./custodian.js";
import type { Content } from "./model.js";
import { Opener, type Unlocked } from "./opener.js";
import { damaged, type Filing, type Sealed } from "./store.js";
import type { State } from "./tables.js";

export interface MemoryOptions {
  /** Default: `LORICA_HOME`, else the platform's data folder. */
  readonly home?: string | undefined;
  /** Default: `LORICA_AGENT`, else a name derived from the workspace. */
  readonly agent?: string | undefined;
  /** For a vault that has one, or a new vault that is to. Default: `LORICA_VAULT_PASSPHRASE`. */
  readonly passphrase?: string | undefined;
}

export interface Opened<Held extends Content> extends Sealed {
  readonly block: Buffer;
  /** Whatever derives from this record is encrypted under it too, and so dies with it. */
  readonly key: Buffer;
  readonly content: Held;
}

/** The chain of blocks, with the key to write and read them. Memories, profiles and grants are all records here. */
export class Records {
  readonly custodian: Custodian;
  readonly opener: Opener;
  #hasSettled = false;

  constructor(options: MemoryOptions, certifier?: Certifier) {
    this.custodian = new Custodian(options, certifier);
    this.opener = new Opener(this.custodian.store, options.passphrase);
  }

  /** Resolves once the record is durable, sealed and in the key backup. */
  async append<Held extends Content>(content: Held, filing: Omit<Filing, "kind">): Promise<string> {
    const { custodian, opener } = this;
    if (content.kind !== "messages" && Buffer.byteLength(JSON.stringify(content)) > CONTENT_BYTES_MAX)
      throw invalid(`a ${content.kind} holds at most ${CONTENT_BYTES_MAX} bytes`);
    if (!this.#hasSettled) await custodian.settle();
    this.#hasSettled = true;
    const place = await custodian.store.append({ ...filing, kind: content.kind }, (sql, previous, share) =>
      opener.seal(sql, content, previous, share),
    );
    await custodian.sealUpTo(place);
    await custodian.passOn();
    return place.cid;
  }

  /** Call it before reading. */
  async settle(): Promise<State> {
    const state = await this.custodian.settle();
    if (state.count > 0) await this.custodian.store.database.read((sql) => this.opener.unlock(sql));
    return state;
  }

  /** Makes the vault, if there is none. */
  async unlock(): Promise<Unlocked> {
    await this.custodian.settle(); // A vault that was lost must not give way to a new one.
    return this.custodian.store.database.write((sql) => this.opener.unlock(sql));
  }

  /** Both ends are included. After a jump of the clock, what has expired is kept for a day, but not given out. */
  async *read<Held extends Content>(
    kind: Held["kind"],
    first: number,
    last = first,
  ): AsyncIterable<Opened<Held>> {
    for await (const opened of this.readKept<Held>(kind, first, last))
      if (opened.expiresMs === undefined || opened.expiresMs > Date.now()) yield opened;
  }

  /** With what has expired and is not yet erased, for an index that must be whole if the clock is put right. */
  async *readKept<Held extends Content>(
    kind: Held["kind"],
    first: number,
    last: number,
  ): AsyncIterable<Opened<Held>> {
    for await (const sealed of this.custodian.store.live(first, last)) {
      const block = sealed.block ?? (await this.custodian.fetchEvicted(sealed.cid));
      const opened = this.opener.open(sealed, block);
      if (!opened) await this.#requireForgotten(sealed.cid);
      if (opened?.content.kind !== kind) continue;
      if ("version" in opened.content) refuseLater(`the ${kind} in this vault`, opened.content.version);
      yield { ...sealed, block, key: opened.key, content: opened.content as Held };
    }
  }

  /** Undefined if there is no such record of that kind, or it has been forgotten. */
  async find<Held extends Content>(kind: Held["kind"], cid: string): Promise<Opened<Held> | undefined> {
    const position = await this.custodian.store.positionOf(cid);
    if (position !== undefined) for await (const opened of this.read<Held>(kind, position)) return opened;
    return undefined;
  }

  /** All of a kind, or those with one label, oldest first. */
  async *select<Held extends Content>(kind: Held["kind"], label?: string): AsyncIterable<Opened<Held>> {
    await this.settle();
    for (const { position } of await this.custodian.store.select({ kind, label }))
      yield* this.read<Held>(kind, position);
  }

  async newest<Held extends Content>(kind: Held["kind"]): Promise<Opened<Held> | undefined> {
    await this.settle();
    // Another process may replace and forget it meanwhile.
    for (let tried = -1; ; ) {
      const position = await this.custodian.store.newestOf(kind);
      if (position < 0 || position === tried) return undefined;
      for await (const opened of this.read<Held>(kind, position)) return opened;
      tried = position;
    }
  }

  async close(): Promise<void> {
    this.opener.close();
    await this.custodian.close();
  }

  /** A share that has gone is an erasure only if there is a certificate. */
  async #requireForgotten(cid: string): Promise<void> {
    await this.custodian.settle();
    if ((await this.custodian.store.select({ cid })).length > 0) throw damaged(this.custodian.store, cid);
  }
}
