// The built-in prices, in US dollars. They come from @pydantic/genai-prices, which scripts/build.mjs bundles.
// That package can also download newer prices, but nothing here asks it to.
import { createRequire } from "node:module";
import type { ModelInfo, Provider } from "@pydantic/genai-prices";
import { builtFile } from "../../base/installation.js";
import type { Usage } from "../../record/events.js";

/** The package's data has no date, so this is the day on which its version was published. */
export const PRICE_LIST = { version: "0.1.13", date: "2026-10-15", currency: "USD" } as const;

/** A name such as `claude-opus-4-6` or `gpt-5.6-sol`: a family, a version, and perhaps a size and a date. */
const VERSIONED_NAME = /^([a-z-]+)-(\d{1,2})(?:[.-](\d))?((?:-[a-z]+)*)(?:-\d{8}|-\d{4}-\d\d-\d\d)?$/;
/** Gemini before version 3 charges once for a prompt that searches, and not for each search. */
const CHARGES_ONE_SEARCH = /^gemini-[12]\b/;

type Library = typeof import("@pydantic/genai-prices");
let loaded: Library | undefined;

/** Loads the package when it is first needed, so that a run with no model call does not wait for it. */
function library(): Library {
  loaded ??= createRequire(import.meta.url)(builtFile("bin/prices.cjs")) as Library;
  return loaded;
}

/** A model's entry in the list. */
export class ListedModel {
  constructor(
    private readonly provider: Provider,
    private readonly model: ModelInfo,
    /** True if the model is newer than the list, and this is the entry of its previous version. */
    readonly isStandIn: boolean,
  ) {}

  get name(): string {
    return this.model.id;
  }

  /** The cost of the tokens, at the standard speed. The counts must be consistent with each other. */
  tokenCost(usage: Usage, at: Date, serviceTier?: string): number {
    return (
      this.#calculate(at, serviceTier, {
        input_tokens: usage.input,
        output_tokens: usage.output,
        cache_read_tokens: usage.cacheRead,
        cache_write_tokens: usage.cacheWrite,
        cache_write_1h_tokens: usage.cacheWriteHour ?? 0,
        input_audio_tokens: usage.audioInput ?? 0,
        cache_audio_read_tokens: usage.audioCacheRead ?? 0,
        cache_audio_write_tokens: 0,
        cache_audio_write_1h_tokens: 0,
        output_audio_tokens: usage.audioOutput ?? 0,
        output_image_tokens: usage.imageOutput ?? 0,
      }) ?? 0
    );
  }

  /** Returns undefined if the list has no price for these searches. */
  searchCost({ searches = 0, fileSearches = 0 }: Usage, at: Date): number | undefined {
    const charged = CHARGES_ONE_SEARCH.test(this.name) ? Math.min(searches, 1) : searches;
    const costOf = (kind: string, count: number): number | undefined => {
      if (count === 0) return 0;
      const base = this.#calculate(at, undefined, {}) ?? 0;
      return (this.#calculate(at, undefined, { [kind]: count }) ?? 0) - base || undefined;
    };
    const [web, files] = [costOf("web_searches", charged), costOf("storage_searches", fileSearches)];
    return web === undefined || files === undefined ? undefined : web + files;
  }

  /** How many times the standard price this usage costs in its tier. Undefined if the list does not say. */
  tierFactor(usage: Usage, tier: string, at: Date): number | undefined {
    if (this.model.price_variants?.some(({ when }) => when.service_tier === tier))
      return this.tokenCost(usage, at, tier) / this.tokenCost(usage, at) || 1;
    if (tier !== "fast") return undefined;
    // The list has Anthropic's fast mode only under OpenRouter's names, such as `anthropic/claude-opus-4.6-fast`.
    const name = `anthropic/${this.name.replace(/(\d)-(\d)$/, "$1.$2")}-fast`;
    const sample = { input: 0, output: 1, cacheRead: 0, cacheWrite: 0 };
    const fast = findIn(library().findProvider({ providerId: "openrouter" }), name);
    return fast?.name === name ? fast.tokenCost(sample, at) / this.tokenCost(sample, at) : undefined;
  }

  #calculate(at: Date, tier: string | undefined, usage: Record<string, number>): number | undefined {
    // The provider is narrowed to this model, because a model's id does not always match its own pattern.
    const provider = { ...this.provider, models: [{ ...this.model, match: { equals: "model" } }] };
    const priceContext: Record<string, string> = tier ? { service_tier: tier } : {};
    return library().calcPrice(usage, "model", { provider, timestamp: at, priceContext })?.total_price;
  }
}

/**
 * Finds a model's prices. They are those of the vendor at `upstream` if the list knows that address, and
 * otherwise those of the model's maker.
 */
export function findListedModel(model: string, upstream: string | undefined): ListedModel | undefined {
  const { findProvider } = library();
  const name = model.toLowerCase().replace(/^models\//, "");
  const vendor = upstream === undefined ? undefined : findProvider({ providerApiUrl: upstream });
  if (vendor) return findIn(vendor, name) ?? findPreviousVersion(vendor, name);
  if (/^(?:[a-z]+\.)?(?:anthropic|amazon)\./.test(name))
    return findIn(findProvider({ providerId: "aws" }), name);
  // A tag, as in `deepseek-r1:8b`, marks a model that runs locally. Its maker's prices do not apply.
  if (name.includes(":")) return undefined;
  // Gateways put the maker first, as in `anthropic/claude-sonnet-4.5`.
  const bare = name.replace(/^[a-z_-]+\/(?=[^/]+$)/, "");
  const maker = findProvider({ modelId: bare }) ?? findProvider({ providerId: "openai" });
  return findIn(maker, bare) ?? findPreviousVersion(maker, bare);
}

function findIn(provider: Provider | undefined, name: string): ListedModel | undefined {
  const found = provider && library().calcPrice({}, name, { provider });
  return found ? new ListedModel(found.provider, found.model, false) : undefined;
}

/**
 * Agents move to a new model on the day of its release, so their default is often newer than the list. This
 * finds the newest listed version of the same model, if that is at most one generation older.
 */
function findPreviousVersion(provider: Provider | undefined, name: string): ListedModel | undefined {
  const wanted = parseName(name);
  if (!provider || !wanted) return undefined;
  const [newest] = provider.models
    .flatMap((model) => {
      const listed = parseName(model.id);
      return listed?.family === wanted.family ? [{ model, version: listed.version }] : [];
    })
    .sort((a, b) => b.version - a.version);
  const isPrevious =
    newest && newest.version < wanted.version && Math.floor(wanted.version) - Math.floor(newest.version) <= 1;
  return isPrevious ? new ListedModel(provider, newest.model, true) : undefined;
}

function parseName(name: string): { family: string; version: number } | undefined {
  const [, prefix, major, minor = "0", size] = VERSIONED_NAME.exec(name) ?? [];
  return prefix ? { family: `${prefix} ${size}`, version: Number(`${major}.${minor}`) } : undefined;
}
