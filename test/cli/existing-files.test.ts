import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createWorld } from "../support/world.js";

async function withMemory() {
  const world = createWorld();
  const type = (line: string, agent = "a") => world.lorica(line.split(" "), { env: { LORICA_AGENT: agent } });
  expect((await type("memory add first")).code).toBe(0);
  return { ...world, type, read: (name: string) => readFileSync(join(world.workspace, name), "latin1") };
}

const REFUSED = { code: 2, stderr: expect.stringContaining("add --force") };

test.each([
  "export --out",
  "checkpoint --out",
  "report --out",
  "prove capsule://a/0 --out",
  "memory view --out",
  "memory export --car",
])("%s replaces the user's file only with --force", async (command) => {
  const { type, write, read, workspace } = await withMemory();
  write("README.md", "# Mine\n");
  expect(await type(`${command} README.md`)).toMatchObject(REFUSED);
  expect([readdirSync(workspace), read("README.md")]).toEqual([["README.md"], "# Mine\n"]);
  expect((await type(`${command} README.md --force`)).code).toBe(0);
  expect(read("README.md")).not.toContain("# Mine");
});

test("a checkpoint takes the place of an empty file, but not of an earlier checkpoint", async () => {
  const { type, write, read } = await withMemory();
  write("note", "");
  expect((await type("checkpoint --out note")).code).toBe(0);
  const earlier = read("note");
  await type("memory add second");
  expect(await type("checkpoint --out note")).toMatchObject(REFUSED);
  expect(read("note")).toBe(earlier);
});

test.each([
  ["export --out", 2],
  ["memory export --out", 2],
  ["memory export --car", 2],
  ["memory view --out", 0],
  ["report --out", 0],
])("%s renews its own file; for another agent it exits with %i", async (command, code) => {
  const { type, read } = await withMemory();
  await type(`${command} file`);
  const earlier = read("file");
  await type("memory add second");
  expect((await type(`${command} file`)).code).toBe(0);
  expect(read("file")).not.toBe(earlier);
  await type("memory add other", "b");
  expect((await type(`${command} file`, "b")).code).toBe(code);
});

test("a share that cannot be written grants nothing", async () => {
  const { type, write } = await withMemory();
  await type("memory card --out b.card", "b");
  write("tokens", "mine");
  expect(await type("memory share --all --grant --to b.card --out tokens")).toMatchObject(REFUSED);
  expect(JSON.parse((await type("memory grants --json")).stdout)).toEqual([]);
});
