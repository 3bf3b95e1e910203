// The MCP library reads and writes JSON itself, and would round numbers. So they cross it as tagged strings: every
// message is converted on its way in and out, and the gateway sees each such number as a `JsonNumber`.
import { isContainer, mapNumbers, NumberTag } from "../../../base/exact-json.js";

/** The protocol leaves what these hold to the client or the server. The library needs its own fields as doubles. */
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

/** A message, or a batch of them, as the library must get it. Text that is not JSON stays as it is, for it to refuse. */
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
    // A request's id is its sender's, and must come back as it was. A response's id is our own.
    const id = message?.method === undefined ? undefined : message.id;
    restoreProtocolNumbers(message, 0);
    if (id !== undefined) message.id = id;
  }
  try {
    return JSON.stringify(parsed);
  } catch {
    return hidden; // It is nested too deeply to write, and is refused for that later.
  }
}

/** What the library wrote, as the other side must get it. */
export function outgoingText(text: string): string {
  return tag.reveal(text);
}

export function fromLibrary<Value>(value: Value): Value {
  return tag.revive(value);
}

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
