import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import type { WardedWorld } from "./warded.js";
import { CLI } from "./world.js";

export interface Manner {
  /** Whether `lorica mcp` runs in the agent's sandbox, or by itself. */
  confined?: boolean;
  generation?: "old" | "new";
  env?: Record<string, string>;
  /** More flags for `lorica run`. */
  flags?: string[];
}

/** The official client, connected to the gateway. */
export async function connectGateway(
  world: WardedWorld,
  { confined = false, generation = "old", env, flags = [] }: Manner = {},
) {
  const args = confined
    ? ["run", "--policy", world.policy, ...flags, "--", "env", "-i", "PATH=/run/lorica/bin", "lorica", "mcp"]
    : ["mcp", "--policy", world.policy];
  const environment = { ...world.env, ...env } as Record<string, string>;
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [CLI, ...args],
    cwd: world.workspace,
    env: environment,
    stderr: "pipe",
  });
  let stderr = "";
  transport.stderr?.on("data", (text) => {
    stderr += text;
  });
  const client = new Client(
    { name: "test", version: "1" },
    { versionNegotiation: { mode: generation === "new" ? { pin: "2026-07-28" } : "legacy" } },
  );
  onTestFinished(() => client.close());
  await client.connect(transport).catch((error) => Promise.reject(new Error(`${error.message}: ${stderr}`)));
  return {
    client,
    stderr: () => stderr,
    /** The names of the servers' tools, without the warden's own. */
    names: async () =>
      (await client.listTools(undefined, { cacheMode: "refresh" })).tools
        .map(({ name }) => name)
        .filter((name) => !name.startsWith("lorica__")),
    async call(name: string, args: Record<string, unknown> = {}) {
      const { content, isError } = await client.callTool({ name, arguments: args });
      return `${isError ? "error: " : ""}${content.map((part) => ("text" in part ? part.text : "")).join("")}`;
    },
  };
}
