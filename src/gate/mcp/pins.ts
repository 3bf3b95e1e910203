// A tool's description steers the model, so a server that changes one can turn a trusted tool against its user.

import { hash } from "node:crypto";
import type { CapsuleDraft, SealedCapsule } from "../../capsule/index.js";
import { stringifyExact, withSortedKeys } from "../../exact-json.js";
import { normalizeNumbers } from "../../exact-number.js";
import type { Ledger } from "../../ledger/index.js";
import { redactKnown } from "../../secrets.js";
import type { Operator } from "../operator.js";
import { type Session, stateOf } from "../records.js";

export const TOOLS_DOMAIN = "lorica.tools";
const CHANGED_CHARACTERS_MAX = 4 << 20; // In one run.

/** One definition of a tool, as the agent knows the tool. */
export interface Pin {
  readonly server: string;
  readonly tool: string;
  readonly hash: string;
  /** As JSON, with its keys sorted. */
  readonly definition: string;
}

export interface Change {
  readonly accepted: Pin | undefined;
  readonly offered: Pin;
}

/** `first` is a server's definition as it was first seen, which counts as accepted. */
type PinEntry = Pin & { readonly kind: "first" | "changed" | "accepted" | "restored" };

export function pinOf(server: string, tool: string, described: object, secrets: readonly string[]): Pin {
  const definition = stringifyExact(normalizeNumbers(described), withSortedKeys);
  return {
    server,
    tool,
    hash: hash("sha3-256", definition),
    definition: redactKnown(
      definition,
      secrets.map((secret) => JSON.stringify(secret).slice(1, -1)),
    ),
  };
}

/** Which definitions an agent's operator has accepted. They are records of its chain. */
export class Pins {
  readonly #accepted = new Map<string, Pin>();
  readonly #offered = new Map<string, Pin>();
  readonly #servers = new Set<string>();
  #last = -1;
  #charactersSealed = 0;

  constructor(private readonly ledger: Ledger) {}

  async catchUp(): Promise<void> {
    for await (const { record } of this.ledger.read({ domain: TOOLS_DOMAIN, afterSequence: this.#last }))
      this.#apply(record);
  }

  acceptedFor(tool: string): Pin | undefined {
    return this.#accepted.get(tool);
  }

  isAccepted({ tool, hash }: Pin): boolean {
    return this.#accepted.get(tool)?.hash === hash;
  }

  get changes(): Change[] {
    return Array.from(this.#offered.values(), (offered) => ({
      accepted: this.#accepted.get(offered.tool),
      offered,
    }));
  }

  /** Seals what is new in one server's listing, and returns the definitions that are newly held. */
  async compare(session: Session, server: string, listed: readonly Pin[]): Promise<Pin[]> {
    await this.catchUp();
    // A server with no tools has still been seen, and its first one will be new.
    const isUnseen = !this.#servers.has(server);
    const pins =
      isUnseen && listed.length === 0 ? [{ server, tool: server, hash: "", definition: "{}" }] : listed;
    const news = pins.flatMap((pin): PinEntry[] => {
      if (isUnseen) return [{ ...pin, kind: "first" }];
      if (this.#charactersSealed > CHANGED_CHARACTERS_MAX) return []; // It is held all the same.
      if (this.isAccepted(pin)) return this.#offered.has(pin.tool) ? [{ ...pin, kind: "restored" }] : [];
      return this.#offered.get(pin.tool)?.hash === pin.hash ? [] : [{ ...pin, kind: "changed" }];
    });
    if (!isUnseen) for (const { definition } of news) this.#charactersSealed += definition.length;
    await Promise.all(news.map((entry) => this.ledger.append(pinRecord(session, entry))));
    await this.catchUp();
    return news.filter(({ kind }) => kind === "changed");
  }

  async accept(operator: Operator, pin: Pin): Promise<void> {
    const act = { act: "accept", tool: pin.tool, hash: pin.hash };
    const entry: PinEntry = { ...pin, kind: "accepted" };
    await this.ledger.append({
      ...operator.record(act, `accepted the new definition of ${pin.tool}`, entry),
      domain: TOOLS_DOMAIN,
    });
  }

  #apply(record: SealedCapsule): void {
    const entry = stateOf<PinEntry>(record, TOOLS_DOMAIN);
    if (!entry || record.sequence <= this.#last) return;
    this.#last = record.sequence;
    const { server, tool, hash, definition, kind } = entry;
    this.#servers.add(server);
    (kind === "changed" ? this.#offered : this.#accepted).set(tool, { server, tool, hash, definition });
    if (kind === "restored" || (kind === "accepted" && this.#offered.get(tool)?.hash === hash))
      this.#offered.delete(tool);
  }
}

function pinRecord({ id, policy, confined }: Session, entry: PinEntry): CapsuleDraft {
  const isHeld = entry.kind === "changed";
  return {
    type: "system",
    domain: TOOLS_DOMAIN,
    parent_id: id,
    trigger: { type: "system", source: "gateway" },
    context: {
      session_id: id,
      environment: { lorica: { version: 1, source: "gateway", confined, policy, ...entry } },
    },
    outcome: {
      status: isHeld ? "blocked" : "success",
      summary: isHeld ? `${entry.tool} is new or changed, and held until accepted` : `pinned ${entry.tool}`,
    },
  };
}
