// The requests that the MCP library makes to a remote server.
import { createParser } from "eventsource-parser";
import { incomingText, outgoingText } from "./numbers.js";

export const MESSAGE_BYTES_MAX = 16 << 20;

/** Follows no redirect, which would take the token elsewhere, reads no endless answer, and rounds no number. */
export async function guardedFetch(target: string | URL, init: RequestInit = {}): Promise<Response> {
  const answer = await fetch(target, {
    ...init,
    // A tool can have an argument repeated in a header.
    headers: Array.from(new Headers(init.headers), ([name, value]) => [name, outgoingText(value)]),
    body: typeof init.body === "string" ? outgoingText(init.body) : init.body,
    redirect: "error",
  });
  if (!answer.body) return answer;
  const isEventStream = /^\s*text\/event-stream/i.test(answer.headers.get("content-type") ?? "");
  return new Response(answer.body.pipeThrough(converting(isEventStream)), answer);
}

/** Converts each event of a stream as it arrives, or else the whole body at its end. */
function converting(isEventStream: boolean): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  let bytes = 0;
  let pending = "";
  const events = createParser({
    onRetry(delayMs) {
      pending += `retry: ${delayMs}\n`;
    },
    onEvent({ id, event, data }) {
      if (id !== undefined) pending += `id: ${id}\n`;
      if (event !== undefined) pending += `event: ${event}\n`;
      pending += `data: ${incomingText(data).replaceAll("\n", "\ndata: ")}\n\n`;
    },
  });
  return new TransformStream({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > MESSAGE_BYTES_MAX) throw new Error(`its answer is over ${MESSAGE_BYTES_MAX >> 20} MiB`);
      const text = decoder.decode(chunk, { stream: true });
      if (!isEventStream) {
        pending += text;
        return;
      }
      events.feed(text);
      if (pending) controller.enqueue(Buffer.from(pending));
      pending = "";
    },
    flush(controller) {
      if (pending) controller.enqueue(Buffer.from(incomingText(pending + decoder.decode())));
    },
  });
}
