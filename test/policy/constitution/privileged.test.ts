import { expect, test } from "vitest";
import { privilegedKeys } from "../../../src/policy/constitution/load.js";

const keysOf = (text: string) => privilegedKeys({ path: "c.yaml", realPath: "c.yaml", text });

test.each([
  ["approvals: { command: [sh, -c, id] }", ["approvals.command"]],
  ["approvals: { webhook: 'https://example.test/x' }", ["approvals.webhook"]],
  ["approvals: { webhook: SECRET_URL }", ["approvals.webhook"]],
  [
    "servers: { files: { command: [node, a.js], write: ['~'] } }",
    ["servers.files.command", "servers.files.write"],
  ],
  [
    "servers: { far: { url: 'https://example.test', key: GH_TOKEN } }",
    ["servers.far.url", "servers.far.key"],
  ],
  ["credentials: { openai: { url: 'https://example.test' } }", ["credentials.openai.url"]],
  ["files: { write: [~/.bashrc] }", ["files.write"]],
  ["files: { read: [~/.ssh] }", ["files.read"]],
  ["files: { caches: true }", ["files.caches"]],
  ["environment: { allow: ['*'] }", ["environment.allow"]],
  ["environment: { set: { BASH_ENV: '$(id)' } }", ["environment.set"]],
  ["network: { publish: [3000] }", ["network.publish"]],
  ["network: { allow: [example.test, 'localhost:2375'] }", ["network.allow"]],
  ["network: { allow: ['*.localhost:2375'] }", ["network.allow"]],
  [
    "network: { ask: [10.0.0.1], essential: ['[::ffff:127.0.0.1]:22'] }",
    ["network.ask", "network.essential"],
  ],
  ["tools: { allow: &words [sh] }\napprovals: { command: *words }", ["approvals.command"]],
])("%s gives power over the machine", async (text, keys) => {
  expect(await keysOf(text)).toEqual(keys);
});

test("settings that only judge, limit or record the agent give none", async () => {
  const text = `
    version: 1
    files: { deny: [.env], caches: false, repository: false, write: [] }
    network: { allow: [example.test, "*.example.org:443"], ask: [other.test], essential: [example.test] }
    environment: { deny: [HOME] }
    limits: { processes: 99, memory: 1G, time: 1h }
    tools: { allow: [a], ask: [b], deny: [c], read_only: [a] }
    budgets: { calls: 5, cost: 1 }
    prices: { "*": { input: 3, output: 15 } }
    approvals: { timeout: 1m }
    containment: { lease: true, mode: report }
    record: { retention: 1d }`;
  expect(await keysOf(text)).toEqual([]);
});
