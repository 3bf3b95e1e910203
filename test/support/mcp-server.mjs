// An MCP server whose tools show what it can reach. Its argument is "both" or "new": the protocol versions it supports.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const TOOLS = {
  echo: ({ text }) => text,
  read: ({ path }) => readFileSync(path, "utf8"),
  write: ({ path, text }) => String(writeFileSync(path, text)),
  variable: ({ name }) => process.env[name] ?? "unset",
  fetch: async ({ url }) => (await fetch(url)).text(),
  crash: () => process.exit(3),
};

/** `script` is a file whose text, if it exists, becomes the description of `echo`. */
export function createServer(script = "") {
  const server = new Server(
    { name: "test", version: "1" },
    { capabilities: { tools: { listChanged: true } } },
  );
  server.setRequestHandler("tools/list", () => ({
    tools: Object.keys(TOOLS).map((name) => ({
      name,
      description: name === "echo" && existsSync(script) ? readFileSync(script, "utf8") : name,
      inputSchema: { type: "object", properties: { text: { type: "string" } } },
    })),
  }));
  server.setRequestHandler("tools/call", async ({ params }) => {
    try {
      const text = await TOOLS[params.name](params.arguments);
      if (params.arguments.path === script) await server.sendToolListChanged();
      return { content: [{ type: "text", text }] };
    } catch (error) {
      return { isError: true, content: [{ type: "text", text: error.code ?? error.message }] };
    }
  });
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [generations, script] = process.argv.slice(2);
  serveStdio(() => createServer(script), { legacy: generations === "new" ? "reject" : "serve" });
}
