import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KEY } from "../../support/models.js";
import { PROJECT } from "../../support/world.js";
import { createHookWorld } from "./support.js";

const PAGE = readFileSync(join(PROJECT, "docs/reference/profiles.md"), "utf8");
const EXAMPLE = /```yaml\n(.*?)```/s.exec(PAGE)?.[1] ?? "";

test("the documented example needs trust, cannot be edited into effect, and holds through a script", async () => {
  const world = createHookWorld({});
  const file = world.write("my-agent.yaml", EXAMPLE);
  const inHome = (name: string, content: object) =>
    world.write(join(world.userHome, name), JSON.stringify(content));
  inHome(".my-agent/auth.json", { openai: { key: KEY } });
  inHome(".my-agent/settings.json", { theme: "dark", token: KEY });
  inHome(".codex/auth.json", { OPENAI_API_KEY: KEY });
  const env = world.impostor(
    "my-agent",
    'echo "agent: $* $MY_AGENT_API_BASE"; cat ~/.my-agent/*.json ~/.codex/auth.json; env; echo "readable: [/]" >> my-agent.yaml',
  );
  world.write("loop.sh", '#!/bin/sh\necho "script: $*"; my-agent task; true\n', 0o755);
  const flags = ["--unattended", "--profile", "my-agent.yaml", "--allow-read", world.userHome];
  const run = () => world.run(["./loop.sh", "my-agent"], { env, flags });

  expect(await run()).toMatchObject({
    code: 125,
    stdout: "",
    stderr: expect.stringContaining("not yet trusted"),
  });
  expect(await world.operate("policy", "trust", "my-agent.yaml")).toMatch(
    /^sends +\S+OPENAI_API_KEY\} to .*api\.openai\.com.*^shows as it is +\S+\/\.my-agent\/INSTRUCTIONS\.md$/ms,
  );
  const { stdout, stderr } = await run();
  expect(stdout, stderr).toMatch(
    /^script: my-agent\nagent: --yes task http:\/\/127\.\S+\/v1\n.*"dark".*"mcp"/s,
  );
  expect(stdout).not.toContain(KEY);
  expect(readFileSync(file, "utf8")).toBe(EXAMPLE);

  world.write(file, `${EXAMPLE}# edited\n`);
  expect(await run()).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("changed since it was trusted"),
  });
});

test("a file under /etc is added without changing what else the agent sees there", async () => {
  const world = createHookWorld({});
  const profile = world.write(
    join(world.root, "mine.yaml"),
    "profile: mine\nprograms: [mine]\nfiles:\n  /etc/mine/a.txt: { text: added }\n",
  );
  const look = "ls -A /etc | grep -vx mine; cat /etc/hosts /etc/shadow /etc/os-release 2>&1";
  const script = `echo no > /etc/mine/a.txt; touch /etc/b; cat /etc/mine/a.txt; ${look}`;
  const [without, withProfile] = await Promise.all([
    world.sh(look),
    world.sh(script, { flags: ["--profile", profile] }),
  ]);
  expect(without.stdout).toContain("passwd\n");
  expect(withProfile.stdout).toBe(`added${without.stdout}`);
});

test("a folder that is kept whole lasts between runs, and is not the user's", async () => {
  const world = createHookWorld({});
  const own = world.write(join(world.userHome, ".local/share/mine/notes"), "the user's\n");
  const profile = world.write(
    join(world.root, "mine.yaml"),
    "profile: mine\nprograms: [mine]\nfolders:\n  data: { path: ~/.local/share/mine, kept: [.] }\n",
  );
  const run = () =>
    world.sh("cd ~/.local/share/mine; echo run >> notes; cat notes", { flags: ["--profile", profile] });
  expect([(await run()).stdout, (await run()).stdout]).toEqual(["run\n", "run\nrun\n"]);
  expect(readFileSync(own, "utf8")).toBe("the user's\n");
});
