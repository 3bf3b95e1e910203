import { join } from "node:path";
import { expect } from "vitest";
import { type ConfinedWorld, createConfinedWorld } from "./confined.js";

/** With these, two worlds that do the same make the same commits. */
const FIXED_DATES = { GIT_AUTHOR_DATE: "2026-01-01T00:00:00Z", GIT_COMMITTER_DATE: "2026-01-01T00:00:00Z" };
const DESCRIBE = `git status --short --ignored; git log --all --format='%H%d' || true; git ls-files -t; git config --local --list
  git worktree list; find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort
  find . -name .git -prune -o -type f -print | sort | xargs -r -d '\\n' cksum`;

export interface Job {
  /** Runs outside, in a repository with one commit. */
  setup?: string;
  script: string;
  /** Where the job starts, within the workspace. */
  folder?: string;
  flags?: string[];
}

export async function prepareRepository(setup = "") {
  const world = createConfinedWorld();
  const env = { ...FIXED_DATES, GIT_EDITOR: "true" };
  await world.outside(`git init -q; echo one > tracked.txt; git add .; git commit -qm first; ${setup}`, {
    env,
  });
  return { ...world, options: { env } };
}

/** The files, history, index and config of the workspace, in words that do not depend on where the world is. */
export async function describeRepository(world: ConfinedWorld) {
  return (await world.outside(DESCRIBE)).replaceAll(world.root, "");
}

/** Runs a script under the Claude Code profile, which guards that agent's settings. */
export function asClaude(world: ConfinedWorld, script: string) {
  const program = world.write(join(world.root, "bin/claude"), `#!/bin/sh\n${script}`, 0o755);
  return { PATH: `${join(program, "..")}:${world.env.PATH}`, ANTHROPIC_API_KEY: "made-up" };
}

/** Runs the job outside and inside the sandbox. Both must succeed alike, with no warning from Lorica. */
export async function expectSameInside({ setup, script, folder = ".", flags = [] }: Job) {
  const [bare, confined] = await Promise.all(
    [false, true].map(async (isConfined) => {
      const world = await prepareRepository(setup);
      await world.lorica(["policy", "trust"]); // Where the job has a constitution.
      const env = { ...world.options.env, ...asClaude(world, `set -e; ${script}`) };
      const options = { env, cwd: join(world.workspace, folder), flags };
      const result = await (isConfined ? world.run(["claude"], options) : world.exec("claude", [], options));
      expect(result, result.stderr).toMatchObject({ code: 0 });
      const output = result.stdout + result.stderr.replace(/^lorica: .*\n(?: {2}.*\n)*/gm, "");
      const state = [output.replaceAll(world.root, ""), await describeRepository(world)];
      return { world, stderr: result.stderr, state };
    }),
  );
  expect(confined.state).toEqual(bare.state);
  expect(confined.stderr).not.toMatch(/refused|quarantined|level/);
  return confined;
}
