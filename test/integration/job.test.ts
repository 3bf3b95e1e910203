import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { allow, createInternet } from "../support/internet.js";

async function publishProject() {
  const world = await createInternet();
  const write = (path: string, text: string) => world.write(join(world.root, path), text);
  write("greeting/package.json", JSON.stringify({ name: "greeting", version: "1.0.0" }));
  write("greeting/index.js", 'module.exports = "hello";');
  await world.outside(`npm pack --offline --pack-destination ${world.served}`, {
    cwd: join(world.root, "greeting"),
  });
  const tarball = readFileSync(join(world.served, "greeting-1.0.0.tgz"));
  const dist = {
    tarball: "https://packages.example.test/greeting-1.0.0.tgz",
    integrity: `sha512-${createHash("sha512").update(tarball).digest("base64")}`,
  };
  write(
    "served/greeting",
    JSON.stringify({
      name: "greeting",
      "dist-tags": { latest: "1.0.0" },
      versions: { "1.0.0": { name: "greeting", version: "1.0.0", dist } },
    }),
  );

  write("app/package.json", JSON.stringify({ scripts: { build: "cc -o app app.c", test: "node --test" } }));
  write("app/.gitignore", "node_modules\n/app\n");
  write("app/app.c", '#include <stdio.h>\nint main(void) { printf("hello"); }\n');
  write(
    "app/app.test.js",
    'require("assert").equal(require("child_process").execFileSync("./app"), require("greeting"));',
  );
  await world.outside(
    `git init -q; git add .; git commit -qm first; git clone -q --bare . ${world.served}/app.git`,
    { cwd: join(world.root, "app") },
  );
  return world;
}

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
    const story = (await world.lorica(["log"])).stdout;
    for (const part of [
      "git clone",
      `git.example.test:${port}`,
      "packages.example.test:443",
      "cc -o app app.c",
      "git push",
      "exit 0",
    ]) {
      expect(story).toContain(part);
    }
    expect((await world.lorica(["verify"])).code).toBe(0);
  },
);
