// Estimates the tokens of a prompt before it is sent, without the vendor's tokenizer.
import { isContainer } from "../../../../base/exact-json.js";
import type { Fields } from "./fields.js";

export const BYTES_PER_TOKEN = 4;
/** An image costs about this much whatever its size in bytes, because vendors scale it down. */
const TOKENS_PER_ATTACHMENT = 1000;
/** Fields that hold signatures or encrypted reasoning. Their size says little about what they cost. */
const OPAQUE_FIELDS = new Set([
  "signature",
  "thoughtSignature",
  "thought_signature",
  "encrypted_content",
  "encrypted_index",
]);
const URL_FIELDS = new Set(["url", "image_url", "file_data"]);

/** Counts a token for every four bytes of the request, except for attached files and opaque data. */
export function estimatePromptTokens(request: Fields, requestBytes: number): number {
  let textBytes = requestBytes;
  let attachments = 0;
  // This uses a list and not recursion, because a request may be nested deeper than the call stack allows.
  const unvisited = [request];
  for (let holder = unvisited.pop(); holder; holder = unvisited.pop()) {
    for (const name in holder) {
      const value = holder[name];
      if (isContainer(value)) unvisited.push(value as Fields);
      if (typeof value !== "string") continue;
      const isAttached = isAttachment(holder, name, value);
      if (isAttached) attachments++;
      const isOpaque = OPAQUE_FIELDS.has(name) || (name === "data" && holder.type === "redacted_thinking");
      if (isAttached || isOpaque) textBytes -= value.length;
    }
  }
  return Math.ceil(Math.max(0, textBytes) / BYTES_PER_TOKEN) + attachments * TOKENS_PER_ATTACHMENT;
}

function isAttachment(holder: Fields, name: string, value: string): boolean {
  if (URL_FIELDS.has(name)) return /^data:[^,]{0,200};base64,/.test(value);
  if (name !== "data") return false;
  const type = holder.mimeType ?? holder.mime_type ?? holder.mediaType ?? holder.format;
  return holder.type === "base64" || (typeof type === "string" && !type.startsWith("text/"));
}
