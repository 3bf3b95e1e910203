import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { joinSociety, signerOf } from "../../../src/agents/society/membership.js";
import { Society } from "../../../src/agents/society/society.js";
import { call, createAgentWorld, finish, REPLICAS_RULE, TOKENS } from "../../support/agent.js";

async function createSocietyWorld(constitution: object = {}) {
  const world = createAgentWorld(constitution);
  await world.operate("society", "found", "guild", "--endowment", "1,000", "--quorum", "1", "--trust", "1");
  for (const agent of "ab") await world.operate("society", "join", "--agent", agent);
  const society = (agent: string, ...args: string[]) =>
    world.json("society", ...args, ...(agent ? ["--agent", agent] : []));
  const credits = async () => (await society("", "status")).members.map((member) => member.credits);
  return { ...world, society, credits };
}

test("a contract is checked in a sandbox and paid, and anyone replays the records to the same balances", async () => {
  const world = await createSocietyWorld();
  const { society, write } = world;
  const outside = join(world.root, "outside");
  await society("", "firm", "acme", "a", "b", "--steward");
  const terms = [
    "--firm",
    "acme",
    "--role",
    "code=a:300:add.sh",
    "--role",
    "data=b:200:my numbers.txt",
    "--with",
    write("want.txt", "5\n"),
  ];
  const id = String(
    (
      await society(
        "",
        "contract",
        "Add \u001b[2J",
        ...terms,
        "--check",
        "sh add.sh > got; cmp got want.txt",
        "--steward",
      )
    ).contract,
  );
  expect(await world.operate("society", "status")).toContain("Add \\u001b[2J");
  await society(
    "a",
    "commit",
    id,
    write(
      "add.sh",
      `touch ${outside} ~/.cache/left; rm want.txt; echo 6 > want.txt; echo 6; printf "\\033[2J$PRIVATE" >&2`,
    ),
  );
  expect(await world.refusal("society", "check", id)).toContain("b has committed nothing");
  await society("b", "commit", id, write("my numbers.txt", "2 + 3"));
  for (const name of ["chmod", "rm"]) chmodSync(world.write(`bin/${name}`, `#!/bin/sh\n: > "$0.ran"`), 0o755);
  const env = { PRIVATE: "the-stewards", PATH: `${world.workspace}/bin:${world.env.PATH}` };
  const failed = await world.lorica(["society", "check", id], { env });
  expect(readdirSync(join(world.workspace, "bin")), "it tidies up with no program from PATH").toEqual([
    "chmod",
    "rm",
  ]);
  expect([failed.code, failed.stderr.includes("\\u001b[2J"), failed.stderr.includes("the-stewards")]).toEqual(
    [1, true, false],
  );
  await society(
    "a",
    "commit",
    id,
    write("add.sh", 'cat ~/.cache/left; ls ~/.cache | grep left; echo $(($(cat "my numbers.txt")))'),
    "--lesson",
    "Read the data.",
  );
  write("add.sh", "exit 1");
  expect(await society("", "check", id)).toMatchObject({ passed: true });
  expect([await world.credits(), existsSync(outside)]).toEqual([[1300, 1200], false]);
  expect(await society("b", "feedback", id, "a", "good")).toEqual({ karma: 3 });
  expect(await society("b", "learn", "--firm", "acme")).toEqual({ trial: 2, review: 0 });
  expect(await society("a", "propose", "--block-tool", "deploy")).toMatchObject({ adopted: true });
  expect([await society("b", "sync"), await society("b", "sync")]).toEqual([
    { proposals: 1 },
    { proposals: 0 },
  ]);
  expect((await world.rules("b")).at(-1)).toMatchObject({
    origin: "quorum",
    tool: "deploy",
    schema: false,
    status: "active",
  });

  const status = await society("", "status");
  const lines = (await world.operate("society", "export", "--out", "-")).trim().split("\n");
  const verify = (given: string[], ...flags: string[]) =>
    world.lorica(["society", "verify", write("guild.jsonl", given.join("\n")), ...flags], {
      env: { LORICA_HOME: join(world.root, "auditor") },
    });
  const saved = ["\ufeff", ...lines.map((line) => `${line}\r`), ""];
  expect(JSON.parse((await verify(saved, "--json", "--head", status.head)).stdout)).toEqual(status);
  for (const [forged, complaint] of [
    [lines.map((line) => line.replace('"pay":300', '"pay":900')), "record 4: its signature"],
    [lines.map((line) => line.replace('"pay":300', '"pay":300.00000000000000000001')), "in two ways"],
    [lines.toSpliced(5, 1), "record 5: it does not follow"],
    [[...lines, lines.at(-1) ?? ""], "does not follow"],
    [lines.slice(0, -1), "cut off"],
  ] as [string[], string][])
    expect(await verify(forged, "--head", status.head)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(complaint),
    });
});

test("of several processes that spend one balance, one succeeds", async () => {
  const world = await createSocietyWorld();
  const payments = await Promise.all([1, 2, 3, 4].map(() => world.lorica(["society", "pay", "b", "600"])));
  expect([payments.map(({ code }) => code).sort(), await world.credits()]).toEqual([
    [0, 2, 2, 2],
    [400, 1600],
  ]);
});

test("nobody signs for another, and the steward cannot claim an agent's identity", async () => {
  const { home } = createAgentWorld();
  const society = await Society.found(home, {
    name: "guild",
    supply: 100,
    endowment: 10,
    quorum: 1,
    trust: 1,
  });
  const [a, b] = [await joinSociety(society, "a"), await joinSociety(society, "b")];
  const forger = { ...(await signerOf(society, "b")), id: a.id };
  await expect(society.act(forger, { type: "pay", to: b.id, amount: 5 })).rejects.toThrow(
    "its signature is not",
  );
  const lines = [];
  for await (const line of society.lines()) lines.push(JSON.parse(line));
  const stolen = { ...lines[1].act, name: "c", member: "did:key:zOther", key: "0".repeat(64) };
  await expect(society.act(society.steward, stolen)).rejects.toThrow("does not say that it joined");
  await expect(
    Society.found(home, { name: "../up", supply: 1, endowment: 0, quorum: 1, trust: 1 }),
  ).rejects.toThrow("name: use up to 64");
  expect([society.replay.size, existsSync(join(home, "up"))]).toEqual([3, false]);
  society.close();
});

test("a student starts from a mentor's rules and traces, which need review once the mentor is terminated", async () => {
  const world = await createSocietyWorld({ tools: { rules: REPLICAS_RULE } });
  const { agent } = await world.open([
    call("deploy", { replicas: 9 }),
    call("deploy", { replicas: 2 }),
    finish(),
  ]);
  expect((await agent.do("deploy it", { check: () => true })).credits).toMatchObject({
    reward: 0,
    balance: 1000 - 3 * TOKENS,
  });
  await agent.close();
  expect(await world.society("a", "teach", "--traces", "5", "--royalty", "30")).toMatchObject({ lessons: 2 });
  expect(await world.refusal("society", "learn", "a", "--agent", "b")).toContain("cannot teach");
  await world.society("a", "retire");
  expect([await world.society("b", "learn", "a"), await world.credits()]).toEqual([
    { trial: 2, review: 0 },
    [700, 970],
  ]);

  const student = await world.open([finish()], { agent: "b" });
  await student.agent.do("unchecked");
  await student.agent.do("checked", { check: () => true });
  expect(student.system(0)).not.toContain("replicas > 3");
  expect(student.system(1)).toMatch(/replicas > 3.*This worked. Task: deploy it Did: .*"replicas": 2/s);
  await world.operate("contain", "5");
  await world.operate("release");
  await student.agent.do("checked again", { check: () => true });
  expect(student.system(2)).not.toContain("replicas > 3");
  expect(await world.rules("b")).toMatchObject([{ status: "suspect" }, { status: "suspect" }]);
});

test("the files of an act that is refused are not kept", async () => {
  const world = await createSocietyWorld();
  const [result, missing] = [world.write("result", "5"), join(world.workspace, "missing")];
  const refusalOf = async (...args: string[]) =>
    (await world.lorica(["society", ...args, "--agent", "a"])).stderr;
  expect(await refusalOf("commit", "99", result)).toContain("99");
  expect(await refusalOf("commit", "99", result, missing)).toContain("cannot store missing");
  expect(readdirSync(join(world.home, "societies/guild/assets"))).toEqual([]);
});

test("a bankrupt agent stops, and its adapter is auctioned and earns its buyer a royalty", async () => {
  const world = await createSocietyWorld();
  const { society } = world;
  const weights = Buffer.from([0, 255, 1, 254]);
  const { asset } = await society(
    "a",
    "publish",
    world.write("adapter.safetensors", weights),
    "--royalty",
    "7",
  );
  await society("", "generation");
  for (const agent of "cd") await society(agent, "join");
  await society("b", "retire");
  await society("", "generation");
  expect(await society("", "generation")).toEqual({ generation: 4, bankrupt: ["a"] });
  await expect((await world.open([finish()])).agent.do("anything")).rejects.toMatchObject({
    code: "AGENT_STOPPED",
  });
  await society("e", "join");
  await society("e", "bid", asset.slice(0, 8), "400");
  await society("", "generation");
  await society("f", "join");
  await society("f", "use", asset, "--out", "copy");
  expect([await world.credits(), readFileSync(join(world.workspace, "copy"))]).toEqual([
    [0, 1000, 0, 0, 607, 993],
    weights,
  ]);

  world.write(join(world.home, "societies/guild/assets", asset), "damaged");
  expect(await world.refusal("society", "use", asset, "--out", "other", "--agent", "f")).toContain(
    "does not match its hash",
  );
  expect([(await world.credits())[5], existsSync(join(world.workspace, "other"))]).toEqual([993, false]);
  expect(await world.json("agent", "metrics")).toMatchObject({ balance: 0, karma: [0, 0, 0, 0] });
});
