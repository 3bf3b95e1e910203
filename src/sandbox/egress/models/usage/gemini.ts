// The usage of the Gemini API, as `GenerateContentResponseUsageMetadata` in @google/genai defines it.
import type { Usage } from "../../../../record/events.js";
import { countOf, type Fields, fieldsOf, isCount, listOf, sumOf, textBytes } from "./fields.js";
import { tierOf, type UsageReader } from "./reader.js";

export class GeminiUsage implements UsageReader {
  tokens: Usage | undefined;
  readonly extras: { searches: number; tier: string | undefined };
  #hasEnded = false;

  constructor(request: Fields) {
    this.extras = { searches: 0, tier: tierOf(request.serviceTier) };
  }

  /** Every chunk may report usage, but only the last one's is complete. */
  get isFinal(): boolean {
    return this.#hasEnded && this.tokens !== undefined;
  }

  note(event: Fields): number {
    const candidates = listOf(event.candidates);
    const usage = fieldsOf(event.usageMetadata);
    this.tokens = tokensOf(usage) ?? this.tokens;
    if (usage.serviceTier) this.extras.tier = tierOf(usage.serviceTier);
    this.#hasEnded ||=
      candidates.some(({ finishReason }) => finishReason) ||
      Boolean(fieldsOf(event.promptFeedback).blockReason);
    this.extras.searches = Math.max(this.extras.searches, sumOf(candidates, countSearches));
    return sumOf(candidates, ({ content }) => sumOf(listOf(fieldsOf(content).parts), partBytes));
  }
}

/** The prompt's count includes the cached tokens. Tool results and thoughts are counted apart. */
function tokensOf(usage: Fields): Usage | undefined {
  if (!isCount(usage.promptTokenCount)) return undefined;
  return {
    input: usage.promptTokenCount + countOf(usage.toolUsePromptTokenCount),
    output: countOf(usage.candidatesTokenCount) + countOf(usage.thoughtsTokenCount),
    cacheRead: countOf(usage.cachedContentTokenCount),
    cacheWrite: 0,
    audioInput: countModality(usage.promptTokensDetails, "AUDIO"),
    audioCacheRead: countModality(usage.cacheTokensDetails, "AUDIO"),
    audioOutput: countModality(usage.candidatesTokensDetails, "AUDIO"),
    imageOutput: countModality(usage.candidatesTokensDetails, "IMAGE"),
  };
}

function countModality(details: unknown, modality: string): number {
  return sumOf(listOf(details), (each) => (each.modality === modality ? countOf(each.tokenCount) : 0));
}

function countSearches({ groundingMetadata }: Fields): number {
  const { webSearchQueries, imageSearchQueries } = fieldsOf(groundingMetadata);
  return listOf(webSearchQueries).length + listOf(imageSearchQueries).length;
}

function partBytes({ text, functionCall }: Fields): number {
  return textBytes(text, ...Object.values(fieldsOf(fieldsOf(functionCall).args)));
}
