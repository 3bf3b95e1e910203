import { join } from "node:path";
import { expect, test } from "vitest";
import { createConfinedWorld } from "../../support/confined.js";
import { read, SNAPSHOT, STATE } from "./support.js";

test("diff and undo take paths, and a file gets back the folders that it needs", async () => {
  const world = createConfinedWorld();
  for (const path of ["src/a", "src/b", "src2/c", "docs/deep/d", "docs/e"]) world.write(path, "old\n");
  await world.repository();
  const before = await world.outside(STATE);
  await world.sh(
    "for file in src/* src2/c; do echo new > $file; done; rm -r docs; git commit -qam second",
    SNAPSHOT,
  );

  expect((await world.lorica(["diff", "--stat", "src"])).stdout).toBe("modified src/a\nmodified src/b\n");
  const below = { cwd: join(world.workspace, "src") };
  expect((await world.lorica(["diff", "--stat", "b", "../src2/"], below)).stdout).toBe(
    "modified src/b\nmodified src2/c\n",
  );
  for (const command of ["diff", "undo"])
    expect(await world.lorica([command, "src", "tracked.txt"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("changed nothing at tracked.txt"),
    });
  expect(read(world, "src/a")).toBe("new\n");

  expect(await world.lorica(["undo", "src/a", "docs/deep/d"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Undid part of run"),
  });
  expect(await world.outside("grep -r . docs src* | sort; git log -1 --format=%s")).toBe(
    "docs/deep/d:old\nsrc/a:old\nsrc/b:new\nsrc2/c:new\nsecond\n",
  );
  expect((await world.lorica(["log"])).stdout).toContain("undid part of run");

  // One branch cannot go back without the index.
  await world.lorica(["undo", ".git/refs/heads/main"]);
  expect(await world.outside("git log -1 --format=%s; git diff --cached --name-only")).toBe("first\n");
  expect((await world.lorica(["undo"])).code).toBe(0);
  expect(await world.outside(STATE)).toBe(before);
});

test("--no-snapshot overrides the snapshot of --unattended", async () => {
  const world = createConfinedWorld();
  const { code, stderr } = await world.sh("echo one > file", { flags: ["--no-snapshot", "--unattended"] });
  expect([code, stderr.includes("lorica undo")]).toEqual([0, false]);
  expect((await world.lorica(["diff"])).stderr).toContain("has no snapshot");
  await world.sh("echo two > file", { flags: ["--unattended"] });
  expect((await world.lorica(["diff"])).stdout).toContain("-one\n+two\n");
});
