import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { RunOptions } from "../../support/confined.js";
import { createWardedWorld } from "../../support/warded.js";

export const DRAFT = { flags: ["--draft"] };
/** Makes `deps` an ignored folder that is large enough for an overlay. */
export const LARGE_IGNORED = `echo deps >> .gitignore; mkdir -p deps/big deps/lib/inner
  (cd deps/big; seq 1100 | xargs touch); echo old > deps/lib/a; echo old > deps/lib/inner/b`;

/** A repository with two committed files of twenty lines, after `setup`, which is committed too. */
export async function createProject(setup = "", constitution: object = {}) {
  const world = createWardedWorld(constitution);
  await world.outside(
    `git init -q; mkdir src; seq 20 > src/a; seq 21 40 > src/b\n${setup}\ngit add -A; git commit -qm first`,
  );
  const at = (path: string) => join(world.workspace, path);
  return {
    ...world,
    at,
    read: (path: string) => readFileSync(at(path), "utf8"),
    has: (path: string) => existsSync(at(path)),
    /** Runs a script on a draft. It must succeed. */
    async draft(script: string, options: RunOptions = DRAFT) {
      const result = await world.run(["sh", "-ec", script], options);
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return result;
    },
    /** Runs `lorica apply --json`. Paths in the result are relative. */
    async apply(...args: string[]) {
      const { code, stdout, stderr } = await world.lorica(["apply", "--json", ...args]);
      expect(stdout, stderr).not.toBe("");
      return { code, ...JSON.parse(stdout.replaceAll(`${world.workspace}/`, "")) };
    },
    subjects: async (revision = "HEAD") =>
      (await world.outside(`git log --topo-order --format=%s ${revision}`))
        .replace(/draft \w{8}/g, "draft")
        .trim()
        .split("\n"),
  };
}

export const pathsOf = (items: { path: string }[]) => items.map(({ path }) => path);

/** A line of shell that ends the script unless `command` fails. */
export const mustFail = (command: string) => `if ${command} > /dev/null 2>&1; then exit 9; fi`;
