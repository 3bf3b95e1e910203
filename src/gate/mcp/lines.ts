import type { Readable, Writable } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";

const UNREAD_BYTES_MAX = 32 << 20;

/**
 * MCP's stdio framing over any two streams. Both ends speak the same lines, and only this transport takes
 * streams that it did not spawn. A peer that keeps asking and never reads is cut off.
 */
export function overStreams(
  input: Readable,
  output: Writable,
  messageBytesMax: number,
): StdioServerTransport {
  const transport = new StdioServerTransport(input, output, { maxBufferSize: messageBytesMax });
  const send = transport.send.bind(transport);
  transport.send = (message) => {
    if (output.writableLength > UNREAD_BYTES_MAX) input.destroy(new Error("it reads none of its answers"));
    return send(message);
  };
  output.setMaxListeners(0); // The transport adds two for each message that waits.
  return transport;
}
