import type { MemoryStore } from "../store.js";
import { readVaultState, type VaultState } from "../tables.js";

/**
 * Stores the encrypted vectors and index segments. They are a cache, and can all be rebuilt from the blocks.
 */
export class IndexStore {
  constructor(private readonly store: MemoryStore) {}

  async saveVectors(all: readonly (readonly [position: number, sealed: Buffer])[]): Promise<void> {
    const query = "INSERT OR REPLACE INTO vectors SELECT position, ? FROM live WHERE position = ?";
    await this.store.database.write((sql) =>
      all.map(([position, sealed]) => sql.prepared(query).run([sealed, position])),
    );
  }

  async segments(): Promise<[first: number, last: number][]> {
    const ranges = "json_group_array(json_array(first, last) ORDER BY first)";
    return (await this.store.database.read((sql) => sql.value<[number, number][]>(ranges, "segments"))) ?? [];
  }

  async segment(first: number): Promise<Buffer | undefined> {
    const row = await this.store.database.read(
      (sql) =>
        sql.prepared("SELECT sealed FROM segments WHERE first = ?").get([first]) as
          | { sealed: Buffer }
          | undefined,
    );
    return row?.sealed;
  }

  /**
   * Saves a segment, unless a memory was forgotten or the vault key replaced since `asOf`. The segment could
   * otherwise preserve the forgotten memory under a key that no longer depends on its share.
   */
  async saveSegment(
    first: number,
    last: number,
    asOf: VaultState,
    seal: (shares: Buffer) => Buffer,
  ): Promise<void> {
    await this.store.database.write((sql) => {
      const { lastErasure, generation } = readVaultState(sql);
      if (lastErasure !== asOf.lastErasure || generation !== asOf.generation) return;
      sql.run("DELETE FROM segments WHERE first <= ? AND last >= ?", last, first);
      sql
        .prepared("INSERT INTO segments VALUES (?, ?, ?)")
        .run([first, last, seal(this.store.shares.read(first, last))]);
    });
  }
}
