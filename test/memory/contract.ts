import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bytesUnder, contents, type createMemoryWorld, note } from "../support/memory.js";

/** Tests that every block store must pass. The world's `settled` resolves once blocks are stored. */
export function memoryContract(createWorld: () => ReturnType<typeof createMemoryWorld>) {
  test("a memory comes back whole, in another process too, and its CID is in the chain", async () => {
    const world = createWorld();
    const message = {
      id: "m1",
      role: "user",
      name: "Operator",
      time: "2026-05-01T09:30:00.000Z",
      content: "I drink\n\tsencha 🍵",
    };
    const { cid } = await (await world.open()).add({ session: "s", messages: [message] });
    await world.settled();
    expect(cid).toMatch(/^bafkrei[a-z2-7]{52}$/);
    expect(await world.json("search", "drinking")).toEqual([
      { cid, session: "s", ...message, score: expect.any(Number) },
    ]);
    expect((await world.lorica(["log", "--json"])).stdout).toContain(cid);
    expect(await world.json("status")).toMatchObject({
      head: cid,
      memories: 1,
      identity: expect.stringMatching(/^did:key:/),
    });
    expect((await world.lorica(["verify"])).code).toBe(0);
  });

  test("any text survives", async () => {
    const world = createWorld();
    const memory = await world.open();
    const texts = fc.string({ unit: "binary", minLength: 1 }).filter((text) => text.trim() !== "");
    const property = fc.asyncProperty(texts, async (text) => {
      const { cid } = await memory.add(note(text));
      expect((await memory.get(cid))?.messages[0].content).toBe(text);
      await memory.search(text);
    });
    await fc.assert(property, { seed: 5, numRuns: 60 });
    await world.settled();
    expect(await world.texts()).toHaveLength(60);
  });

  test("no text, term, name or session is stored in plaintext, with a stored index too", async () => {
    const world = createWorld();
    const memory = await world.open();
    const messages = Array.from({ length: 2100 }, () => ({
      role: "confidant",
      name: "Quillon",
      content: "zanzibar marmalade",
    }));
    await memory.add({ session: "xylophone", messages });
    await world.settled();
    expect(await memory.search("zanzibar")).toHaveLength(10);
    expect(world.sql("SELECT first FROM segments")).toHaveLength(1);
    expect(bytesUnder(world.home).toString("latin1")).not.toMatch(/zanzib|marmal|quillon|xyloph|confidant/i);
    for (const file of ["memory.db", "shares", "vault.key"])
      expect(statSync(join(world.folder, file)).mode & 0o077).toBe(0);
  });

  test("by age and by expiry", async () => {
    const world = createWorld();
    const memory = await world.open();
    const old = await memory.add(note("old plum"));
    await sleep(5);
    const before = Date.now();
    await memory.add(note("lasting plum", { expires: before + 3_600_000 }));
    await memory.add(note("brief plum", { expires: before + 50 }));
    await sleep(60);
    await world.settled();
    expect(await memory.forget({ before })).toEqual([old.cid]);
    expect(contents(await memory.search("plum"))).toEqual(["lasting plum"]);
    expect(await world.json("verify")).toMatchObject({ valid: true, forgotten: 2 });
  });
}
