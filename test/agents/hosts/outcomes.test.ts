// An outcome says no more than the host or the server reported.
import { expect, test } from "vitest";
import { connectGateway } from "../../support/mcp.js";
import { ALL, local } from "../../warden/gate/servers.js";
import { callOf, createHookWorld, eventOf } from "./support.js";

async function endings(world: ReturnType<typeof createHookWorld>) {
  return (await world.entries()).flatMap(({ kind, record }) =>
    kind === "outcome" ? record.outcome.status : [],
  );
}

test.each([
  ["codex", "Bash", "PostToolUse", { tool_response: "output\n" }, "unknown"],
  ["codex", "apply_patch", "PostToolUse", { tool_response: "Exit code: 0" }, "success"],
  ["codex", "mcp__a__b", "PostToolUse", { tool_response: { content: [], isError: true } }, "failure"],
  ["claude-code", "Bash", "PostToolUse", { tool_response: { interrupted: false } }, "success"],
  ["claude-code", "Bash", "PostToolUse", { tool_response: { interrupted: true } }, "unknown"],
  ["claude-code", "Bash", "PostToolUse", { tool_response: { backgroundTaskId: "b1" } }, "unknown"],
  ["claude-code", "Bash", "PostToolUseFailure", { error: "Exit code 3" }, "failure"],
  ["claude-code", "Bash", "PostToolUseFailure", { error: "stopped", is_interrupt: true }, "unknown"],
])("%s: %s, then %s with %j, is %s", async (host, tool, event, fields, status) => {
  const world = createHookWorld();
  await world.hook(callOf(tool), host);
  await world.hook(callOf(tool, {}, fields, event), host);
  expect(await endings(world)).toEqual([status]);
});

test("with no warden, a call that was never reported is sealed as unknown when its conversation ends", async () => {
  const world = createHookWorld();
  await world.hook(callOf("Read"));
  await world.hook(callOf("Bash", {}, { tool_use_id: "declined" }));
  await world.hook(callOf("Read", {}, {}, "PostToolUse"));
  await world.hook(eventOf("SessionEnd"));
  expect(await endings(world)).toEqual(["success", "unknown"]);
  expect(await world.operate("log")).toMatch(/unknown +\[\w+\] Bash: the host never reported/);
});

test("a server that exits in mid-call leaves the outcome unknown, and one that answers with an error has failed", async () => {
  const world = createHookWorld({ tools: ALL, servers: { a: local() } });
  const gateway = await connectGateway(world);
  await gateway.call("a__read", { path: "/missing" });
  expect(await gateway.call("a__crash")).toContain("may or may not have been carried out");
  expect(await endings(world)).toEqual(["failure", "unknown"]);
  await gateway.client.close();
  await world.wardensGone();
});

test("a secret that straddles the end of a long prompt is not half remembered", async () => {
  const world = createHookWorld();
  const prompt = `${"word ".repeat(19_996)}sk-proj-${"a1B2".repeat(12)} and more`;
  await world.hook(eventOf("UserPromptSubmit", { prompt }));
  const saved = await world.operate("memory", "export");
  expect(saved).toContain("word [redacted]");
  expect(saved).not.toContain("a1B2");
});
