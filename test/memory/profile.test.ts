import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bytesUnder, createMemoryWorld } from "../support/memory.js";

const FIELDS = ["--score", "640", "--rank", "8", "--tier", "HARMONIC", "--achievement", "Early tester"];

test("a profile is created, updated, listed, exported, verified and forgotten, and is never in the clear", async () => {
  const world = createMemoryWorld();
  await world.must([
    "profile",
    "create",
    "user-7",
    ...FIELDS,
    "--contribution",
    '{"name":"A bot","description":"two\\nlines","score":5}',
  ]);
  expect(await world.refusal(["profile", "create", "user-7"])).toContain("already");
  expect(await world.refusal(["profile", "update", "user-7", "--rank", "0"])).toContain("rank");
  expect(
    await world.json("profile", "update", "user-7", "--score", "700", "--achievement", "Mentor"),
  ).toMatchObject({ version: 2 });
  expect(await world.json("profile", "get", "user-7")).toMatchObject({
    score: 700,
    rank: 8,
    achievements: ["Early tester", "Mentor"],
    contributions: [{ description: "two\nlines" }],
  });
  expect(await world.json("profile", "get", "user-7", "--at", "1")).toMatchObject({ score: 640 });
  expect(await world.json("profile", "list")).toMatchObject([{ id: "user-7", version: 2 }]);
  expect(await world.must(["profile", "verify", "user-7"])).toContain("PASS: 2 versions");
  expect(await world.texts()).toEqual([]);
  for (const text of ["user-7", "HARMONIC"]) expect(bytesUnder(world.home).includes(text)).toBe(false);

  const id = await world.card("a");
  const exported = await world.must(["profile", "export", "user-7"]);
  const verify = (input: string, ...flags: string[]) =>
    world.memory(["profile", "verify", "-", ...flags], { input });
  expect(await verify(exported, "--issuer", id)).toMatchObject({ code: 0 });
  expect(await verify(exported)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("issuer unconfirmed"),
  });
  expect(await verify(exported.replace('"score":700', '"score":900'), "--issuer", id)).toMatchObject({
    code: 1,
  });
  expect(await world.must(["profile", "forget", "user-7"])).toBe("Forgot 2 versions.\n");
  expect(await world.json("profile", "list")).toEqual([]);
});

test("of updates at once, none is lost in silence", async () => {
  const world = createMemoryWorld();
  await world.must(["profile", "create", "p"]);
  const results = await Promise.all(
    ["w", "x", "y", "z"].map(async (name) => ({
      name,
      ...(await world.memory(["profile", "update", "p", "--achievement", name])),
    })),
  );
  const kept = results.filter(({ code }) => code === 0).map(({ name }) => name);
  const { achievements, version } = await world.json("profile", "get", "p");
  expect([achievements.sort(), version]).toEqual([kept, kept.length + 1]);
});

test("a profile for its subject alone opens for nobody else, and the subject proves one statement of it", async () => {
  const world = createMemoryWorld();
  const [issuer] = [await world.card("a"), await world.card("holder"), await world.card("thief")];
  await world.must([
    "profile",
    "create",
    "user-7",
    ...FIELDS,
    "--subject",
    "holder.card",
    "--subject-only",
    "--statement",
    "score > 625",
  ]);
  expect(await world.refusal(["profile", "get", "user-7"])).toContain("alone");
  await world.must(["profile", "export", "user-7", "--out", "profile"]);
  expect(await world.refusal(["profile", "import", "profile", "--agent", "thief"])).toContain("alone");
  await world.must(["profile", "import", "profile", "--agent", "holder"]);
  expect(
    await world.refusal(["profile", "update", "user-7", "--score", "999", "--agent", "holder"]),
  ).toContain("only its issuer");

  const prove = (statement: string, agent = "holder") => [
    "profile",
    "prove",
    "user-7",
    statement,
    "--challenge",
    "n1",
    "--agent",
    agent,
    "--out",
    "proof",
    "--force",
  ];
  expect(await world.refusal(prove("score above 640"))).toContain("not true");
  expect(await world.refusal(prove("score above 630"))).toContain("has not signed");
  await world.must(prove("score above 625"));
  await world.must(prove("score above 500"));
  const proof = readFileSync(join(world.workspace, "proof"), "utf8");
  expect(proof).not.toMatch(/[ :]640|HARMONIC|Early tester|rank /);
  const verify = (input: string, by = issuer, challenge = "n1") =>
    world.memory(["profile", "verify", "-", "--issuer", by, "--challenge", challenge], {
      input,
      env: { LORICA_HOME: join(world.root, "nowhere") },
    });
  expect((await verify(proof)).stdout).toContain('PASS: "score above 500" was true of user-7');
  for (const wrong of [
    verify(proof.replace("above 500", "above 900")),
    verify(proof, "thief.card"),
    verify(proof, issuer, "n2"),
  ])
    expect(await wrong).toMatchObject({ code: 1 });

  await world.must(["profile", "export", "user-7", "--out", "plain", "--agent", "holder"]);
  await world.must(["profile", "import", "plain", "--agent", "thief"]);
  expect(await world.refusal(prove("score above 500", "thief"))).toContain("has not signed");
});

test("an import cannot replace a profile with another issuer's, or with an older version", async () => {
  const world = createMemoryWorld();
  await world.must(["profile", "create", "p", "--score", "9"]);
  await world.must(["profile", "export", "p", "--out", "older"]);
  await world.must(["profile", "update", "p", "--score", "1"]);
  for (const verb of ["create", "update", "update"]) await world.must(["profile", verb, "p", "--agent", "b"]);
  await world.must(["profile", "export", "p", "--out", "foreign", "--agent", "b"]);
  for (const file of ["older", "foreign"])
    expect(await world.refusal(["profile", "import", file])).toContain("this vault has version 2");
});
