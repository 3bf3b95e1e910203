import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually } from "../../support/confined.js";
import { connectGateway } from "../../support/mcp.js";
import { createWardedWorld, serve } from "../../support/warded.js";
import { ALL, local, serveRemote } from "./servers.js";

test("each local server has a sandbox of its own, and a record", async () => {
  const { host, url } = await serve();
  const world = createWardedWorld();
  await world.repository();
  const [own, secret] = [world.write(join(world.root, "data/own.txt"), "own"), world.write(".env", "hidden")];
  world.setPolicy({
    tools: ALL,
    files: { deny: [secret] },
    servers: {
      a: local({ read: [own], write: [world.workspace], hosts: [host], environment: ["A_LOGIN"] }),
      b: local(),
    },
  });
  const gateway = await connectGateway(world, { confined: true, env: { A_LOGIN: "for-a-alone" } });
  const abilities = async (server: string) => [
    await gateway.call(`${server}__read`, { path: own }),
    await gateway.call(`${server}__fetch`, { url }),
    await gateway.call(`${server}__variable`, { name: "A_LOGIN" }),
  ];
  expect(await abilities("a")).toEqual(["own", "ok", "[redacted]"]);
  expect(await abilities("b")).toEqual(["error: ENOENT", "error: fetch failed", "unset"]);
  for (const path of [secret, world.policy, join(world.home, "running")])
    expect(await gateway.call("a__read", { path })).toMatch(/^error: E(ACCES|NOENT)/);
  expect(await gateway.call("a__write", { path: join(world.workspace, ".git/config"), text: "" })).toBe(
    "error: EROFS",
  );
  const hook = join(world.workspace, ".git/hooks/pre-commit");
  await gateway.call("a__write", { path: hook, text: "" });
  expect(existsSync(hook)).toBe(false);
  await gateway.call("a__write", { path: join(world.workspace, "note.txt"), text: "" });
  await gateway.client.close();
  await eventually(async () =>
    expect(await world.operate("log")).toMatch(/server a of run.*wrote +note.txt.*ended/s),
  );

  const inside = await world.sh(`cat ${own}; curl -s ${url}; echo $A_LOGIN`, {
    env: { A_LOGIN: "for-a-alone" },
  });
  expect(inside.stdout).toBe("\n");
});

test("a server that cannot start, or dies, is an error for the agent and no finding", async () => {
  const world = createWardedWorld({
    tools: ALL,
    servers: {
      a: local(),
      broken: { command: ["node", "-e", "console.error('no such flag'); process.exit(4)"] },
    },
  });
  const gateway = await connectGateway(world);
  expect(await gateway.names()).toHaveLength(6);
  await eventually(() =>
    expect(gateway.stderr()).toContain("server broken is unavailable: it exited with 4: no such flag"),
  );
  for (let i = 0; i < 25; i++) expect(await gateway.call("broken__any")).toContain("unavailable");
  expect(await gateway.call("a__crash")).toMatch(/^error: The server failed/);
  expect(await gateway.call("a__echo", { text: "back" })).toBe("back");
  expect(await gateway.call("a__echo", { text: 7 })).toContain("argument text must be string");
  expect(await gateway.call("a__nothing")).toContain("no such tool");
  expect((await world.status()).level).toBe(0);
});

test("the level holds for servers too", async () => {
  const [remote, { host, url }] = [await serveRemote("stateless"), await serve()];
  const world = createWardedWorld({
    tools: { ...ALL, read_only: ["*"] },
    servers: { a: local({ hosts: [host] }), r: { url: remote.url } },
  });
  const gateway = await connectGateway(world);
  const both = async () => [
    await gateway.call("a__fetch", { url }),
    await gateway.call("r__echo", { text: "ok" }),
  ];
  expect(await both()).toEqual(["ok", "ok"]);
  await world.operate("contain", "2");
  expect(await both()).toEqual(["error: fetch failed", expect.stringContaining("L2 restrict")]);
  await world.operate("contain", "4");
  expect(await both()).toEqual(Array(2).fill(expect.stringContaining("L4 freeze")));
  await world.operate("release");
  expect(await both()).toEqual(["ok", "ok"]);
});

test("the agent cannot change a server's code, or what that would load", async () => {
  const world = createWardedWorld();
  const [inOwnFolder, atTheTop] = [world.write("tools/server.js", ""), world.write("server.js", "")];
  world.setPolicy({ servers: { a: { command: ["node", inOwnFolder], write: [world.workspace] } } });
  const { stderr } = await world.sh("touch tools/helper.js; mkdir node_modules; mv tools other; touch fine");
  expect(stderr).toContain("an MCP server's code");
  expect(readdirSync(world.workspace).sort()).toEqual(["fine", "server.js", "tools"]);
  expect(existsSync(join(world.workspace, "tools/helper.js"))).toBe(false);

  const planted = {
    env: { PATH: `${join(world.write("bin/a-server", "", 0o755), "..")}:${world.env.PATH}` },
  };
  world.setPolicy({ servers: { a: { command: ["a-server"] } } });
  expect((await world.sh("true", planted)).stderr).toContain("where an agent could have put it");

  world.setPolicy({
    servers: { a: { command: ["node", `--require=${world.write("first/a.cjs", "")}`, inOwnFolder] } },
  });
  expect(
    (await world.sh(`for file in first/a.cjs ${inOwnFolder}; do touch $file || echo refused; done`)).stdout,
  ).toBe("refused\nrefused\n");

  world.setPolicy({ servers: { a: { command: ["node", atTheTop], write: [world.workspace] } } });
  expect(await world.sh("true")).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("a folder of its own"),
  });
});

test("`policy suggest` drafts what a run needed, and the run goes the same way under the draft", async () => {
  const [used, unused] = [await serve(), await serve()];
  const world = createWardedWorld();
  const [out, spare] = ["out", "spare"].map((name) =>
    join(world.write(join(world.root, name, "keep"), ""), ".."),
  );
  world.setPolicy({
    network: { allow: [used.host, unused.host] },
    files: { write: [out, spare] },
    tools: { ...ALL, rules: 'forbid (principal, action == Action::"a__crash", resource);' },
    servers: { a: local({ hosts: [used.host, unused.host] }), b: local() },
  });
  const calls = [{ name: "a__fetch", arguments: { url: used.url } }].map((params) =>
    JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  );
  const job = `curl -s ${used.url}; touch ${out}/made; getent hosts tracker.example.test
    (echo '${calls}'; until [ -s /tmp/answer ]; do sleep 0.1; done) | lorica mcp > /tmp/answer; cat /tmp/answer`;
  const first = await world.sh(job);
  expect(first.stdout).toMatch(/^ok.*"text":"ok"/);

  const draft = await world.operate("policy", "suggest");
  world.write(world.policy, draft);
  expect(JSON.parse(await world.operate("policy", "show", "--json", "--policy", world.policy))).toMatchObject(
    {
      network: { allow: [{ port: Number(used.host.split(":")[1]) }] },
      files: { write: [out], read: expect.arrayContaining([spare]) },
      tools: { allow: ["a__fetch"], rules: [expect.stringContaining("a__crash")] },
      budgets: { calls: 2 },
    },
  );
  expect(draft).toContain("#   network.allow: tracker.example.test");
  expect(draft).not.toMatch(new RegExp(`${unused.host}|  b:`));
  expect((await world.sh(job)).stdout).toBe(first.stdout);
});

test("outside a run, a server whose key or program is missing is the only one that is unavailable", async () => {
  const world = createWardedWorld({
    servers: {
      a: local(),
      tracker: { url: "http://127.0.0.1:9/mcp", key: "TRACKER_TOKEN" },
      gone: { command: ["no-such-server"] },
    },
    tools: { allow: ["*__*"] },
  });
  const gateway = await connectGateway(world);
  expect(await gateway.names()).toHaveLength(6);
  expect(await gateway.call("tracker__search")).toContain("server tracker is unavailable");
  await eventually(() => {
    expect(gateway.stderr()).toMatch(/tracker is unavailable: .*TRACKER_TOKEN, which is not set; set it/);
    expect(gateway.stderr()).toMatch(/gone is unavailable: .*no-such-server was not found/);
  });
  expect(await world.sh("true")).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("TRACKER_TOKEN"),
  });
});
