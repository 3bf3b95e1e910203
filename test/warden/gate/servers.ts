import { join } from "node:path";
import { Readable } from "node:stream";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { createServer } from "../../support/mcp-server.mjs";
import { serve } from "../../support/warded.js";
import { PROJECT } from "../../support/world.js";

const SERVER = join(PROJECT, "test/support/mcp-server.mjs");
export const ALL = { allow: ["*"] };
export const local = (more: object = {}, ...args: string[]) => ({
  command: ["node", SERVER, ...(args.length > 0 ? args : ["both"])],
  ...more,
});

export async function serveRemote(legacy: "stateless" | "reject") {
  const handler = createMcpHandler(() => createServer(), { legacy });
  const logins = new Set<string | undefined>();
  const { url, host } = await serve(async (request, response) => {
    logins.add(request.headers.authorization);
    const body = request.method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
    const answer = await handler.fetch(
      new Request(`${url}/mcp`, { method: request.method, headers: request.headers, body }),
    );
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    Readable.from(answer.body ?? []).pipe(response);
  });
  return { url: `${url}/mcp`, host, logins };
}
