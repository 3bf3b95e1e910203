import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { type Step, scriptedServer } from "../../schema/scripted-server.js";
import { call, createAgentWorld, finish, TOKENS } from "../../support/agent.js";
import { eventually } from "../../support/confined.js";
import { serve } from "../../support/warded.js";
import { CLI } from "../../support/world.js";
import { local } from "../../warden/gate/servers.js";

async function createCommandWorld(script: (notes: string, url: string) => Step[]) {
  const world = createAgentWorld();
  const notes = join(world.workspace, "notes");
  mkdirSync(notes);
  const fetched: string[] = [];
  const site = await serve((request, response) => {
    fetched.push(request.url ?? "");
    if (request.url !== "/slow") response.end("fetched");
  });
  world.setPolicy({
    servers: { s: local({ write: [notes], hosts: [site.host] }) },
    tools: { allow: ["s__*"] },
  });
  const { url, requests } = await scriptedServer(...script(notes, site.url));
  const command = (...flags: string[]) => [
    "agent",
    "do",
    "the task",
    "--policy",
    world.policy,
    "--server",
    "vllm",
    "--url",
    url,
    ...flags,
  ];
  return { ...world, notes, fetched, requests, command };
}

test("`agent do` works with a server's tools, and its check runs in a sandbox", async () => {
  const world = await createCommandWorld((notes) => [
    finish(),
    call("s__write", { path: `${notes}/a`, text: "hi" }),
    finish("wrote \u001b[2J it"),
  ]);
  const outside = join(world.root, "outside");
  const result = await world.lorica(
    world.command("--check", `echo noise; touch ${outside}; grep -q hi notes/a`, "--reward", "1,000"),
  );
  expect(result).toMatchObject({
    code: 0,
    stdout: "wrote \\u001b[2J it\n",
    stderr: expect.stringContaining("330 spent, 1,000 earned"),
  });
  expect([readFileSync(`${world.notes}/a`, "utf8"), existsSync(outside)]).toEqual(["hi", false]);
  expect(world.requests[1]?.body.messages.at(-1).content).toMatch(/check fails.*It printed: .*noise/s);
  const entries = await world.entries();
  const { checked } = entries.find(({ kind }) => kind === "end");
  expect(entries.find(({ kind, record }) => kind === "close" && record.parent_id === checked)).toMatchObject({
    code: 0,
    source: "kernel",
    confined: true,
  });
  expect((await world.lorica(world.command("--check", "false", "--json"))).code).toBe(1);
});

test("after a crash it goes on, repeats no sealed action, and pays for what it had used", async () => {
  const world = await createCommandWorld((_, url) => {
    const [quick, slow] = ["/quick", "/slow"].map((path) => call("s__fetch", { url: url + path }));
    return [quick, slow, quick, slow, call("s__fetch", { url: `${url}/last` }), finish()];
  });
  const child = world.start(process.execPath, [CLI, ...world.command()]);
  await eventually(() => expect(world.fetched).toEqual(["/quick", "/slow"]));
  expect(await world.refusal(...world.command())).toContain(
    "another process is already working on this task",
  );
  child.kill("SIGKILL");
  await once(child, "exit");

  const { steps, credits } = await world.json(...world.command());
  expect(steps.map(({ outcome }) => outcome)).toEqual([
    "done",
    "unknown",
    "repeated",
    "repeated",
    "done",
    "finished",
  ]);
  expect(world.fetched).toEqual(["/quick", "/slow", "/last"]);
  expect(world.requests[2]?.body.messages[3].content).toBe("Result: fetched");
  expect(credits.balance).toBe(1_000_000 - 6 * TOKENS);
  expect((await world.json(...world.command())).steps).toHaveLength(1);
  await world.operate("verify");
});

test("a task that was stopped, and whose calls were erased since, is not guessed at", async () => {
  const world = await createCommandWorld((_, url) => [call("s__fetch", { url: `${url}/slow` }), finish()]);
  const child = world.start(process.execPath, [CLI, ...world.command()]);
  await eventually(() => expect(world.fetched).toEqual(["/slow"]));
  child.kill("SIGINT");
  expect((await once(child, "exit"))[0]).toBe(2);
  await world.operate("erase", "--all");
  expect(await world.refusal(...world.command())).toContain("the record of its calls has been erased");
  expect(await world.json(...world.command("--fresh"))).toMatchObject({ status: "unverified" });
});
