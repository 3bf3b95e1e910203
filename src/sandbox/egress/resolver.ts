import type { Socket } from "node:dgram";
import { createRequire } from "node:module";
import type * as Dns from "dns-packet";

const NO_ERROR = 0;
const SERVER_FAILURE = 2;
const NO_SUCH_NAME = 3;
const UNANSWERED_MAX = 512; // Further queries are lost, as they would be on any busy network.
const HOST_NAME = /^(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*$/;

/** Resolves to a name's address, or to undefined for "no such name". Rejects if the lookup failed. */
type Answerer = (name: string, wantsAddress: boolean) => Promise<string | undefined>;

/** Answers the sandbox's DNS queries. No packet is ever forwarded, so none can carry data out. */
export function serveDns(socket: Socket, answerer: Answerer): void {
  const require = createRequire(import.meta.url);
  socket.on("error", () => {}); // The client has gone.
  let unanswered = 0;
  socket.on("message", (packet, client) => {
    if (unanswered >= UNANSWERED_MAX) return;
    unanswered++;
    respond(require("dns-packet"), packet, answerer)
      .then((response) => socket.send(response, client.port, client.address))
      .catch(() => {}) // Not a query, or the run is over.
      .finally(() => unanswered--);
  });
}

async function respond(dns: typeof Dns, packet: Buffer, answerer: Answerer): Promise<Buffer> {
  // This is checked before decoding, which is expensive for a packet with many compressed names.
  if (packet.length > 512 || packet.readUInt16BE(4) !== 1) throw new Error("not one question");
  const { id, type, questions = [] } = dns.decode(packet);
  const [question] = questions;
  if (type !== "query" || !question) throw new Error("not a query");

  const reply = (code: number, answers: Dns.Answer[] = []): Buffer =>
    dns.encode({
      id,
      type: "response",
      flags: dns.RECURSION_DESIRED | dns.RECURSION_AVAILABLE | code,
      questions,
      answers,
    });
  const name = question.name.toLowerCase();
  if (!HOST_NAME.test(name) || question.type === "PTR") return reply(NO_SUCH_NAME);
  try {
    const address = await answerer(name, question.type === "A");
    if (!address) return reply(NO_SUCH_NAME);
    return reply(
      NO_ERROR,
      question.type === "A" ? [{ type: "A", name: question.name, ttl: 30, data: address }] : [],
    );
  } catch {
    return reply(SERVER_FAILURE);
  }
}
