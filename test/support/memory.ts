import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, onTestFinished } from "vitest";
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
export function createMemoryWorld() {
  const world = createWorld();
  Object.assign(world.env, { LORICA_AGENT: "a" });
  const folder = join(world.home, "agents/a/memory");
  const memory = (args: string[], options?: Options) => world.lorica(["memory", ...args], options);
  return {
    ...world,
    folder,
    memory,
    async open(agent = "a") {
      const opened = await openMemory({ home: world.home, agent });
      onTestFinished(() => opened.close());
      return opened;
    },
    /** What a command that must succeed prints with --json. */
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
