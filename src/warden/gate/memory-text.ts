// Keeps the text of memories out of the side store, where `memory forget` could not reach it.
import { isContainer } from "../../base/exact-json.js";
import { removeRecalledBlocks, splitRecalledBlocks } from "../../memory/prompt-tags.js";

export const NOT_KEPT = "[memory text is not kept]";
/** The fields that hold a tool call's arguments in the model APIs. */
const ARGUMENT_FIELDS = ["input", "arguments", "args"];
/** A run of this many words that a memory also has is taken for a quotation. */
const QUOTED_WORDS_MIN = 5;
/** In a script that has no spaces, each character counts as a word. */
const WORD =
  /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]|[^\s"\\\p{P}\p{S}\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]+(?:[-_./'’][\p{sc=Latn}\p{N}]+)*/gu;
/** Only the newest memories are compared with an answer. A recall adds about 4,000 characters. */
const SEEN_CHARACTERS_MAX = 1 << 19;

/** Also matches the gateway's tools under the prefix that an agent gives them. */
export function isMemoryTool(name: unknown): boolean {
  return typeof name === "string" && name.includes("lorica__memory_");
}

/** Returns a copy of a request or a result without recalled memories, and without the memory tools' arguments. */
export function withoutMemoryText(value: unknown): unknown {
  if (typeof value === "string") return removeRecalledBlocks(value);
  if (!isContainer(value)) return value;
  if (Array.isArray(value)) return value.map(withoutMemoryText);
  return Object.fromEntries(
    Object.entries(value).map(([name, member]) => [
      name,
      isMemoryArguments(value, name) ? NOT_KEPT : withoutMemoryText(member),
    ]),
  );
}

/** The memories that a run has sent to its models. If the vendor stores a conversation, each is sent only once. */
export class SeenMemories {
  /** Oldest first. */
  readonly #texts = new Set<string>();
  #characters = 0;

  addFrom(request: unknown): void {
    for (const memory of memoriesIn(request).reverse()) {
      const text = memory.slice(0, SEEN_CHARACTERS_MAX);
      if (!this.#texts.delete(text)) this.#characters += text.length;
      this.#texts.add(text);
    }
    for (const oldest of this.#texts)
      if (this.#characters > SEEN_CHARACTERS_MAX && this.#texts.delete(oldest))
        this.#characters -= oldest.length;
  }

  /** Removes from a model's answer what it quotes of these memories. A paraphrase is not found. */
  withoutQuotations(answer: string): string {
    if (this.#texts.size === 0) return answer;
    const phrases = [...phrasesOf(answer)];
    const own = new Set(phrases.map(({ words }) => words));
    for (const text of this.#texts)
      for (const { words } of phrasesOf(text.replaceAll("\\n", " "))) own.delete(words);
    let kept = "";
    let copied = 0;
    for (const { start, end } of phrases.filter(({ words }) => !own.has(words))) {
      if (start >= copied) kept += answer.slice(copied, start) + NOT_KEPT;
      copied = end;
    }
    return kept + answer.slice(copied);
  }
}

function isMemoryArguments(holder: object, field: string): boolean {
  return ARGUMENT_FIELDS.includes(field) && "name" in holder && isMemoryTool(holder.name);
}

/** Returns them last first. */
function memoriesIn(request: unknown): string[] {
  const memories: string[] = [];
  const pending = [{ value: request, isMemory: false }];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { value, isMemory } = next;
    if (typeof value === "string") memories.push(isMemory ? value : splitRecalledBlocks(value).recalled);
    else if (isContainer(value))
      for (const [name, member] of Object.entries(value))
        pending.push({ value: member, isMemory: isMemory || isMemoryArguments(value, name) });
  }
  return memories.filter(Boolean);
}

/** Yields every run of `QUOTED_WORDS_MIN` words, with its place in the text. */
function* phrasesOf(text: string): Generator<{ words: string; start: number; end: number }> {
  const run: RegExpExecArray[] = [];
  for (const match of text.matchAll(WORD)) {
    if (run.push(match) < QUOTED_WORDS_MIN) continue;
    const words = run.map(([word]) => word.toLowerCase()).join(" ");
    yield { words, start: run.shift()?.index ?? 0, end: match.index + match[0].length };
  }
}
