// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These are the placeholders of profiles.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { buildHostProfile } from "../../../src/agents/hosts/profile/build.js";
import { findProgram } from "../../../src/agents/hosts/profile/command.js";
import { profileJsonSchema } from "../../../src/agents/hosts/profile/format.js";
import { refuseWidening } from "../../../src/agents/hosts/profile/limits.js";
import { parseProfile } from "../../../src/agents/hosts/profile/parse.js";
import { amendPolicy } from "../../../src/policy/constitution/amend.js";
import { defaultConstitution } from "../../../src/policy/constitution/settings.js";
import { compileToolPolicy } from "../../../src/policy/tools/verdict.js";
import { describeRequestedCall } from "../../../src/sandbox/profile/tools.js";
import { KEY } from "../../support/models.js";
import { createWorld, PROJECT } from "../../support/world.js";

const HEAD = "profile: mine\nprograms: [mine]\n";

const read = (text: string) => parseProfile({ path: "p.yaml", realPath: "/p.yaml", text });

/** A home folder of its own, and only these variables that could hold a key. */
function createUser(variables: Record<string, string> = {}) {
  const world = createWorld();
  const bin = join(world.root, "bin");
  world.write(join(bin, "mine"), '#!/bin/sh\nprintf "%s|" "$@"\n', 0o755);
  for (const name of Object.keys(process.env))
    if (/^(?:ANTHROPIC|CLAUDE|CODEX|GEMINI|OPENAI|XDG)_/.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries({
    HOME: world.userHome,
    PATH: `${bin}:/usr/bin:/bin`,
    ...variables,
  }))
    vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const notes: string[] = [];
  const build = (text: string, { command = ["mine"], constitution = defaultConstitution() } = {}) =>
    buildHostProfile(read(HEAD + text), {
      command,
      workspace: world.workspace,
      constitution,
      unattended: false,
      onNote: (note) => notes.push(note),
    });
  return { ...world, notes, build, at: (name: string) => join(world.userHome, name) };
}

test("the committed schema is current, and accepts every built-in profile but no unknown key", () => {
  const schema = JSON.parse(readFileSync(join(PROJECT, "profile.schema.json"), "utf8"));
  expect(schema).toEqual(profileJsonSchema());
  const isValid = new Ajv({ strict: false }).compile(schema);
  const names = readdirSync(join(PROJECT, "profiles")).filter((name) => name.endsWith(".yaml"));
  expect(names).toContain("codex.yaml");
  for (const name of names)
    expect(isValid(parse(readFileSync(join(PROJECT, "profiles", name), "utf8"))), name).toBe(true);
  expect(isValid(parse(`${HEAD}program: a`))).toBe(false);
});

test.each([
  ["model: []", '3: unknown key "model"', 'did you mean "models"?'],
  ["models:\n  - kind: openai\n    kye: ${env.A}", '5: unknown key "kye" in models', 'did you mean "key"?'],
  ["models:\n  - kind: azure", "4: models.kind must be anthropic or openai or gemini"],
  ["models:\n  - key: ${env.A}", "4: models.kind is missing"],
  [`models:\n  - kind: openai\n    key: ${KEY}`, "5: `key` says where the key is, and is not the key"],
  ["models:\n  - kind: openai", "4: this model has no `key`"],
  ["readable: ~/notes", "3: readable must be a list", "start each item with a dash and a space"],
  ["readable: [notes]", "3: this path is relative"],
  ["readable: [${home}/a]", "3: this is not valid YAML", "put quotes around"],
  [
    "folders:\n  a:\n    path: ~/.a\n    shown: [../.ssh]",
    "6: folders.a.shown: give a path inside the folder",
  ],
  ["user:\n  a:\n    path: ${workspace}/.env", "5: workspace is not a name that can be used here"],
  ["variables:\n  A: ${model.uri}", "4: model.uri is not a name", "under model there is name, kind, url"],
  ["variables:\n  A: ${home", "4: a placeholder is malformed"],
  ["variables:\n  A B: c", "4: variables.A B: this is not the name of a variable"],
  ["variables:\n  A: b\n  A: c", "5: duplicate key, first used on line 4"],
  ["arguments:\n  - --a\n    - --b", "4: this value runs on into the next line"],
  ["arguments:\n  - { add: [a], afer: b }", '4: unknown key "afer"', 'did you mean "after"?'],
  ["files:\n  ~/a.json:\n    from: absent", "4: user.absent is not a name"],
  ["cases:\n  - when: models.openai", "4: models.openai is not a name"],
  ["refuse:\n  - { pattern: (, because: b }", "4: refuse.pattern: this is not a valid regular expression"],
])("a mistake is reported at its line: %j", (text, message, hint = undefined) => {
  const expected = { code: "HOST_PROFILE_INVALID", message: expect.stringContaining(`p.yaml:${message}`) };
  expect(() => read(HEAD + text)).toThrow(
    expect.objectContaining(hint ? { ...expected, hint: expect.stringContaining(hint) } : expected),
  );
});

test("a value that YAML would take for a number stays as it was written, where a program gets text", () => {
  expect(read(`${HEAD}variables: { A: 1.10, B: 007 }\narguments: [1e3, { add: [0x10] }]`)).toMatchObject({
    variables: { A: "1.10", B: "007" },
    arguments: ["1e3", { add: ["0x10"] }],
  });
});

describe("models", () => {
  const PROVIDERS = `
user:
  dotenv: { path: ~/.mine.env }
  auth: { path: ~/auth.jsonc }
environment: [env, user.dotenv]
models:
  - { kind: anthropic, key: "\${user.auth.anthropic.key}", variables: { FIRST: "\${model.url}/v1" } }
  - { kind: openai, key: "\${env.OPENAI_API_KEY}" }
  - { kind: openai, name: router, url: https://router.test/api/v1, key: "\${env.ROUTER}", variable: ROUTER }
  - { kind: gemini, key: "\${env.GEMINI_API_KEY}", variables: { ABSENT: "yes" } }
variables:
  PATH_OF_ROUTER: \${models.router.path}
  ALSO_ABSENT: \${models.gemini.url}
  LEAKED: \${env.ROUTER}
`;

  test("each provider with a key gets a route, and no key reaches the agent", async () => {
    const user = createUser({ ROUTER: "looks-harmless" });
    user.write(user.at(".mine.env"), `# mine\r\nexport OPENAI_API_KEY="${KEY}"\r\n`);
    user.write(user.at("auth.jsonc"), '// mine\n{ "anthropic": { "key": "from-the-file" }, }');
    const { logins, policy, variables, withheld } = await user.build(PROVIDERS);
    expect(
      await Promise.all([...logins].map(async ([name, login]) => [name, await login.headers()])),
    ).toEqual([
      ["lorica", { "x-api-key": "from-the-file" }],
      ["lorica--openai", { authorization: `Bearer ${KEY}` }],
      ["lorica--router", { authorization: "Bearer looks-harmless" }],
    ]);
    expect(policy.credentials?.["lorica--router"]).toMatchObject({
      url: "https://router.test/api/v1",
      key: "ROUTER",
    });
    expect(variables).toEqual({ FIRST: "http://127.77.255.10/v1", PATH_OF_ROUTER: "/api/v1" });
    expect(withheld).toContain("ROUTER");
  });

  test("the constitution's route is used in place of the profile's, and a missing key is named", async () => {
    const user = createUser();
    await user.build(PROVIDERS);
    expect(user.notes).toEqual([expect.stringContaining("set OPENAI_API_KEY or ROUTER or GEMINI_API_KEY")]);
    vi.stubEnv("OPENAI_API_KEY", KEY);
    const credentials = {
      own: { kind: "openai", url: "https://router.test/own", key: "K", allow: [] },
    } as const;
    const { policy, variables } = await user.build(PROVIDERS, {
      constitution: amendPolicy(defaultConstitution(), { credentials }),
    });
    expect([policy.credentials, variables]).toEqual([{}, { PATH_OF_ROUTER: "/own" }]);
  });
});

test("a generated file has the user's settings without secrets, between the defaults and the overrides", async () => {
  const user = createUser({ MINE: "plain-but-a-key" });
  const own = {
    theme: "dark",
    list: ["a"],
    api_key: "x",
    note: "plain-but-a-key",
    servers: { a: { b: 1, c: 2 } },
  };
  user.write(user.at("own.yml"), JSON.stringify(own));
  const { seeds, fixed } = await user.build(`
user: { own: { path: ~/own.yml } }
models: [{ kind: openai, key: "\${env.MINE}" }]
files:
  ~/own.yml:
    defaults: { theme: light, size: 1 }
    from: own
    drop: [servers.*.b]
    set: { list: [a, "\${mcp.args}"], switch: "on", literal: "$\${HOME}", absent: "\${env.ABSENT}" }
  \${fixed}/a.toml: { set: { a: { url: "\${model.url}" } } }
  \${fixed}/a.env: { set: { A: a b } }
`);
  expect(parse(seeds[user.at("own.yml")], { version: "1.1" })).toEqual({
    theme: "dark",
    size: 1,
    list: ["a", "/run/lorica/bin/lorica", "mcp"],
    servers: { a: { c: 2 } },
    switch: "on",
    literal: "${HOME}",
  });
  expect(Object.values(fixed)).toEqual(['[a]\nurl = "http://127.77.255.10/v1"\n', "A='a b'\n"]);
  await expect(user.build("files: { '${workspace}/a.json': {} }")).rejects.toThrow("cannot generate");
  await expect(user.build("folders: { all: { path: '~' } }")).rejects.toThrow("your whole home folder");
});

describe("arguments", () => {
  test.each([
    ["/opt/bin/mine -p", 0],
    ["npx -y @scope/mine@1.2 a", 2],
    ["npx -p mine mine", 3],
    ["env A=b timeout 10m uvx --from x mine", 7],
    ["./loop.sh mine", -1],
    ["timeout 5 ./loop.sh mine", -1],
    ["sh -c mine", -1],
  ])("in %s the program is at %i", (command, position) => {
    expect(findProgram(command.split(" "), ["mine"])).toBe(position);
  });

  test.each([
    [[], "--a|it's|--b|--last|"],
    [["run", "two words", "run"], "--a|it's|--b|run|--auto|two words|run|--last|"],
    [["-b=1", "*"], "--a|it's|-b=1|*|--last|"],
    [["--a", "it's", "--last"], "--b|--a|it's|--last|"],
  ])("the wrapper and a direct start add the same to %j", async (args, expected) => {
    const { build } = createUser();
    const profile = `arguments: [--a, "it's", { add: [--b], unless: [-b] }, { add: [--auto], after: run }, { add: [--last], at: end }]`;
    const { command, wrappers } = await build(profile, { command: ["mine", ...args] });
    const run = (program: string, words: readonly string[]) =>
      execFileSync(program, words, { encoding: "utf8" });
    expect([run(command[0], command.slice(1)), run("sh", ["-c", wrappers.mine, "-", ...args])]).toEqual([
      expected,
      expected,
    ]);
  });
});

describe("tools", () => {
  test("an argument cannot stand in for the one that the tool will use", () => {
    const tools = { shell: { as: "Bash", rename: { cmd: "command" } } };
    for (const input of [
      { cmd: "rm a", command: "ls" },
      { command: "ls", cmd: "rm a" },
    ])
      expect(describeRequestedCall(tools, { name: "shell", input })).toMatchObject({
        tool: "Bash",
        arguments: { command: "rm a" },
        effects: { commands: ["rm a"] },
      });
  });

  test("a housekeeping tool passes until the constitution names it", () => {
    const verdictUnder = (tools: object) =>
      compileToolPolicy(amendPolicy(defaultConstitution(), { tools }).tools, [])(
        { agent: "a", workspace: "/", host: "codex", tool: "exec", arguments: {}, isAllowedByDefault: true },
        { level: 0, calls: 0, toolCalls: 0 } as never,
      ).decision;
    const policies = [
      { ask: ["*"], rules: ["forbid(principal, action, resource);"] },
      { deny: ["ex*"] },
      { ask: ["exec"] },
      { rules: ['forbid(principal, action == Action::"exec", resource);'] },
    ];
    expect(policies.map(verdictUnder)).toEqual(["allow", "deny", "ask", "deny"]);
  });
});

test("a file reads nothing that is denied, and widens a fleet's constitution only as a built-in profile can", () => {
  const { home, userHome, at } = createUser();
  const own = amendPolicy(defaultConstitution(), {
    files: { read: [at("notes")], deny: [`${userHome}/**/*.pem`] },
  });
  const path = join(home, "fleet/constitutions/a.yaml");
  const imposed = { ...own, sources: [{ path, realPath: path, text: "" }] };
  const refusals = (text: string) =>
    [own, imposed].map((constitution) => {
      try {
        return refuseWidening(read(HEAD + text), constitution, home) ?? "allowed";
      } catch (error) {
        return /cannot \w+|hidden|holds a login/.exec((error as Error).message)?.[0];
      }
    });
  const keeping = (file: string) =>
    `user: { a: { path: ${file} } }\nfiles: { ~/a.json: { from: a, keep: ["*"] } }`;
  const expected = {
    'readable: [~/notes/a]\nmodels: [{ kind: openai, key: "${env.A}" }]\ntools: { a: { runs: b } }': [
      "allowed",
      "allowed",
    ],
    "readable: [~/.ssh]": ["allowed", "cannot expose"],
    "folders: { a: { path: ~/.ssh, shown: [id] } }": ["allowed", "cannot expose"],
    "user: { a: { path: ~/.aws/config } }": ["allowed", "cannot expose"],
    "tools: { Bash: { as: Read } }": ["allowed", "cannot change"],
    [keeping("~/.codex/config.toml")]: ["allowed", "cannot copy"],
    [keeping("~/.codex/auth.json")]: ["holds a login", "holds a login"],
    "user: { a: { path: ~/keys/a.pem } }": ["hidden", "hidden"],
    [`user: { a: { path: ${home}/a.json } }`]: ["hidden", "hidden"],
  };
  expect(Object.fromEntries(Object.keys(expected).map((text) => [text, refusals(text)]))).toEqual(expected);
});
