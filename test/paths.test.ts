import { mkdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tracePath, withStableLinks } from "../src/paths.js";
import { createWorld } from "./support/world.js";

test("a path that was checked leads to the same place when it is used, although a link was swapped in", () => {
  const { workspace, userHome } = createWorld();
  const path = join(workspace, "bin");
  mkdirSync(path);
  const used = withStableLinks(() => {
    tracePath(path);
    renameSync(path, join(workspace, "away"));
    symlinkSync(userHome, path);
    return tracePath(path).real;
  });
  expect([used, tracePath(path).real]).toEqual([path, userHome]);
});
