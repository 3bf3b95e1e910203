import type { Tool } from "@modelcontextprotocol/client";
import { errorMessage } from "../../../base/errors.js";
import { type ArgumentCheck, compileArgumentCheck } from "../../../policy/constitution/argument-schemas.js";
import { TOOL_NAME } from "../../../policy/constitution/model.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import type { Session } from "../../../record/envelope.js";
import type { Pin } from "../../../record/events.js";
import { isTooDeep } from "../proposal.js";
import { type Pins, pinOf } from "./pins.js";
import { type Address, Upstream } from "./upstream.js";

const TOOLS_MAX = 512;
const DEFINITION_CHARACTERS_MAX = 128 << 10;
const FRESH_MS = 1000;

export interface Entry {
  readonly upstream: Upstream;
  /** As its server describes it. */
  readonly tool: Tool;
  readonly pin: Pin;
  readonly check: ArgumentCheck;
}

export interface CatalogueParts {
  /** The servers' own, which nothing that they say may show. */
  readonly secrets: readonly string[];
  /** Patterns of the tools that are held or denied. */
  readonly guarded: readonly string[];
  /** What the agent may see has changed. */
  onChanged(): void;
  onHeld(pins: readonly Pin[]): void;
  onTrouble(message: string): void;
}

/** One server's tools, under the names by which the agent knows them. */
export class Catalogue {
  readonly upstream: Upstream;
  entries: ReadonlyMap<string, Entry> = new Map();
  /** Why the last listing failed, if it did. */
  trouble: string | undefined;
  #listing: Promise<void> = Promise.resolve();
  #listedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly server: string,
    address: Address,
    private readonly pins: Pins,
    private readonly session: Session,
    private readonly parts: CatalogueParts,
  ) {
    this.upstream = new Upstream(address, () => {
      this.#listedAt = Number.NEGATIVE_INFINITY;
      parts.onChanged();
    });
  }

  /** Asks the server again, unless that was done within `ageMs` and it has announced no change since. */
  refresh(ageMs: number = FRESH_MS): Promise<void> {
    if (performance.now() - this.#listedAt > (this.trouble ? FRESH_MS : ageMs)) {
      this.#listedAt = performance.now();
      this.#listing = this.#listing.then(() => this.#list());
    }
    return this.#listing;
  }

  async #list(): Promise<void> {
    let entries: Map<string, Entry>;
    try {
      const tools = await this.upstream.listTools();
      if (tools.length > TOOLS_MAX) throw new Error(`it has more than ${TOOLS_MAX} tools`);
      entries = new Map(tools.map((tool) => this.#entryOf(tool)).map((entry) => [entry.pin.tool, entry]));
    } catch (error) {
      const trouble = `server ${this.server} is unavailable: ${errorMessage(error)}`;
      if (trouble !== this.trouble) this.parts.onTrouble(trouble);
      [this.trouble, this.entries] = [trouble, new Map()];
      return;
    }
    const held = await this.pins.compare(
      this.session,
      this.server,
      Array.from(entries.values(), ({ pin }) => pin),
    );
    if (this.entries.size === 0) this.#tellOfMisspelt([...entries.keys()]);
    [this.trouble, this.entries] = [undefined, entries];
    if (held.length > 0) this.parts.onHeld(held);
  }

  /** Beside a wide `allow`, the tool that was meant would pass unasked. */
  #tellOfMisspelt(names: readonly string[]): void {
    for (const pattern of names.length > 0 ? this.parts.guarded : [])
      if (pattern.startsWith(`${this.server}__`) && !names.some((name) => matchesAny([pattern], name)))
        this.parts.onTrouble(
          `${pattern} is held or denied, but server ${this.server} has no such tool; check its spelling`,
        );
  }

  #entryOf(tool: Tool): Entry {
    const name = `${this.server}__${tool.name}`;
    if (!TOOL_NAME.test(name))
      throw new Error("one of its tools has a name with odd characters, or a very long one");
    const pin = isTooDeep(tool) ? undefined : pinOf(this.server, name, tool, this.parts.secrets);
    if (!pin || pin.definition.length > DEFINITION_CHARACTERS_MAX)
      throw new Error(`the definition of ${name} is too large`);
    const known = this.entries.get(name);
    if (known?.pin.hash === pin.hash) return known;
    let check: ArgumentCheck | undefined;
    return {
      upstream: this.upstream,
      tool,
      pin,
      check: (args) => {
        check ??= compiledOrFailing(tool.inputSchema);
        return check(args);
      },
    };
  }
}

/** A schema that cannot be compiled is not tried again at each call. */
function compiledOrFailing(schema: unknown): ArgumentCheck {
  try {
    return compileArgumentCheck(schema);
  } catch (error) {
    return () => {
      throw error;
    };
  }
}
