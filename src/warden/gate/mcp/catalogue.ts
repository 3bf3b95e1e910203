import type { Tool } from "@modelcontextprotocol/client";
import { errorMessage } from "../../../base/errors.js";
import { TOOL_NAME } from "../../../policy/constitution/model.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import { type ArgumentCheck, compileArgumentCheck } from "../../../policy/tools/argument-schemas.js";
import type { RunIdentity } from "../../../record/envelope.js";
import type { ToolPin } from "../../../record/events.js";
import { isTooDeep } from "../proposal.js";
import { createToolPin, type Pins } from "./pins.js";
import { Upstream, type UpstreamAddress } from "./upstream.js";

const TOOLS_MAX = 512;
const DEFINITION_CHARACTERS_MAX = 128 << 10;
const FRESH_MS = 1000;

export interface CatalogueEntry {
  readonly upstream: Upstream;
  /** The tool as its server describes it. */
  readonly tool: Tool;
  readonly pin: ToolPin;
  readonly check: ArgumentCheck;
}

export interface CatalogueParts {
  /** The servers' credentials, which are redacted from everything that they send. */
  readonly secrets: readonly string[];
  /** Patterns of the tools that are held or denied. */
  readonly guarded: readonly string[];
  /** Called when the list of tools that the agent can see has changed. */
  onChanged(): void;
  onHeld(pins: readonly ToolPin[]): void;
  onTrouble(message: string): void;
}

/** The current list of one server's tools, keyed by the names that the agent sees: `SERVER__TOOL`. */
export class Catalogue {
  readonly upstream: Upstream;
  entries: ReadonlyMap<string, CatalogueEntry> = new Map();
  /** Why the last listing failed, if it did. */
  listingError: string | undefined;
  #listing: Promise<void> = Promise.resolve();
  #listedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly server: string,
    address: UpstreamAddress,
    private readonly pins: Pins,
    private readonly session: RunIdentity,
    private readonly parts: CatalogueParts,
  ) {
    this.upstream = new Upstream(address, () => {
      this.#listedAt = Number.NEGATIVE_INFINITY;
      parts.onChanged();
    });
  }

  /**
   * Lists the tools again, unless that was done within `ageMs` and the server has announced no change since.
   */
  refresh(ageMs: number = FRESH_MS): Promise<void> {
    if (performance.now() - this.#listedAt > (this.listingError ? FRESH_MS : ageMs)) {
      this.#listedAt = performance.now();
      this.#listing = this.#listing.then(() => this.#list());
    }
    return this.#listing;
  }

  async #list(): Promise<void> {
    let entries: Map<string, CatalogueEntry>;
    try {
      const tools = await this.upstream.listTools();
      if (tools.length > TOOLS_MAX) throw new Error(`it has more than ${TOOLS_MAX} tools`);
      entries = new Map(tools.map((tool) => this.#createEntry(tool)).map((entry) => [entry.pin.tool, entry]));
    } catch (error) {
      const trouble = `server ${this.server} is unavailable: ${errorMessage(error)}`;
      if (trouble !== this.listingError) this.parts.onTrouble(trouble);
      [this.listingError, this.entries] = [trouble, new Map()];
      return;
    }
    const held = await this.pins.compare(
      this.session,
      this.server,
      Array.from(entries.values(), ({ pin }) => pin),
    );
    if (this.entries.size === 0) this.#warnOfUnmatchedPatterns([...entries.keys()]);
    [this.listingError, this.entries] = [undefined, entries];
    if (held.length > 0) this.parts.onHeld(held);
  }

  /**
   * Warns of an `ask` or `deny` pattern that matches no tool. With a wide `allow`, the intended tool would
   * pass.
   */
  #warnOfUnmatchedPatterns(names: readonly string[]): void {
    for (const pattern of names.length > 0 ? this.parts.guarded : [])
      if (pattern.startsWith(`${this.server}__`) && !names.some((name) => matchesAny([pattern], name)))
        this.parts.onTrouble(
          `${pattern} is held or denied, but server ${this.server} has no such tool; check its spelling`,
        );
  }

  #createEntry(tool: Tool): CatalogueEntry {
    const name = `${this.server}__${tool.name}`;
    if (!TOOL_NAME.test(name))
      throw new Error("one of its tools has a name with odd characters, or a very long one");
    const pin = isTooDeep(tool) ? undefined : createToolPin(this.server, name, tool, this.parts.secrets);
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
        check ??= compileOrDeferError(tool.inputSchema);
        return check(args);
      },
    };
  }
}

/**
 * Compiles the schema. If that fails, returns a check that throws the error, so that it is not compiled on
 * each call.
 */
function compileOrDeferError(schema: unknown): ArgumentCheck {
  try {
    return compileArgumentCheck(schema);
  } catch (error) {
    return () => {
      throw error;
    };
  }
}
