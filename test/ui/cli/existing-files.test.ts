import { chmodSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createConfinedWorld } from "../../support/confined.js";
import { createWorld } from "../../support/world.js";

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

test("a private file stays private, and a bundle with kept text is private from the start", async () => {
  const { type, write, workspace } = await withMemory();
  chmodSync(write("private", ""), 0o600);
  await type("export --out private");
  await type("export --bundle --with-text --out bundle");
  for (const name of ["private", "bundle"]) expect(statSync(join(workspace, name)).mode & 0o777).toBe(0o600);
});

test("nothing is written through a link that an agent could have made", async () => {
  const world = createConfinedWorld();
  const target = join(world.userHome, ".bash_login");
  await world.sh(`ln -s ${target} night.html; ln -s ${world.userHome} reports`);
  for (const out of ["night.html", "reports/.bash_login"])
    expect(await world.lorica(["report", "--out", out, "--force"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("a link that an agent could have made"),
    });
  expect(existsSync(target)).toBe(false);
  await world.outside(`ln -s ${world.root}/report.html ${world.root}/mine`);
  expect((await world.lorica(["report", "--out", join(world.root, "mine")])).code).toBe(0);
  expect(existsSync(join(world.root, "report.html"))).toBe(true);
});
