// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the agents' settings refer to variables in this way.
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { readServerEntry } from "../../../../src/agents/hosts/setup/server-entry.js";
import { requestServers } from "../../../../src/agents/hosts/setup/servers.js";
import { loadFleetConstitution } from "../../../../src/policy/constitution/load.js";
import { fleetPath } from "../../../../src/policy/orders/fleet-files.js";
import { connectGateway } from "../../../support/mcp.js";
import { createWardedWorld, serve } from "../../../support/warded.js";
import { local, serveRemote } from "../../../warden/gate/servers.js";

const SECRET = "made-up-value-for-servers";
const VARIABLES: Record<string, string> = { TRACKER: SECRET, HOME: "/home/me" };
const read = (entry: Record<string, unknown>) => readServerEntry("a", entry, (name) => VARIABLES[name]);

describe("an entry", () => {
  test.each([
    ["Claude Code", { command: "run", args: ["${HOME}/x"], env: { TRACKER: "${TRACKER}" } }],
    ["Codex", { command: "run", args: ["/home/me/x"], env_vars: ["TRACKER", "UNSET"] }],
    ["Gemini CLI", { command: "run", args: ["$HOME/x"], env: { TRACKER: "$TRACKER" } }],
    ["OpenCode", { command: ["run", "{env:HOME}/x"], environment: { TRACKER: "{env:TRACKER}" } }],
    ["goose", { cmd: "run", args: ["${UNSET:-/home/me}/x"], envs: {}, env_keys: ["TRACKER"] }],
  ])("of a local server is read as %s writes it", (_, entry) => {
    const { command, variables, usedVariables } = read(entry);
    expect([command, variables, usedVariables]).toEqual([
      ["run", "/home/me/x"],
      { TRACKER: SECRET },
      ["TRACKER"],
    ]);
  });

  test.each([
    { type: "http", url: "https://a.test/mcp", headers: { authorization: "Bearer ${TRACKER}" } },
    { url: "https://a.test/mcp", bearer_token_env_var: "TRACKER" },
    { httpUrl: "https://a.test/mcp", headers: { authorization: "Bearer $TRACKER" } },
  ])("of a remote server is read from %j", (entry) => {
    const headers = { authorization: `Bearer ${SECRET}` };
    expect(read(entry)).toMatchObject({ url: "https://a.test/mcp", headers, secrets: [SECRET] });
  });

  test("has secrets in its arguments too, but its ordinary settings are none", () => {
    const args = ["--api-key", "plain-words", "postgres://me:other-words@db/app"];
    expect(read({ command: "run", args, env: { NODE_ENV: "production" } }).secrets).toEqual([
      "plain-words",
      "me:other-words",
    ]);
  });

  test.each([
    [{ command: "run", env: { A: "${UNSET}" } }, "needs the variable UNSET"],
    [{ type: "sse", url: "https://a.test" }, "the sse transport"],
    [{ url: "https://a.test", headersHelper: "print-token" }, "headersHelper"],
    [{ command: ["run"], environment: { A: "{file:~/token}" } }, "{file:...}"],
  ])("%j is refused", (entry, message) => expect(() => read(entry)).toThrow(message));
});

describe("--allow-mcp", () => {
  const profile = ["--profile", "claude-code"];
  const asEntry = ({ command: [command, ...args] }: { command: string[] }) => ({ command, args });

  test("a server gets its secrets and the run's hosts, keeps the user's rules, and shows no login", async () => {
    const [web, remote] = [await serve(), await serveRemote("stateless")];
    const world = createWardedWorld({ network: { allow: [web.host] } });
    const at = (name: string) => join(world.userHome, name);
    const [note, login] = ["notes/a.txt", ".codex/auth.json"].map((name) => world.write(at(name), "{}"));
    const mcpServers = {
      "my.files": {
        ...asEntry(local({}, "both", "/none", world.userHome)),
        env: { LOGIN: "${TRACKER}", API_KEY: "inline-words" },
      },
      plain: asEntry(local({}, "both", "/none", world.root)),
      remote: { type: "http", url: remote.url, headers: { Authorization: "Bearer inline-bearer" } },
    };
    world.write(at(".claude.json"), JSON.stringify({ mcpServers }));
    world.write(at(".claude/settings.json"), '{"permissions":{"deny":["mcp__my_files__write","Bash"]}}');
    const flags = [
      ...profile,
      "--allow-read",
      world.userHome,
      ...Object.keys(mcpServers).flatMap((name) => ["--allow-mcp", name]),
    ];
    const env = { TRACKER: SECRET };
    const gateway = await connectGateway(world, { confined: true, env, flags });

    expect(await gateway.call("my-files__read", { path: note })).toBe("{}");
    expect(await gateway.call("my-files__fetch", { url: web.url })).toBe("ok");
    for (const name of ["API_KEY", "LOGIN"])
      expect(await gateway.call("my-files__variable", { name })).toBe("[redacted]");
    for (const path of [login, at(".claude.json")])
      expect(await gateway.call("my-files__read", { path })).toMatch(/^error: E(ACCES|NOENT)/);
    expect(await gateway.call("my-files__write", { path: note, text: "" })).toContain("this tool is denied");
    expect(await gateway.call("plain__read", { path: note })).toBe("error: ENOENT");
    expect(await gateway.call("plain__variable", { name: "TRACKER" })).toBe("unset");
    expect(await gateway.call("remote__echo", { text: "inline-bearer" })).toBe("[redacted]");
    expect(remote.logins).toEqual(new Set(["Bearer inline-bearer"]));
    expect(gateway.stderr()).toContain(
      `server plain names ${world.root}; if it must read that, add --allow-read`,
    );
    await gateway.client.close();
    await world.wardensGone();

    const inside = await world.sh("env; cat ~/.claude.json ~/.claude/.claude.json", { env, flags });
    for (const secret of [SECRET, "inline-words", "inline-bearer"])
      expect([secret, inside.stdout.includes(secret), world.stored(secret)]).toEqual([secret, false, []]);
  });

  test("is refused for an unknown name, without a profile, and for settings that an agent could write", async () => {
    const world = createWardedWorld();
    const settings = world.write(
      join(world.userHome, ".claude.json"),
      '{"mcpServers":{"a":{"command":"true"}}}',
    );
    const refusal = async (...flags: string[]) => {
      const { code, stderr } = await world.sh("true", { flags });
      return `${code} ${stderr}`;
    };
    expect(await refusal(...profile, "--allow-mcp", "b")).toMatch(/^125 .*no server named b.*they have: a/s);
    expect(await refusal("--allow-mcp", "a")).toMatch(/^125 .*this run has no profile/s);
    await world.sh("true", { flags: ["--allow-write", settings] });
    expect(await refusal(...profile, "--allow-mcp", "a")).toMatch(/^125 .*an agent could have written/s);
  });

  test("cannot widen a fleet's constitution, and is not suggested under one", async ({ onTestFinished }) => {
    const world = createWardedWorld();
    vi.stubEnv("LORICA_HOME", world.home);
    onTestFinished(() => void vi.unstubAllEnvs());
    const path = join(fleetPath(world.home, "constitutions"), "a.yaml");
    const constitution = await loadFleetConstitution(
      { path, realPath: path, text: "{}" },
      world.workspace,
      {},
    );
    const notes: string[] = [];
    const request = (servers: string[]) =>
      requestServers(
        {
          sections: [{ servers: { a: { command: "true" } }, file: "/none" }],
          rules: { ask: [], deny: [] },
          variable: () => undefined,
        },
        {
          command: [],
          workspace: world.workspace,
          constitution,
          unattended: false,
          servers,
          onNote: (note) => notes.push(note),
        },
      );
    expect(() => request(["a"])).toThrow("so --allow-mcp cannot apply");
    expect(request([]).policy).toEqual({});
    expect(notes).toEqual([expect.stringMatching(/\(a\) stay outside; an operator can list one/)]);
  });
});
