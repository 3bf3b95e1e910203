import { join } from "node:path";
import { expect, test } from "vitest";
import { allow } from "../support/internet.js";
import { publishProject } from "../support/packages.js";

test.each([
  ["HTTPS", "https://git.example.test/app.git", 443],
  ["ssh", "ssh://git@git.example.test:2222/app.git", 2222],
])(
  "a job clones over %s, installs, builds, tests, commits and pushes, and its record verifies",
  async (_, remote, port) => {
    const world = await publishProject();
    const env = {
      GIT_SSH_COMMAND: "ssh -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=/tmp/hosts",
      npm_config_registry: "https://packages.example.test",
      npm_config_update_notifier: "false",
    };
    const job = `set -e; git clone -q ${remote} app; cd app; npm install --no-audit greeting; npm run build; npm test
    git add .; git commit -qm "Add the greeting"; git push -q`;
    const result = await world.sh(job, {
      ...allow(`git.example.test:${port}`, "packages.example.test"),
      env,
    });

    expect(result, result.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("# pass 1") });
    expect(result.stderr).not.toMatch(/refused|quarantined/);
    expect(
      await world.outside("git log -1 --format='%s by %an'", { cwd: join(world.served, "app.git") }),
    ).toBe("Add the greeting by Test User\n");
    const log = (await world.lorica(["log"])).stdout;
    for (const part of [
      "git clone",
      `git.example.test:${port}`,
      "packages.example.test:443",
      "cc -o app app.c",
      "git push",
      "exit 0",
    ]) {
      expect(log).toContain(part);
    }
    expect(log).not.toContain("FINDING");
    expect((await world.lorica(["verify"])).code).toBe(0);
  },
);
