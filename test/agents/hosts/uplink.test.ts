import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Uplink } from "../../../src/warden/client/uplink.js";
import { eventually, listen, watch } from "../../support/confined.js";
import { settled, story } from "../../support/hosted.js";
import { serveModels } from "../../support/models.js";
import { createWardedWorld, said, type WardedWorld } from "../../support/warded.js";
import { PROJECT } from "../../support/world.js";

const LINE = `
  import { HostClient } from ${JSON.stringify(join(PROJECT, "dist/warden/client/host-client.js"))};
  const client = new HostClient("test-host", { policy: process.env.POLICY });
  const tell = (value) => console.log(JSON.stringify(value));
  const nudge = () => new Promise((heard) => process.stdin.once("data", heard));
  async function ask(proposed, usage) {
    const verdict = await proposed;
    if (verdict.allowed) await verdict.report({ ok: true, usage });
    tell(verdict.allowed ? "allowed" : verdict.message);
  }
  const act = (tool, signal) => ask(client.propose({ tool }, signal)).catch((error) => tell(error.message));
  const think = () => ask(client.proposeModelCall({ model: "gpt", prompt: "hi" }), { input: 100, output: 20 });
`;

/** A program in no sandbox. */
function host(world: WardedWorld, script: string, policy: string | null = world.policy) {
  const env = { POLICY: policy ?? undefined };
  const run = watch(world.start(process.execPath, ["--input-type=module", "-e", LINE + script], { env }));
  const { pid } = run.child;
  return {
    ...run,
    uplinkPid: () => Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"), 10),
    async end() {
      run.child.stdin?.end("go on\n");
      const result = await run.done;
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return said(result.stdout);
    },
  };
}

describe("a host outside the sandbox", () => {
  test("needs no constitution, exits by itself, and leaves a closed run that says it was unconfined", async () => {
    const world = createWardedWorld();
    expect(await host(world, `await act("look up"); await act("lorica__forget");`, null).end()).toEqual([
      "allowed",
      "allowed",
    ]);
    const entries = await settled(world);
    expect(story(entries)).toEqual(["look_up: success", "_lorica__forget: success"]);
    expect(entries.find(({ kind }) => kind === "intent")).toMatchObject({
      source: "claim",
      confined: false,
      host: "test-host",
    });
  });

  test("that is killed has its run closed, with an outcome for the call under way", async () => {
    const world = createWardedWorld();
    const run = host(world, `await client.propose({ tool: "build" }); tell("acting"); await nudge();`);
    await run.until("acting");
    run.child.kill("SIGKILL");
    expect(story(await settled(world))).toEqual(["build: unknown"]);
  });

  test("is told that its constitution is not trusted, and goes on once it is", async () => {
    const world = createWardedWorld();
    world.write("lorica.yaml", "tools: { allow: [build] }");
    const run = host(
      world,
      `await act("build"); await nudge(); await act("build"); await act("deploy");`,
      null,
    );
    await run.until(/lorica\.yaml.*lorica policy trust/);
    await world.operate("policy", "trust");
    expect((await run.end()).slice(1)).toEqual(["allowed", expect.stringMatching(/refused.*build/)]);
  });

  test("gets an error for a workspace that does not exist", async () => {
    const script = `await new HostClient("test-host", { workspace: "gone" }).propose({ tool: "a" }).catch((error) => tell(error.message));`;
    expect(await host(createWardedWorld(), script).end()).toEqual([
      expect.stringContaining("gone is not a folder"),
    ]);
  });

  test("gets no verdict from an uplink that died, and the next call opens another run", async () => {
    const world = createWardedWorld({ tools: { ask: ["deploy"] } });
    const run = host(
      world,
      `await act("deploy"); await act("build"); await client.close(); await act("test");`,
    );
    await world.waiting();
    process.kill(run.uplinkPid(), "SIGKILL");
    expect(await run.end()).toEqual(["the connection to the warden is closed", "allowed", "allowed"]);
    const entries = await settled(world, 2);
    expect(story(entries)).toEqual(["build: success", "test: success"]);
  });

  test("waits for an operator, who may approve or deny", async () => {
    const world = createWardedWorld({ tools: { ask: ["deploy"] } });
    const run = host(world, `await act("deploy"); await act("deploy");`);
    await world.operate("approve", (await world.waiting())[0].id);
    await run.until("allowed");
    await world.operate("deny", (await world.waiting())[0].id, "--reason", "use staging");
    expect(await run.end()).toEqual(["allowed", expect.stringContaining("the operator says: use staging")]);
  });

  test("may stop waiting, and a later approval is then sealed as not acted on", async () => {
    const world = createWardedWorld({ tools: { ask: ["deploy"] } });
    const run = host(
      world,
      `const stop = new AbortController(); process.once("SIGUSR2", () => stop.abort(new Error("gave up")));
      await act("deploy", stop.signal); await nudge();`,
    );
    const [{ id }] = await world.waiting();
    run.child.kill("SIGUSR2");
    await run.until("gave up");
    await world.operate("approve", id);
    await eventually(async () => expect(story(await world.entries())).toEqual(["deploy: failure"]));
    await run.end();
  });

  test("is held to its budget by the usage that it claims", async () => {
    const world = createWardedWorld({ budgets: { tokens: 200 } });
    const heard = await host(world, `await think(); await think(); await think(); await act("build");`).end();
    const spent = expect.stringContaining("has used its budget (tokens: 200)");
    expect(heard).toEqual(["allowed", "allowed", spent, spent]);
  });

  test("has its outcome sealed even if the result is not JSON", async () => {
    const world = createWardedWorld();
    await host(
      world,
      `const result = []; result.push(result);
      await (await client.propose({ tool: "count" })).report({ ok: true, result });`,
    ).end();
    expect(story(await settled(world))).toEqual(["count: success"]);
    expect(await world.operate("log", "--verbose")).toContain("a value that is not JSON");
  });
});

describe("a host under `lorica run`", () => {
  test("has a model call counted once, though the route sees it too", async () => {
    const models = await serveModels();
    const world = createWardedWorld({
      credentials: { openai: { kind: "openai", ...models.credentials.openai } },
    });
    const result = await world.agent(
      `${LINE} const verdict = await client.proposeModelCall({ model: "gpt", prompt: "hi" });
      const answer = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body: '{"model":"gpt"}' });
      await answer.text();
      await verdict.report({ ok: true, usage: { input: 100, output: 20 } });`,
      { env: models.env },
    );
    expect(result, result.stderr).toMatchObject({ code: 0 });
    const entries = await settled(world);
    expect(story(entries)).toEqual(["gpt: success", "gpt: success"]);
    expect(entries.find(({ kind }) => kind === "close").used).toMatchObject({ calls: 1, tokens: 120 });
  });

  test("answers heartbeats before its first call", async () => {
    const world = createWardedWorld({ containment: { heartbeat: "2s" } });
    const result = await world.agent(`${LINE} await sleep(4500); await act("build");`);
    expect(result).toMatchObject({ code: 0, stdout: '"allowed"\n' });
    expect(await world.findings()).toEqual([]);
  });
});

test("a call that is cut off gives the warden's reason, and half a line does no harm", async () => {
  const warden = createServer((socket) => {
    socket.write('{"type":"hello","limit":4096}\n');
    socket.once("data", () => socket.end('{"type":"error","message":"too many messages"}\n{"type":"rep\n'));
  });
  const socket = connect(await listen(warden), "127.0.0.1");
  const uplink = new Uplink(socket, socket);
  await uplink.greeted;
  await expect(uplink.propose({ tool: "build" })).rejects.toThrow("closed: too many messages");
});
