// The `fetch` that the MCP library uses to reach a remote server.
import { createParser } from "eventsource-parser";
import { incomingText, outgoingText } from "./numbers.js";

export const MESSAGE_BYTES_MAX = 16 << 20;

/** Refuses redirects, which could leak the token, limits the response's size, and keeps its numbers exact. */
export async function guardedFetch(target: string | URL, init: RequestInit = {}): Promise<Response> {
  const response = await fetch(target, {
    ...init,
    // Headers are converted too, because a tool can ask for an argument to be repeated in one.
    headers: Array.from(new Headers(init.headers), ([name, value]) => [name, outgoingText(value)]),
    body: typeof init.body === "string" ? outgoingText(init.body) : init.body,
    redirect: "error",
  });
  if (!response.body) return response;
  const isEventStream = /^\s*text\/event-stream/i.test(response.headers.get("content-type") ?? "");
  return new Response(response.body.pipeThrough(createNumberConverter(isEventStream)), response);
}

/** Converts each event of a stream as it arrives, or else the whole body at its end. */
function createNumberConverter(isEventStream: boolean): TransformStream<Uint8Array, Uint8Array> {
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
      if (bytes > MESSAGE_BYTES_MAX) throw new Error(`its response is over ${MESSAGE_BYTES_MAX >> 20} MiB`);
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
