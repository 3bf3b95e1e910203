// Pins each MCP tool to the definition that was first seen. A tool that later appears or changes cannot be
// used until an operator accepts it, because a description steers the model, and a changed one could turn it
// against its user.

import { hash } from "node:crypto";
import { stringifyExact, withSortedKeys } from "../../../base/exact-json.js";
import { normalizeNumbers } from "../../../base/exact-number.js";
import { redactKnown } from "../../../base/secrets.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { CapsuleDraft, SealedCapsule } from "../../../record/capsule/model.js";
import { requireAs } from "../../../record/decode.js";
import { encode } from "../../../record/encode.js";
import { type RunIdentity, TOOLS_DOMAIN } from "../../../record/envelope.js";
import type { Event, KindIn, ToolPin } from "../../../record/events.js";
import type { Operator } from "../operator.js";

const PIN_KINDS = ["tools/first", "tools/changed", "tools/accepted", "tools/restored"] as const;
const CHANGED_CHARACTERS_MAX = 4 << 20; // The most text of changed definitions that one run records.

export type { ToolPin as Pin };

/** A definition that awaits acceptance, and the one that it would replace. */
export interface PinChange {
  readonly accepted: ToolPin | undefined;
  readonly offered: ToolPin;
}

/** The hash covers the whole definition. Only the stored copy has the secrets redacted. */
export function createToolPin(
  server: string,
  tool: string,
  described: object,
  secrets: readonly string[],
): ToolPin {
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

/** An agent's accepted and pending tool definitions, as recorded in its chain. */
export class Pins {
  readonly #accepted = new Map<string, ToolPin>();
  readonly #offered = new Map<string, ToolPin>();
  readonly #servers = new Set<string>();
  #last = -1;
  #charactersSealed = 0;

  constructor(private readonly ledger: Ledger) {}

  /** Applies the records that were appended since the last call. */
  async catchUp(): Promise<void> {
    for await (const { record } of this.ledger.read({ domain: TOOLS_DOMAIN, afterSequence: this.#last }))
      this.#apply(record);
  }

  acceptedFor(tool: string): ToolPin | undefined {
    return this.#accepted.get(tool);
  }

  isAccepted({ tool, hash }: ToolPin): boolean {
    return this.#accepted.get(tool)?.hash === hash;
  }

  get changes(): PinChange[] {
    return Array.from(this.#offered.values(), (offered) => ({
      accepted: this.#accepted.get(offered.tool),
      offered,
    }));
  }

  /**
   * Compares a server's tools with their pins, and seals the differences. Returns the definitions that are
   * newly held.
   */
  async compare(session: RunIdentity, server: string, listed: readonly ToolPin[]): Promise<ToolPin[]> {
    await this.catchUp();
    // A server with no tools gets a placeholder pin, so that a tool which it adds later needs acceptance.
    const isUnseen = !this.#servers.has(server);
    const pins =
      isUnseen && listed.length === 0 ? [{ server, tool: server, hash: "", definition: "{}" }] : listed;
    const events = pins.flatMap((pin): Event<KindIn<"tools">>[] => {
      if (isUnseen) return [{ ...pin, kind: "tools/first" }];
      if (this.#charactersSealed > CHANGED_CHARACTERS_MAX) return []; // Not recorded, but still not accepted.
      if (this.isAccepted(pin))
        return this.#offered.has(pin.tool) ? [{ ...pin, kind: "tools/restored" }] : [];
      return this.#offered.get(pin.tool)?.hash === pin.hash ? [] : [{ ...pin, kind: "tools/changed" }];
    });
    if (!isUnseen) for (const { definition } of events) this.#charactersSealed += definition.length;
    await Promise.all(events.map((entry) => this.ledger.append(pinRecord(session, entry))));
    await this.catchUp();
    return events.filter(({ kind }) => kind === "tools/changed");
  }

  async accept(operator: Operator, pin: ToolPin): Promise<void> {
    const act = { act: "accept", tool: pin.tool, hash: pin.hash };
    const summary = `accepted the new definition of ${pin.tool}`;
    await this.ledger.append(operator.record(act, summary, { ...pin, kind: "tools/accepted" }));
  }

  #apply(record: SealedCapsule): void {
    const entry = requireAs(record, PIN_KINDS);
    if (record.sequence <= this.#last) return;
    this.#last = record.sequence;
    const { server, tool, hash, definition, kind } = entry;
    this.#servers.add(server);
    (kind === "tools/changed" ? this.#offered : this.#accepted).set(tool, { server, tool, hash, definition });
    if (kind === "tools/restored" || (kind === "tools/accepted" && this.#offered.get(tool)?.hash === hash))
      this.#offered.delete(tool);
  }
}

function pinRecord(run: RunIdentity, event: Event<KindIn<"tools">>): CapsuleDraft {
  const outcome =
    event.kind === "tools/changed"
      ? { status: "blocked", summary: `${event.tool} is new or changed, and held until accepted` }
      : { status: "success", summary: `pinned ${event.tool}` };
  return encode(event, { source: "gateway", run }, { type: "system", parent_id: run.id, outcome });
}
