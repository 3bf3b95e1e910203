import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Snapshots } from "../../../src/sandbox/snapshot/snapshots.js";
import { undo } from "../../../src/sandbox/snapshot/undo.js";
import { walk } from "../../../src/sandbox/workspace/walk.js";
import { createConfinedWorld } from "../../support/confined.js";
import { createWorld } from "../../support/world.js";
import { SNAPSHOT, STATE } from "./support.js";

const path = fc
  .array(fc.constantFrom("a", "b", "c"), { minLength: 1, maxLength: 3 })
  .map((names) => names.join("/"));
const edit = fc
  .tuple(fc.nat(8), path, path, fc.nat(3))
  .map(([kind, one, other, text]) =>
    [
      `mkdir -p $(dirname ${one}); echo ${text} > ${one}`,
      `echo ${text} >> ${one}`,
      `mkdir -p ${one}`,
      `rm -r ${one}`,
      `mv ${one} ${other}`,
      `ln -sfn missing/${text} ${one}`,
      `ln ${one} ${other}`,
      `chmod ${["700", "755", "750", "711"][text]} ${one}`,
      `cp -a ${one} ${other}`,
    ].at(kind),
  );
const edits = fc.array(edit, { maxLength: 15, size: "max" }).map((lines) => `${lines.join("\n")}\ntrue`);

test("after any edits, undo restores the tree, and the sweep's shortcut finds the same changes", () => {
  fc.assert(
    fc.property(edits, edits, (earlier, byRun) => {
      const world = createWorld();
      const sh = (script: string) =>
        execFileSync("sh", ["-c", script], { cwd: world.workspace, encoding: "utf8", stdio: "pipe" });
      const [area, snapshots] = [{ roots: [world.workspace], excluded: [] }, new Snapshots(world.home)];
      sh(earlier);
      const before = sh(STATE);
      snapshots.take("run", area, () => {});
      sh(byRun);
      const direct = snapshots.readChanges("run", Date.now());
      const unchanged = snapshots.findUnchanged("run");
      walk(
        area,
        (folder) => unchanged?.check(folder),
        () => {},
      );
      snapshots.complete("run", [], unchanged);
      const outcome = snapshots.readChanges("run", 0);
      expect(outcome.changes).toEqual(direct.changes);
      expect(undo(outcome, snapshots.objects, { dryRun: false, seen: undefined }).left).toEqual([]);
      expect(sh(STATE)).toBe(before);
    }),
    { seed: 1, numRuns: Number(process.env.LORICA_FAULTS) || 20 },
  );
});

test("folders that are not listed again hide no change, even one that keeps the size and the time", async () => {
  const world = createConfinedWorld();
  for (const name of ["old/deep/file", "old/deep/z", "old/sub/file", "old/a", "linked/file"])
    world.write(name, "one\n");
  await world.outside("ln -s file linked/link");
  await sleep(2600); // Only folders that have settled are recalled from the survey.
  const before = await world.outside(STATE);
  await world.sh("true", SNAPSHOT);
  const script =
    "cd old; touch -r deep/file /tmp/time; echo two > deep/file; touch -r /tmp/time deep/file; chmod 700 sub";
  expect((await world.sh(script, SNAPSHOT)).stderr).toContain("modified old/deep/file\n");
  expect((await world.lorica(["diff", "--stat"])).stdout).toBe("modified old/deep/file\nmodified old/sub/\n");
  expect((await world.lorica(["undo"])).code).toBe(0);
  expect(await world.outside(STATE)).toBe(before);
});
