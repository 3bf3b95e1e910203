// Keeps numbers exact on their way through the MCP library, which parses JSON itself and would round them to
// doubles. Each message is converted on its way in and out, so that the library sees such a number as a
// tagged string, and the gateway sees it as a `JsonNumber`.
import { isContainer, mapNumbers, NumberTag } from "../../../base/exact-json.js";

/**
 * Numbers in these fields stay tagged. The other fields are the protocol's own, and the library needs real
 * numbers there.
 */
const OPAQUE_FIELDS = new Set([
  "arguments",
  "structuredContent",
  "inputSchema",
  "outputSchema",
  "_meta",
  "progressToken",
  "requestId",
]);
const PROTOCOL_DEPTH_MAX = 8;

const tag = new NumberTag();

/**
 * Converts a received message or batch for the library. Invalid JSON is returned unchanged, for the library
 * to refuse.
 */
export function incomingText(json: string): string {
  const hidden = tag.hide(json);
  if (hidden === json) return json;
  try {
    JSON.parse(json); // Quoting a number could make `{1.0: 1}` valid.
  } catch {
    return json;
  }
  const parsed = JSON.parse(hidden);
  for (const message of [parsed].flat()) {
    // A request's id stays tagged, because it must be sent back exactly. A response's id is one that we
    // chose.
    const id = message?.method === undefined ? undefined : message.id;
    restoreProtocolNumbers(message, 0);
    if (id !== undefined) message.id = id;
  }
  try {
    return JSON.stringify(parsed);
  } catch {
    return hidden; // It is nested too deeply to serialize, and a later check refuses it for that.
  }
}

/** Converts text that the library wrote for sending, by turning tagged strings back into numbers. */
export function outgoingText(text: string): string {
  return tag.reveal(text);
}

/** Replaces the tagged strings in a value with `JsonNumber`s. */
export function fromLibrary<Value>(value: Value): Value {
  return tag.revive(value);
}

/** Replaces the `JsonNumber`s in a value with tagged strings. */
export function toLibrary<Value>(value: Value): Value {
  return mapNumbers(value, (number) => tag.stringFor(number));
}

function restoreProtocolNumbers(holder: unknown, depth: number): void {
  if (!isContainer(holder) || depth > PROTOCOL_DEPTH_MAX) return;
  for (const [key, member] of Object.entries(holder)) {
    if (OPAQUE_FIELDS.has(key)) continue;
    const number = tag.numberIn(member);
    if (number) Reflect.set(holder, key, number.toJSON());
    else restoreProtocolNumbers(member, depth + 1);
  }
}
