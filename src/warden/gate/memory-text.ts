// Keeps the text of memories out of the side store, where `memory forget` could not reach it.
import { isContainer } from "../../base/exact-json.js";
import { removeRecalledBlocks, splitRecalledBlocks } from "../../memory/prompt-tags.js";

export const NOT_KEPT = "[memory text is not kept]";
/** The fields that hold a tool call's arguments in the model APIs. */
const ARGUMENT_FIELDS = ["input", "arguments", "args"];
/** A run of this many words that a memory also has is taken for a quotation. */
const QUOTED_WORDS_MIN = 5;
const WORD = /[\p{L}\p{N}](?:[^\s"\\]*[\p{L}\p{N}])?/gu;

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

/** Removes from a model's answer what it quotes of the memories in its request. A paraphrase is not found. */
export function withoutQuotedMemories(answer: string, request: unknown): string {
  const known = new Set(
    memoriesIn(request).flatMap((text) => phrasesOf(text.replaceAll("\\n", " ")).map(({ words }) => words)),
  );
  const text = removeRecalledBlocks(answer);
  if (known.size === 0) return text;
  let kept = "";
  let copied = 0;
  for (const { start, end } of phrasesOf(text).filter(({ words }) => known.has(words))) {
    if (start >= copied) kept += text.slice(copied, start) + NOT_KEPT;
    copied = end;
  }
  return kept + text.slice(copied);
}

function isMemoryArguments(holder: object, field: string): boolean {
  return ARGUMENT_FIELDS.includes(field) && "name" in holder && isMemoryTool(holder.name);
}

/** It does not recurse, because a request may be nested to any depth. */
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
  return memories;
}

/** Returns every run of `QUOTED_WORDS_MIN` words, with its place in the text. */
function phrasesOf(text: string): { words: string; start: number; end: number }[] {
  const all = [...text.matchAll(WORD)];
  return all.slice(QUOTED_WORDS_MIN - 1).map((last, first) => {
    const run = all.slice(first, first + QUOTED_WORDS_MIN);
    const words = run.map(([word]) => word.toLowerCase()).join(" ");
    return { words, start: run[0]?.index ?? 0, end: last.index + last[0].length };
  });
}
