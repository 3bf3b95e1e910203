import { existsSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { watch } from "./confined.js";
import { PEERS } from "./peers.js";
import { createWardedWorld, said } from "./warded.js";
import { type Options, PROJECT, type World } from "./world.js";

export const PEER = join(PEERS, "openclaw");
export const MODEL_PORT = 8400;

/** A user who has OpenClaw's state folder, and whose agent is called "openclaw" unless a test says otherwise. */
export function createClawWorld(constitution: object = {}) {
  const world = createWardedWorld(constitution);
  Object.assign(world.env, { LORICA_AGENT: "openclaw" });
  const state = join(world.userHome, ".openclaw");
  const file = join(state, "openclaw.json");

  function attempt(verb: "install" | "uninstall", given: object = {}, options?: Options) {
    const flags = Object.entries(given).flatMap(([name, value]) => [`--${name}`, value]);
    return world.lorica(["hook", verb, "openclaw", ...flags], options);
  }

  function begin(script: string) {
    const host = JSON.stringify(join(PROJECT, "test/support/openclaw-host.mjs"));
    const start = `import { end, fire, recall, say, use } from ${host};`;
    const child = world.start(process.execPath, ["--input-type=module"]);
    child.stdin.end(start + script);
    return watch(child);
  }

  return {
    ...world,
    begin,
    /** Runs a script as a stand-in for OpenClaw, and returns its output and the plugin's messages. */
    async host(script: string) {
      const { code, stdout, stderr } = await begin(script).done;
      expect(code, stderr).toBe(0);
      return { said: said(stdout), told: stderr };
    },
    configure: (config: object) =>
      world.write(file, JSON.stringify({ plugins: { entries: { lorica: { config } } } })),
    state,
    file,
    attempt,
    text: () => (existsSync(file) ? readFileSync(file, "utf8") : undefined),
    /** Runs a set-up that must succeed, and returns its messages. */
    async hook(...args: Parameters<typeof attempt>) {
      const result = await attempt(...args);
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return result.stdout;
    },
  };
}

/**
 * A scripted model, in a network with nothing but a loopback. OpenClaw keeps logs and locks in /tmp whatever its HOME
 * is, so what runs beside the model has a /tmp of its own too.
 */
export async function startModel(world: World, script: object) {
  const temp = join(world.root, "temp");
  const kept = [world.root, PROJECT, realpathSync(PEER)].filter((path) => path.startsWith("/tmp/"));
  const setup = [
    "ip link set lo up",
    `mkdir -p ${temp}/tmp`,
    ...kept.map((path) => `mkdir -p ${temp}${path}; mount --bind ${path} ${temp}${path}`),
    `mount --rbind ${temp}/tmp /tmp`,
    `exec node ${PROJECT}/test/support/openclaw-model.mjs ${MODEL_PORT} "$0"`,
  ];
  const unshare = [
    "--map-root-user",
    "--mount",
    "--net",
    "sh",
    "-ec",
    setup.join("; "),
    JSON.stringify(script),
  ];
  const model = watch(world.start("unshare", unshare));
  await model.until("listening");
  const enter = ["--target", `${model.child.pid}`, "--user", "--mount", "--net", "--preserve-credentials"];
  const env = {
    PATH: [join(PEER, "node/bin"), join(PEER, "node_modules/.bin"), process.env.PATH].join(":"),
    NODE_DISABLE_COMPILE_CACHE: "1",
    OPENCLAW_NO_AUTO_UPDATE: "1",
    OPENCLAW_DISABLE_BONJOUR: "1",
    OPENCLAW_SKIP_CHANNELS: "1",
  };
  return {
    requests: () => said(model.output()),
    /** Has the scripted Telegram deliver a message, and resolves once the bot has answered it. */
    async tell(message: object) {
      const answers = () => model.output().split("\nsent ").length;
      const before = answers();
      model.child.stdin.write(`${JSON.stringify(message)}\n`);
      await vi.waitUntil(() => answers() > before, { timeout: 280_000, interval: 100 });
    },
    beside: (folder: string, command: string[]) =>
      watch(world.start("nsenter", [...enter, "env", "-C", folder, ...command], { env })),
  };
}
