import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { type CapsuleDraft, type LedgerQuery, openLedger } from "../../src/ledger/public.js";
import { createWorld, finished } from "../support/world.js";
import { entries, STEPS, verdictOf, writerArguments } from "./chains.js";

function placeAt(url: string | undefined) {
  const world = createWorld();
  async function open(options = {}) {
    const ledger = await openLedger({ home: world.home, agent: "a", url, ...options });
    onTestFinished(() => ledger.close());
    return ledger;
  }
  return {
    world,
    open,
    exec: world.exec,
    start: world.start,
    writer: (body: string) => writerArguments("a", body, url),
    verdict: (...flags: string[]) =>
      verdictOf(world, "--agent", "a", ...(url ? ["--pg", url] : []), ...flags),
    async write(drafts: CapsuleDraft[]) {
      const ledger = await open();
      await Promise.all(drafts.map((draft) => ledger.append(draft)));
      const lines = (await entries(ledger)).map(({ json }) => json);
      await ledger.close();
      return lines;
    },
  };
}

/** Tests that every ledger backend must pass. `newUrl` gives an empty database, or nothing for SQLite. */
export function ledgerContract(newUrl: () => string | undefined) {
  const createPlace = () => placeAt(newUrl());

  test("a record is an unconfined claim of the agent unless it says otherwise", async () => {
    const ledger = await createPlace().open();
    await ledger.append({}); // The first record also announces the keys.
    const plain = await ledger.append({ context: { environment: { cwd: "/" } } });
    const lorica = { version: 1, source: "claim", confined: false };
    expect(plain.context).toEqual({ agent_id: "a", session_id: null, environment: { cwd: "/", lorica } });
    const context = { agent_id: "b", session_id: "s", environment: { lorica: { source: "kernel" } } };
    const observed = await ledger.append({ context });
    expect(observed.context).toEqual(context);
    expect((await entries(ledger, { afterSequence: 0 })).map(({ record }) => record)).toEqual([
      plain,
      observed,
    ]);
  });

  test("appends in flight keep the order and the values of their calls, and close waits for them", async () => {
    const place = createPlace();
    const ledger = await place.open();
    const result = { step: 0 };
    const appends = [];
    for (; result.step < 600; result.step++) appends.push(ledger.append({ outcome: { result } }));
    await ledger.close();
    expect(await place.verdict()).toMatchObject({ code: 0, total_capsules: 600 });
    for (const [step, record] of (await Promise.all(appends)).entries()) {
      expect(record).toMatchObject({ sequence: step, outcome: { result: { step } } });
    }
    await expect(ledger.append({})).rejects.toMatchObject({ code: "LEDGER_CLOSED" });
  });

  test("a refused record does not harm those that share its commit", async () => {
    const place = createPlace();
    const ledger = await place.open();
    const { id } = await ledger.append({});
    const drafts = [{}, { id }, { parent_id: "7" }, {}];
    expect(await Promise.allSettled(drafts.map((draft) => ledger.append(draft)))).toMatchObject([
      { value: { sequence: 1 } },
      { reason: { code: "RECORD_DUPLICATE" } },
      { reason: { code: "RECORD_INVALID" } },
      { value: { sequence: 2 } },
    ]);
    expect(await place.verdict()).toMatchObject({ code: 0, total_capsules: 3 });
  });

  test("awkward values are stored, found and verified after a reload", async () => {
    const place = createPlace();
    const session = "a\0b\ud83d";
    const result = { error: undefined, at: new Date(0), title: "half \ud83d" };
    await place.write([{ context: { session_id: session }, outcome: { result } }, { domain: "" }]);
    expect(await entries(await place.open(), { session })).toMatchObject([
      { record: { outcome: { result: { at: "1970-01-01T00:00:00.000Z", title: "half \ufffd" } } } },
    ]);
    expect(await place.verdict()).toMatchObject({ code: 0, total_capsules: 2 });
  });

  test("read filters, orders and limits across pages, and sees later appends", async () => {
    const place = createPlace();
    const ledger = await place.open();
    const sequences = async (query: LedgerQuery): Promise<number[]> =>
      (await entries(ledger, query)).map(({ record }) => record.sequence);
    expect(await sequences({})).toEqual([]);
    const all = Array.from({ length: 1100 }, (_, n) => n);
    const drafts = all.map((n) => ({
      type: n % 5 ? ("tool" as const) : ("kill" as const),
      domain: `d${n % 3}`,
      context: { session_id: `s${n % 2}` },
    }));
    await place.write(drafts);
    expect(await sequences({ session: "s1" })).toEqual(all.filter((n) => n % 2 === 1));
    expect(await sequences({ session: "s0", domain: "d0", type: "kill" })).toEqual(
      all.filter((n) => n % 30 === 0),
    );
    expect(await sequences({ newestFirst: true, afterSequence: 9 })).toEqual(all.slice(10).reverse());
    expect(await sequences({ afterSequence: 0, limit: 513 })).toEqual(all.slice(1, 514));
    expect(await sequences({ limit: 0 })).toEqual([]);
    await expect(sequences({ limit: -1 })).rejects.toMatchObject({ code: "QUERY_INVALID" });
    await place.exec(process.execPath, place.writer("await ledger.append({});"));
    expect(await sequences({ afterSequence: 1099 })).toEqual([1100]);
  });

  test("processes that start together make one key and one chain", async () => {
    const place = createPlace();
    const body = `for (let n = 0; n < 50; n++) await ledger.append({ domain: String(process.pid) });
    await ledger.close();`;
    const results = await Promise.all(
      [1, 2, 3, 4].map(() => place.exec(process.execPath, place.writer(body))),
    );
    expect(results).toMatchObject(results.map(() => ({ code: 0, stderr: "" })));
    expect(await place.verdict()).toMatchObject({ code: 0, total_capsules: 200 });
  });

  test("a writer killed at work loses nothing that it acknowledged", async () => {
    const place = createPlace();
    const body = "for (;;) console.log((await ledger.append({})).hash);";
    const writer = place.start(process.execPath, place.writer(body));
    const result = finished(writer);
    await once(writer.stdout, "data");
    expect(await place.verdict()).toMatchObject({ code: 0 });
    writer.kill("SIGKILL");
    const acknowledged = (await result).stdout.split("\n").slice(0, -1);
    const lines = await place.write(STEPS);
    expect(lines.slice(0, acknowledged.length).map((line) => JSON.parse(line).hash)).toEqual(acknowledged);
    expect(await place.verdict()).toMatchObject({ code: 0 });
  });

  test("records are found by parent, status and time, and by URI", async () => {
    const ledger = await createPlace().open();
    const parent = await ledger.append({ trigger: { timestamp: "2026-05-01T10:00:00Z" } });
    const child = { parent_id: parent.id, outcome: { status: "failure" } };
    const second = await ledger.append({ ...child, trigger: { timestamp: "2026-05-01T12:00:00.5+02:00" } });
    await ledger.append({ ...child, type: "tool", trigger: { timestamp: "2026-05-01T10:00:01Z" } });
    const find = async (query: LedgerQuery) =>
      (await entries(ledger, query)).map(({ record }) => record.sequence);

    expect(await find({ parent: parent.id.toUpperCase() })).toEqual([1, 2]);
    expect(await find({ status: "failure", type: "tool" })).toEqual([2]);
    expect(await find({ until: new Date("2026-05-01T10:00:00Z") })).toEqual([0]);
    expect(await find({ since: "2026-05-01T11:00:00.5+01:00", until: "2026-05-01T10:00:00.9Z" })).toEqual([
      1,
    ]);
    for (const since of ["2026-05-01 10:00:00", "", new Date(Number.NaN)])
      await expect(find({ since })).rejects.toMatchObject({ code: "QUERY_INVALID" });

    for (const reference of [second.id, `sha3_${second.hash}`, "a/1", `a/sha3_${second.hash}#outcome`]) {
      expect((await ledger.resolve(`capsule://${reference}`))?.record).toEqual(second);
    }
    for (const reference of ["b/1", "a/3"])
      expect(await ledger.resolve(`capsule://${reference}`)).toBeUndefined();
  });

  test("a search by time finds every record of a long chain, though times go backwards", async () => {
    const place = createPlace();
    const seconds = Array.from({ length: 3300 }, (_, n) => ({ 5: 3000, 3290: 7 })[n] ?? n);
    const at = (second: number) => new Date(Date.UTC(2026, 0, 1, 0, 0, second));
    await place.write(seconds.map((second) => ({ trigger: { timestamp: at(second) } })));
    const ledger = await place.open();
    for (const [since, until] of [
      [3, 8],
      [1023, 1024],
      [2999, 3073],
      [3299, 9999],
      [5000, 6000],
    ]) {
      const found = await entries(ledger, { since: at(since), until: at(until), newestFirst: true });
      const expected = seconds.flatMap((second, n) => (second >= since && second <= until ? n : []));
      expect(found.map(({ record }) => record.sequence)).toEqual(expected.reverse());
    }
    expect(await place.verdict()).toMatchObject({ code: 0 });
  });

  test("records of a megabyte, and names too long for an index, are stored and found", async () => {
    const place = createPlace();
    const [session, result] = [randomBytes(8000).toString("hex"), "é".repeat(500_000)];
    await place.write(
      Array.from({ length: 7 }, () => ({ context: { session_id: session }, outcome: { result } })),
    );
    const ledger = await place.open();
    expect(await entries(ledger, { session })).toHaveLength(7);
    expect(await entries(ledger, { session: session.slice(0, -1) })).toEqual([]);
    expect(await place.verdict()).toMatchObject({ code: 0, total_capsules: 7 });
  });

  test("a checkpoint covers what came before it, across a change to post-quantum keys", async () => {
    const place = createPlace();
    await expect((await place.open()).checkpoint()).rejects.toMatchObject({ code: "LEDGER_EMPTY" });
    await place.write(STEPS);
    const early = await (await place.open()).checkpoint();
    const ledger = await place.open({ postQuantum: true });
    expect(await ledger.append({})).toMatchObject({
      sequence: 5,
      signature_pq: expect.stringMatching(/^[0-9a-f]{6618}$/),
    });
    const late = await ledger.checkpoint();
    expect([early, late].map((note) => note.split("\n")[1])).toEqual(["4", "6"]);
    const flags = [early, late].flatMap((note, at) => [
      "--checkpoint",
      place.world.write(`${at}.note`, note),
    ]);
    expect(await place.verdict(...flags)).toMatchObject({ code: 0, total_capsules: 6 });
  });
}
