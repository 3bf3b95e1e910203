import { hash } from "node:crypto";
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Database from "libsql";
import { expect, onTestFinished, vi } from "vitest";
import { createWorld, type Options, PROJECT } from "../support/world.js";

export const RELEASED = join(PROJECT, "test/released/0.1");
export const MADE = JSON.parse(readFileSync(join(RELEASED, "made.json"), "utf8"));
/** Where the maker worked. No test may act on it. */
export const OLD_WORKSPACE = "/home/user/project";
export const AS_KEEPER = { env: { LORICA_AGENT: "keeper", LORICA_VAULT_PASSPHRASE: MADE.passphrase } };

const TEN_YEARS_MS = 3653 * 86_400_000;

vi.setConfig({ testTimeout: 240_000 }); // Each test starts up to a dozen commands.

/** A copy of the folder, ten years after it was made. Commands run in `handed/`, for the agent `coder`. */
export function openCopy() {
  const world = createWorld();
  const at = (...names: string[]) => join(world.root, "copy", ...names);
  cpSync(RELEASED, at(), { recursive: true });
  for (const name of readdirSync(at("handed")).filter((each) => each.endsWith(".gz")))
    writeFileSync(at("handed", name.slice(0, -3)), gunzipSync(readFileSync(at("handed", name))));

  // These name files that Lorica would go and change.
  const moveToWorld = (folder: string): void => {
    for (const name of readdirSync(at(folder)).filter((each) => each.endsWith(".json"))) {
      const moved = readFileSync(at(folder, name), "utf8")
        .replace(/,"checksum":"\w+"}$/, "")
        .replaceAll("/home/user", world.userHome);
      writeFileSync(at(folder, name), `${moved},"checksum":"${hash("sha256", moved)}"}`);
    }
  };
  moveToWorld("home/running");
  const database = new Database(at("home/agents/coder/memory/memory.db"));
  database
    .prepare("UPDATE targets SET settings = json_set(settings, '$.path', ?)")
    .run([at("handed/coder.keys")]);
  database.close();
  // The model is not in the folder, and with its setting in place a search would need it.
  mkdirSync(at("aside"));
  renameSync(at("home/embeddings"), at("aside/embeddings"));

  const laterMs = MADE.madeMs + TEN_YEARS_MS;
  Object.assign(world.env, {
    LORICA_HOME: at("home"),
    LORICA_AGENT: "coder",
    LORICA_BACKUP_PASSPHRASE: "throwaway backup passphrase",
    NODE_OPTIONS: `--require ${JSON.stringify(join(PROJECT, "test/released/later.cjs"))}`,
    CLOCK_SHIFT_MS: String(laterMs - Date.now()),
  });
  vi.setSystemTime(laterMs);
  onTestFinished(() => void vi.useRealTimers());

  async function lorica(words: string, options?: Options) {
    const { code, stdout, stderr } = await world.lorica(words.split(" "), { cwd: at("handed"), ...options });
    expect(code, `${words}: ${stdout}${stderr}`).toBe(0);
    return stdout;
  }
  return {
    workspace: world.workspace,
    home: at("home"),
    at,
    moveToWorld,
    plant: world.write,
    lorica,
    json: async (words: string, options?: Options) => JSON.parse(await lorica(`${words} --json`, options)),
    read: (path: string) => readFileSync(at(path), "utf8"),
    remove: (path: string) => rmSync(at(path), { recursive: true }),
  };
}
