// Removes the objects that nothing refers to. That means reading every listing, so it waits until enough garbage
// may have gathered to pay for it.
import { randomUUID } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { diskFullError, makePrivateFolder } from "../../base/files.js";
import { namesIn } from "../../base/paths.js";
import { readProcessBirth } from "../workspace/run-markers.js";
import type { HolderFiles } from "./holders.js";
import { Listings } from "./listing.js";
import type { SnapshotObjects } from "./objects.js";

/** A collection is due when the credit reaches the number of objects. Dropping a listing earns this much. */
const CREDIT_PER_DROP = 1000;
const ADDED_BYTES_PER_CREDIT = 16_384;
const POLL_MS = 20;

/**
 * A process that stores objects has a `claim` file, and one that removes them has a `sweep` file. Each writes
 * its own before it looks for the other kind, so the two never work at once.
 */
type Activity = "claim" | "sweep";

export function sleepSync(durationMs: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, durationMs);
}

export class Collector {
  #claims = 0;
  #isWanted = false;

  constructor(
    private readonly holders: HolderFiles,
    private readonly objects: SnapshotObjects,
  ) {}

  /** Nothing is collected by any process until the returned function is called or this process dies. */
  claim(): () => void {
    const file = this.#announce("claim");
    this.#claims++;
    while (this.#isAnyoneAt("sweep")) sleepSync(POLL_MS);
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      this.#claims--;
      withdraw(file);
      if (this.objects.added.objects > 0) this.#account(0);
      if (this.#isWanted && this.#claims === 0) this.#collectIfPossible();
    };
  }

  /** Asks for a collection as soon as this process has released its claims. */
  noteFailure(): void {
    this.#isWanted = true;
  }

  /** Call it after removing or replacing holders. It collects if that is due. */
  noteDropped(holders: number): void {
    const isClaimed = this.#isAnyoneAt("claim"); // This also notices what a killed process has left.
    if (holders > 0 && this.#account(holders * CREDIT_PER_DROP)) this.#isWanted = true;
    if (this.#isWanted && !isClaimed) this.#collectIfPossible();
  }

  /** Returns false if the objects had to stay because of a claim. */
  collect(): boolean {
    const file = this.#announce("sweep");
    try {
      if (this.#isAnyoneAt("claim")) return false;
      const needed = this.#findNeeded();
      const objects = this.objects.keepOnly((hash) => needed.has(keyOf(hash)));
      // If objects have been lost, the next capture must not assume that they are there.
      if (objects < needed.size)
        for (const name of this.holders.names("recent")) this.holders.remove(name, "recent");
      for (const name of namesIn(this.holders.folder))
        if (name.endsWith(".tmp")) rmSync(join(this.holders.folder, name), { force: true });
      this.#isWanted = false;
      this.#writeUsage(objects, 0);
      return true;
    } finally {
      withdraw(file);
    }
  }

  #collectIfPossible(): void {
    try {
      this.collect();
    } catch {
      // Garbage does no harm. A damaged file that stops the collection is reported by whoever needs that file.
    }
  }

  #findNeeded(): Set<number> {
    const listings = new Listings(this.objects);
    const needed = new Set<number>();
    // These are tracked apart from `needed`, because a file may have the same content as a listing.
    const read = new Set<string>();
    const isNew = (id: string): boolean => {
      needed.add(keyOf(id));
      return read.size < read.add(id).size;
    };
    for (const reference of this.holders.references()) {
      if (typeof reference === "string") needed.add(keyOf(reference));
      else
        for (const page of reference?.pages.filter(isNew) ?? [])
          for (const [, , part] of listings.readPage(page))
            for (const hash of isNew(part) ? listings.readHashes(part) : [])
              if (hash) needed.add(keyOf(hash));
    }
    return needed;
  }

  /** Updates the estimate of the garbage, and returns true if a collection is due. */
  #account(earned: number): boolean {
    const { added } = this.objects;
    const [stored = 0, saved = 0] = this.#readUsage();
    const objects = stored + added.objects;
    const credit = saved + earned + Math.floor(added.bytes / ADDED_BYTES_PER_CREDIT);
    Object.assign(added, { objects: 0, bytes: 0 });
    this.#writeUsage(objects, credit);
    return credit >= objects;
  }

  #readUsage(): number[] {
    try {
      const numbers = readFileSync(join(this.holders.folder, "usage"), "latin1").split(" ").map(Number);
      return numbers.every(Number.isFinite) ? numbers : [];
    } catch {
      return [];
    }
  }

  #writeUsage(objects: number, credit: number): void {
    try {
      writeFileSync(join(this.holders.folder, "usage"), `${objects} ${credit}`, { mode: 0o600 });
    } catch {
      // Without the estimate, the next collection only comes sooner.
    }
  }

  /** The file is empty, so that it can be made on a full disk. Its name identifies this process. */
  #announce(activity: Activity): string {
    makePrivateFolder(this.holders.folder);
    const file = join(
      this.holders.folder,
      `${process.pid}.${birthOf(process.pid)}.${randomUUID()}.${activity}`,
    );
    writeFileSync(file, "", { mode: 0o600 });
    return file;
  }

  #isAnyoneAt(activity: Activity): boolean {
    const names = namesIn(this.holders.folder).filter((name) => name.endsWith(`.${activity}`));
    const dead = names.filter((name) => birthOf(Number.parseInt(name, 10)) !== name.split(".")[1]);
    for (const name of dead) withdraw(join(this.holders.folder, name));
    this.#isWanted ||= dead.length > 0;
    return dead.length < names.length;
  }
}

/** Removes a `claim` or `sweep` file. One that a full disk keeps in place stops counting when its process ends. */
function withdraw(file: string): void {
  try {
    rmSync(file, { force: true });
  } catch (error) {
    if (!diskFullError(file, error)) throw error;
  }
}

function birthOf(pid: number): string | undefined {
  return readProcessBirth(pid)?.replace(/\W/g, "");
}

/** The start of a hash, as a number, which needs less memory. A collision only keeps some garbage. */
function keyOf(hash: string): number {
  return Number.parseInt(hash.slice(0, 13), 16);
}
