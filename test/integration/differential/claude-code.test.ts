import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KEY } from "../../support/coding-agents.js";
import { scriptTurns } from "../../support/turns.js";
import { GIT } from "./git-server.js";
import { expectQuietRun, prepare, startMachine } from "./harness.js";
import { ALLOW_GIT, ALLOW_REGISTRY, json, sh } from "./job.js";
import { generateModules } from "./jobs/everyday.js";
import { monorepo } from "./jobs/javascript.js";
import { pnpm } from "./jobs/tools.js";
import { APP, HOME } from "./machine.js";

const MODEL_HOST = "api.anthropic.com";

const claude = {
  install: sh`
    mkdir -p ~/.local/share/claude/versions
    cp -L /opt/peers/agents/node_modules/.bin/claude ~/.local/share/claude/versions/current
    ln -s ~/.local/share/claude/versions/current ~/.local/bin/claude
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
      -subj /CN=test -addext subjectAltName=DNS:${MODEL_HOST}`,
  profile: `export ANTHROPIC_API_KEY=${KEY} NODE_EXTRA_CA_CERTS=~/cert.pem CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1`,
};

const COMMANDS = [
  "git fetch && git rebase origin/main",
  "pnpm install --frozen-lockfile && pnpm add --workspace-root --save-dev prettier",
  "pnpm exec prettier --write --log-level warn packages/web/src",
  "pnpm -r test",
  "git add -A && git commit -qm 'Format the web package'",
  "git push -u origin HEAD",
];

test("Claude Code rebases, installs, formats, tests, commits and pushes in a pnpm monorepo, unattended", async () => {
  const disk = await prepare({
    tools: [pnpm, claude],
    files: {
      ...monorepo("workspace:*"),
      "/etc/hosts": `127.0.0.1 localhost ${MODEL_HOST}\n`,
      ".claude/settings.json": json({ env: { STAGE: "old" } }),
      ".claude/commands/review.md": "Review the change.\n",
    },
    setup: sh`
      ${generateModules("packages/web/src", 1000)}
      pnpm install --lockfile-only; commit modules
      git switch -qc format; echo "Format it." > .claude/commands/format.md; commit "Add a command"
      git switch -q main
      sed -i s/old/new/ .claude/settings.json; echo "Be brief." >> .claude/commands/review.md; commit "Change the settings"
      git remote add origin ${GIT}/app.git; git push -qu origin main
      git switch -q format`,
  });
  const turns = scriptTurns();
  turns.play(...COMMANDS.map((command) => ({ tool: "Bash", input: { command } })), "Pushed.");
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => readFileSync(join(disk, HOME, name)));
  const machine = await startMachine(disk, { 443: createServer({ key, cert }, turns.answer) });

  const flags = ["--unattended", ...ALLOW_GIT, ...ALLOW_REGISTRY];
  const run = await machine.run([
    "lorica",
    "run",
    ...flags,
    "--",
    "claude",
    "Format the web package and push.",
  ]);
  expect(run, run.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("Pushed.") });

  const { messages } = JSON.parse(turns.prompts.at(-1) ?? "{}") as { messages: { content: object[] }[] };
  const results = messages
    .flatMap(({ content }) => content)
    .filter((block) => Object.hasOwn(block, "tool_use_id"));
  expect(results, JSON.stringify(results, null, 2)).toMatchObject(COMMANDS.map(() => ({ is_error: false })));
  expect(JSON.stringify(results[3])).toContain("packages/web test: Done");
  await expectQuietRun(machine, APP);
  await machine.succeed("lorica verify");
  expect(await machine.succeed("git status --short --branch")).toBe("## format...origin/format\n");

  await machine.succeed(`git clone -q --branch format ${GIT}/app.git /tmp/pushed`);
  const pushed = (script: string): Promise<string> => machine.succeed(script, "/tmp/pushed");
  expect(await pushed("git log --format=%s")).toBe(
    "Format the web package\nAdd a command\nChange the settings\nmodules\nfirst\n",
  );
  expect(await pushed("git diff --name-only HEAD~ -- ':!packages/web/src'")).toBe(
    "package.json\npnpm-lock.yaml\n",
  );
  expect(await pushed(sh`grep -rlx 'exports.value = { n: [0-9]* };' packages/web/src | wc -l`)).toBe(
    "1000\n",
  );
  expect(await pushed("cat .claude/settings.json .claude/commands/*")).toBe(
    `${json({ env: { STAGE: "new" } })}Format it.\nReview the change.\nBe brief.\n`,
  );
});
