import { expect, test } from "vitest";
import { type LedgerQuery, openLedger } from "../../src/ledger/public.js";
import { createWorld } from "../support/world.js";
import { entries } from "./chains.js";

test("records are found by parent, status and time, and by URI", async () => {
  const ledger = await openLedger({ home: createWorld().home, agent: "a" });
  const parent = await ledger.append({ trigger: { timestamp: "2026-05-01T10:00:00Z" } });
  const child = { parent_id: parent.id, outcome: { status: "failure" } };
  const second = await ledger.append({ ...child, trigger: { timestamp: "2026-05-01T12:00:00.5+02:00" } });
  await ledger.append({ ...child, type: "tool", trigger: { timestamp: "2026-05-01T10:00:01Z" } });
  const find = async (query: LedgerQuery) =>
    (await entries(ledger, query)).map(({ record }) => record.sequence);

  expect(await find({ parent: parent.id.toUpperCase() })).toEqual([1, 2]);
  expect(await find({ status: "failure", type: "tool" })).toEqual([2]);
  expect(await find({ until: new Date("2026-05-01T10:00:00Z") })).toEqual([0]);
  expect(await find({ since: "2026-05-01T11:00:00.5+01:00", until: "2026-05-01T10:00:00.9Z" })).toEqual([1]);
  for (const since of ["2026-05-01 10:00:00", "", new Date(Number.NaN)])
    await expect(find({ since })).rejects.toMatchObject({ code: "QUERY_INVALID" });

  for (const reference of [second.id, `sha3_${second.hash}`, "a/1", `a/sha3_${second.hash}#outcome`]) {
    expect((await ledger.resolve(`capsule://${reference}`))?.record).toEqual(second);
  }
  for (const reference of ["b/1", "a/3"])
    expect(await ledger.resolve(`capsule://${reference}`)).toBeUndefined();
  await ledger.close();
});
