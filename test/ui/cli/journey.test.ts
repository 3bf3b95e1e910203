import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI, createWorld, finished, PROJECT } from "../../support/world.js";

/** Someone with an empty home folder, who types into a shell. */
function newcomer(name: string) {
  const world = createWorld();
  const project = join(world.root, name, "my project");
  mkdirSync(join(project, "src"), { recursive: true });
  world.write(join(world.root, "bin/lorica"), `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`, 0o755);
  const env = {
    HOME: join(world.root, name),
    LORICA_HOME: undefined,
    PATH: `${join(world.root, "bin")}:${process.env.PATH}`,
  };
  async function type(line: string, code = 0) {
    const result = await world.exec("sh", ["-c", line], { cwd: project, env });
    expect(result, line).toMatchObject({ code });
    return result.stdout + result.stderr;
  }
  return { world, project, env, type };
}

/** What a message says to type next. */
const offered = (text: string, pattern: RegExp) =>
  pattern.exec(text)?.[0] ?? expect.fail(`${pattern}: ${text}`);

test("a newcomer runs an agent, allows what it needed, undoes it, forgets, and hands over proof", async () => {
  const server = createServer((_, response) => response.end("the answer")).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { world, project, type } = newcomer("new comer");
  const notes = world.write(join(project, "notes.txt"), "mine");
  world.write(
    join(project, "agent"),
    `#!/usr/bin/env node
fetch("${url}").then((answer) => answer.text()).then(
  (text) => require("node:fs").writeFileSync("notes.txt", text),
  () => process.exit(3),
);`,
  );

  expect(await type("lorica log")).toContain("`lorica run -- COMMAND` creates the first records");
  await type(offered(await type("lorica run -- ./agent", 126), /chmod .*/));
  for (const late of ["--snapshot", "--snapshot -- x"])
    expect(await type(`lorica run ./agent ${late}`, 2)).toContain("--snapshot comes after the command");
  await type("lorica run --unattended -- ./agent > ../night.log", 3);

  const flag = offered(await type("lorica log --run last"), /--allow-host [\d.:]+/);
  await type(`lorica run --unattended ${flag} -- ./agent > ../night.log`);
  expect(await type("lorica diff")).toContain("+the answer");
  for (const command of ["undo || true", "status", "memory search deploy"])
    expect(await type(`cd src; lorica ${command}`)).toContain(`run this in ${project}`);
  expect(await type("lorica undo")).toContain("restored notes.txt");
  expect(readFileSync(notes, "utf8")).toBe("mine");

  await type('lorica memory add "Deploys go out on Tuesdays"');
  const search = 'lorica memory search "when do we deploy?"';
  await type(`lorica memory forget ${offered(await type(search), /bafk\w+/)}`);
  expect(await type(search)).toContain("Nothing found.");

  expect(await type("lorica report --out nowhere/night.html", 2)).toMatch(
    /: no such file or directory\n {2}check the path/,
  );
  const check = offered(await type("lorica report --run last --out night.html"), /lorica verify .*/);
  expect(await type("lorica verify")).toMatch(/^PASS/);
  const auditor = newcomer("auditor");
  const report = readFileSync(join(project, "night.html"), "utf8");
  auditor.world.write(join(auditor.project, "night.html"), report);
  expect(await auditor.type(check)).toMatch(/^PASS/);
  auditor.world.write(join(auditor.project, "night.html"), report.replaceAll("notes.txt", "other.txt"));
  expect(await auditor.type(check, 1)).toMatch(/^FAIL/);
});

test("the exit code is kept when nobody reads, and a full disk is named", async () => {
  const { world, type } = newcomer("user");
  const child = world.start(process.execPath, [CLI, "verify", "missing.json"]);
  child.stderr.destroy();
  expect(await once(child, "exit")).toEqual([2, null]);
  expect(await type("lorica policy schema > /dev/full", 2)).toMatch(/^lorica: .*no space left.*\n.*\n$/);
});

test("Ctrl-C leaves the old file, and no draft of the new one", async () => {
  const world = createWorld();
  const out = world.write("memories.json", "old");
  const script = `const { saveFile } = await import(${JSON.stringify(join(PROJECT, "dist/ui/cli/terminal/out-file.js"))});
    async function* pieces() {
      yield "private";
      console.log("writing");
      await new Promise((resolve) => setTimeout(resolve, 600_000));
    }
    await saveFile({ out: "memories.json", force: true }, pieces(), { mode: 0o600 });`;
  const child = world.start(process.execPath, ["--input-type=module", "-e", script]);
  await once(child.stdout, "data");
  expect(readdirSync(world.workspace)).toHaveLength(2);
  child.kill("SIGINT");
  await finished(child);
  expect(child.signalCode).toBe("SIGINT");
  expect(readdirSync(world.workspace)).toEqual(["memories.json"]);
  expect(readFileSync(out, "utf8")).toBe("old");
});
