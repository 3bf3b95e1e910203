// Uses every warden endpoint five times a second until stdin closes, then prints the count.
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { connectWarden } from "../dist/warden/client/public.js";

const warden = await connectWarden();
const tools = new Client({ name: "soak", version: "1" });
await tools.connect(new StdioClientTransport({ command: "lorica", args: ["mcp"] }));

/** @param {string} name @param {Record<string, unknown>} args @returns {Promise<void>} */
async function call(name, args) {
  const result = await tools.callTool({ name, arguments: args });
  if (result.isError) throw new Error(JSON.stringify(result));
}

let round = 0;
for (process.stdin.resume(); !process.stdin.readableEnded; round++) {
  const path = `file-${round}.txt`;
  await warden.act({ tool: "edit", arguments: { path } }, () => writeFileSync(path, "text"));
  execFileSync("cat", [path]);
  rmSync(path);
  await new Promise((resolve) =>
    get(`http://${process.argv[2]}`, { agent: false }, (reply) => resolve(reply.toArray())),
  );
  await call("a__echo", { text: path });
  if (round % 5 === 0) await call("lorica__memory_search", { query: `what was in round ${round}?` });
  if (round % 25 === 0) await call("lorica__memory_add", { text: `Round ${round} wrote ${path}` });
  if (round % 500 === 0) await warden.propose({ tool: "forbidden", arguments: {} });
  await sleep(200);
}
await tools.close();
warden.close();
console.log(round);
