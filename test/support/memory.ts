import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, onTestFinished, vi } from "vitest";
import { openMemory } from "../../src/memory/public.js";
import { createWorld, type Options } from "./world.js";

export const note = (content: string, more = {}) => ({ messages: [{ role: "user", content }], ...more });

export const contents = (hits: { content: string }[]) => hits.map(({ content }) => content);

/** Every byte of every file under a folder. */
export function bytesUnder(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  return Buffer.concat(files.map((file) => readFileSync(join(file.parentPath, file.name))));
}

/** A world whose agent is called "a". */
export function createMemoryWorld(blocks?: string) {
  const world = createWorld();
  Object.assign(world.env, { LORICA_AGENT: "a" });
  const folder = join(world.home, "agents/a/memory");
  const memory = (args: string[], options?: Options) => world.lorica(["memory", ...args], options);
  return {
    ...world,
    folder,
    memory,
    async open(agent = "a") {
      const opened = await openMemory({ home: world.home, agent, blocks });
      onTestFinished(() => opened.close());
      return opened;
    },
    /** Resolves once no block is waiting to be moved out of the local store. */
    async settled() {
      const local = () => this.sql("SELECT position FROM blocks WHERE bytes IS NOT NULL");
      if (blocks) await vi.waitFor(() => expect(local()).toEqual([]), { timeout: 60_000, interval: 100 });
    },
    /** Runs a command that must succeed, and returns its output. */
    async must(args: string[], options?: Options) {
      const result = await memory(args, options);
      expect(result, `${args.join(" ")}: ${result.stderr}`).toMatchObject({ code: 0 });
      return result.stdout;
    },
    /** Runs a command that must fail, and returns its error output. */
    async refusal(args: string[], options?: Options) {
      const result = await memory(args, options);
      expect(result, `${args.join(" ")}: ${result.stdout}`).toMatchObject({ code: 2 });
      return result.stderr;
    },
    /** Writes an agent's card to NAME.card, and returns its DID. */
    async card(agent: string) {
      await memory(["card", "--agent", agent, "--out", `${agent}.card`]);
      return JSON.parse(readFileSync(join(world.workspace, `${agent}.card`), "utf8")).id as string;
    },
    /** The texts of all of an agent's memories. */
    async texts(options?: Options, agent = "a") {
      const { stdout, stderr } = await memory(["export", "--agent", agent], options);
      expect(stderr).toBe("");
      return JSON.parse(stdout).flatMap(({ messages }) => contents(messages));
    },
    /** Runs a command that must succeed with --json, and returns the parsed output. */
    async json(...args: string[]) {
      const result = await memory([...args, "--json"]);
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return JSON.parse(result.stdout);
    },
    sql(statement: string) {
      const database = new Database(join(folder, "memory.db"));
      try {
        const prepared = database.prepare(statement);
        return statement.startsWith("SELECT") ? prepared.all() : [prepared.run()];
      } finally {
        database.close();
      }
    },
  };
}
