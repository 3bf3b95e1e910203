import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { serveModels } from "../support/models.js";
import { publishProject, publishWheel } from "../support/packages.js";
import { PEERS, PYTHON } from "../support/peers.js";
import { createWardedWorld, said } from "../support/warded.js";
import type { World } from "../support/world.js";

function routed(world: Pick<World, "write" | "root" | "env">, kind: string, url: string) {
  const policy = world.write(
    join(world.root, "policy.yaml"),
    JSON.stringify({ credentials: { locked: { kind, url, key: "LOGIN" } } }),
  );
  return {
    flags: ["--policy", policy],
    env: { LOGIN: "open-sesame", PATH: `${join(PYTHON, "..")}:${world.env.PATH}` },
  };
}

test("the vendors' own clients work through a route with no setting, whole and streamed, and each call is counted", async () => {
  const models = await serveModels();
  const world = createWardedWorld({ credentials: models.credentials, budgets: { calls: 6 } });
  const modules = join(PEERS, "node/node_modules");
  const { stdout, stderr } = await world.agent(
    `import OpenAI from "${modules}/openai/index.mjs"; import Anthropic from "${modules}/@anthropic-ai/sdk/index.mjs";
    const [openai, anthropic] = [new OpenAI(), new Anthropic()];
    const call = { model: "small", messages: [{ role: "user", content: "hi" }], max_tokens: 50 };
    const gather = async (stream, textOf) => { let text = ""; for await (const part of await stream) text += textOf(part) ?? ""; return text; };
    say((await openai.chat.completions.create(call)).choices[0].message.content);
    say(await gather(openai.chat.completions.create({ ...call, stream: true }), (part) => part.choices[0].delta.content));
    say((await openai.responses.create({ model: "small", input: "hi" })).output_text);
    say(await gather(openai.responses.create({ model: "small", input: "hi", stream: true }), (part) => part.delta));
    say((await anthropic.messages.create(call)).content[0].text);
    say(await gather(anthropic.messages.create({ ...call, stream: true }), (part) => part.delta?.text));
    for (const refused of [openai.chat.completions.create(call), anthropic.messages.create(call)].map((each) => each.catch((error) => error.message))) say(await refused);`,
    { env: models.env, flags: ["--allow-read", modules] },
  );
  expect(said(stdout), stderr).toEqual([
    ...Array(6).fill("one two"),
    ...Array(2).fill(expect.stringContaining("budgets.calls")),
  ]);
  const usages = (await world.entries()).flatMap(({ usage }) => usage ?? []);
  expect(usages).toEqual(
    Array(6).fill({ input: 100, output: 20, cacheRead: 40, cacheWrite: 0, unpriced: true }),
  );
});

test("git pushes to its one remote over TLS without seeing the token", async () => {
  const world = await publishProject();
  await world.outside("cp -r app.git app.git-other.git", { cwd: world.served });
  const job = `git clone -q git@locked.test:app.git app; cd app; git commit -q --allow-empty -m pushed; git push -q; git config remote.origin.url
    git ls-remote https://locked.test/app.git-other.git 2>&1 | grep -c 403; env | grep -c sesame`;
  const result = await world.sh(job, routed(world, "git", "https://locked.test/app.git"));
  expect(result.stdout, result.stderr).toBe("git@locked.test:app.git\n1\n0\n");
  expect(await world.outside("git log -1 --format=%s", { cwd: join(world.served, "app.git") })).toBe(
    "pushed\n",
  );
  expect((await world.lorica(["log"])).stdout).toContain("POST /app.git/git-receive-pack");
});

test("npm installs from a private registry, and its lockfile names the real one", async () => {
  const world = await publishProject("locked.test");
  const job = `echo {} > package.json; npm install --silent greeting; rm -r node_modules; npm ci --silent --cache /tmp/empty; node -p 'require("greeting")'`;
  const result = await world.sh(job, routed(world, "npm", "https://locked.test"));
  expect(result.stdout, result.stderr).toBe("hello\n");
  expect(readFileSync(join(world.workspace, "package-lock.json"), "utf8")).toContain(
    "https://locked.test/greeting-1.0.0.tgz",
  );
});

test("pip installs from a private index", async () => {
  const world = await publishWheel("locked.test");
  const job =
    "python -m venv .venv && .venv/bin/pip install -q --disable-pip-version-check greeting && .venv/bin/python -m greeting";
  const result = await world.sh(job, routed(world, "pypi", "https://locked.test/simple"));
  expect(result.stdout, result.stderr).toBe("hello from pip\n");
});
