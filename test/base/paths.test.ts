import { mkdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tracePath, withStableLinks } from "../../src/base/paths.js";
import { Locations } from "../../src/sandbox/tools/locations.js";
import { createWorld } from "../support/world.js";

test.each<[string, (path: string) => unknown]>([
  ["a path", tracePath],
  ["a toolchain's folder", (path) => new Locations({}, undefined, [], () => undefined).trace(path)],
])(
  "%s that was checked leads to the same place when it is used, although a link was swapped in",
  (_, check) => {
    const { workspace, userHome } = createWorld();
    const path = join(workspace, "bin");
    mkdirSync(path);
    const used = withStableLinks(() => {
      check(path);
      renameSync(path, join(workspace, "away"));
      symlinkSync(userHome, path);
      return tracePath(path).real;
    });
    expect([used, tracePath(path).real]).toEqual([path, userHome]);
  },
);
