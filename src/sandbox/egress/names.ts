import { lookup } from "node:dns/promises";
import { unmapIPv4 } from "./addresses.js";

const STAND_IN_PREFIX = "127.77.";
const NAMES_MAX = 65_000;
const CACHE_MS = 30_000;

/**
 * Gives each allowed host name its own stand-in loopback address inside the sandbox. A `connect` call carries
 * only an address, and this lets the warden tell which name it is for.
 */
export class HostNameTable {
  readonly #standIns = new Map<string, string>();
  readonly #names = new Map<string, string>();
  readonly #answers = new Map<string, { addresses: Promise<string[]>; askedAt: number }>();

  has(name: string): boolean {
    return this.#standIns.has(name);
  }

  standInFor(name: string): string {
    const known = this.#standIns.get(name);
    if (known) return known;
    const index = this.#standIns.size + 1;
    if (index > NAMES_MAX) throw new Error(`more than ${NAMES_MAX} names in one run`);
    const address = `${STAND_IN_PREFIX}${index >> 8}.${index & 255}`;
    this.#standIns.set(name, address);
    this.#names.set(address, name);
    return address;
  }

  nameAt(standIn: string): string | undefined {
    return this.#names.get(standIn);
  }

  /**
   * Resolves the name's real addresses, with a short cache. Callers must dial exactly the addresses that they
   * check.
   */
  resolve(name: string): Promise<string[]> {
    const known = this.#answers.get(name);
    if (known && performance.now() - known.askedAt < CACHE_MS) return known.addresses;
    const addresses = lookup(name, { all: true }).then((found) =>
      found.map(({ address }) => unmapIPv4(address)),
    );
    this.#answers.set(name, { addresses, askedAt: performance.now() });
    addresses.catch(() => this.#answers.delete(name));
    return addresses;
  }
}
