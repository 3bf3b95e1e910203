// Whoever holds a chain's key can seal a record of any shape. No reader may crash on one, and all must agree.
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { TrackRecordCounter } from "../../src/agents/loop/track-record.js";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { LogScanner } from "../../src/memory/rules/log-scanner.js";
import { decode, requireAs } from "../../src/record/decode.js";
import { freeTextOf } from "../../src/record/encode.js";
import { examineRecord } from "../../src/record/proof/examine.js";
import { readRunNeeds } from "../../src/sandbox/boundary/needs.js";
import { standaloneLine } from "../../src/ui/cli/log/log.js";
import { readRunChanges } from "../../src/ui/console/changes.js";
import { LocalBackend } from "../../src/ui/console/local/backend.js";
import { readRunHistory } from "../../src/ui/console/runs.js";
import { readRecordDetail } from "../../src/ui/console/timeline.js";
import { ActionReader } from "../../src/ui/log-formats/actions.js";
import { csvRow } from "../../src/ui/log-formats/csv.js";
import { ocsfLines } from "../../src/ui/log-formats/ocsf.js";
import { ReportTotals } from "../../src/ui/web/report/totals.js";
import { writeChain } from "../ledger/chains.js";
import { createWorld } from "../support/world.js";
import { rowsOf } from "../ui/exports/csv.js";
import { OPENING } from "../ui/exports/records.js";
import { exported } from "../ui/otel/support.js";
import { anyDraft, anyEvent, draftOf, RUN, spoiled } from "./arbitraries.js";

const SEED = { seed: 18 };
const timed = (draft) => ({
  ...draft,
  trigger: { ...draft.trigger, timestamp: "2026-05-01T09:00:00+00:00" },
});
const digestOf = (records: unknown[]) => {
  const header = { from: 0, to: records.length, selection: { run: RUN.id }, policies: {}, texts: {} };
  const digest = new ReportTotals({ header });
  for (const record of records) digest.add(record, true);
  return digest;
};

test("an event comes back whole with its kept text, and the record holds none of that text", () => {
  fc.assert(
    fc.property(anyEvent, (given) => {
      const event = JSON.parse(JSON.stringify({ ...given, model: undefined }));
      const draft = timed(draftOf(event));
      expect(JSON.stringify(draft)).not.toMatch(/"(?:freeText|argv)"/);
      expect(decode(draft, freeTextOf(event))).toMatchObject(event);
    }),
    { ...SEED, numRuns: 1000 },
  );
});

test("a record with any part missing or mistyped has a line in every view", () => {
  const ocsfLine = ocsfLines("a");
  fc.assert(
    fc.property(anyDraft.map(timed).chain(spoiled), (record) => {
      const event = decode(record);
      const actions = new ActionReader().actionsOf(event);
      expect(actions).not.toEqual([]);
      for (const action of actions) {
        expect(csvRow(action)).toMatch(/^(?:"(?:[^"\r\n]|"")*",){18}"(?:[^"\r\n]|"")*"\r\n$/);
        expect(JSON.parse(ocsfLine(action)).time).toSatisfy(Number.isInteger);
      }
      expect(standaloneLine(event)).toContain(
        `${event.source}, ${event.confined ? "confined" : "unconfined"})`,
      );
      expect(digestOf([record]).counts.unread).toBe(Number(["malformed", "newer"].includes(event.kind)));
      new TrackRecordCounter().add(record);
    }),
    { ...SEED, numRuns: 1500 },
  );
});

test("every reader gives the same account of malformed, foreign and newer records", async () => {
  const world = createWorld();
  const opening = { ...draftOf({ ...OPENING, kind: "run/open", program: "agent" }), id: RUN.id };
  // A run's log ends at its closing record, and a second opening record would start it again.
  const isWithinRun = (draft) => !["run/open", "run/close"].includes(decode(timed(draft)).kind);
  const drafts = fc.sample(anyDraft.filter(isWithinRun), { ...SEED, numRuns: 400 });
  const { lines } = await writeChain(world, "clerk", [opening, ...drafts]);
  const records = lines.map((line) => JSON.parse(line));
  const events = records.map((record) => decode(record));
  const sequencesOf = (kind: string) => events.flatMap((event, at) => (event.kind === kind ? at : []));
  const [malformed, newer] = [sequencesOf("malformed"), sequencesOf("newer")];
  for (const found of [malformed, newer, sequencesOf("foreign")]) expect(found.length).toBeGreaterThan(20);

  const log = async (...flags: string[]) => {
    const result = await world.lorica(["log", "--agent", "clerk", ...flags]);
    expect(result, result.stderr).toMatchObject({ code: 0, stderr: "" });
    return result.stdout;
  };
  for (const logText of [await log(), await log("--verbose")]) {
    const named = (words: string) =>
      [...logText.matchAll(new RegExp(`record (\\d+) \\S+ ${words}`, "g"))].map(([, at]) => Number(at));
    expect([named("cannot be read"), named("is from a later")]).toEqual([malformed, newer]);
  }

  const rows = rowsOf(await log("--format", "csv"));
  const rowsWith = (action: string) =>
    rows.filter((row) => row.action === action).map(({ sequence }) => Number(sequence));
  expect([rowsWith("malformed"), rowsWith("newer")]).toEqual([malformed, newer]);
  const ocsf = (await log("--format", "ocsf"))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line).unmapped);
  const { spans } = await exported(world);
  const at = (uri: string) => records.findIndex(({ hash }) => uri.endsWith(hash));
  const spansNamed = (name: string) =>
    spans.filter((span) => span.name === name).map((span) => at(span["lorica.capsule.uri"]));
  expect([spansNamed("malformed record"), spansNamed("newer record")]).toEqual([malformed, newer]);

  const suspects = { level: "signatures", ed25519: [], mlDsa: undefined } as const;
  const accounts = [
    ...rows.map(({ hash, source, confined }) => [at(hash), source, confined === "true"]),
    ...ocsf.map(({ hash, source, confined }) => [at(hash), source, confined]),
    ...spans.map((span) => [at(span["lorica.capsule.uri"]), span["lorica.source"], span["lorica.confined"]]),
    ...lines.map((text, index) => [
      index,
      events[index].source,
      examineRecord({ text }, suspects, NODE_PRIMITIVES).confined,
    ]),
  ];
  expect(accounts).toEqual(accounts.map(([index]) => [index, events[index].source, events[index].confined]));

  const backend = new LocalBackend(world.home);
  onTestFinished(() => backend.close());
  const chain = backend.chain("clerk");
  const details = await Promise.all(records.map((_, index) => readRecordDetail(chain, index)));
  const shownAs = (verb: string) => details.flatMap(({ row }) => (row.verb === verb ? row.sequence : []));
  expect([shownAs("malformed"), shownAs("newer")]).toEqual([malformed, newer]);
  expect(details.map(({ row }) => row.voice === "claim")).toEqual(
    events.map(({ source, kind }) => source === "claim" && kind !== "gate/held" && kind !== "gate/refusal"),
  );
  expect((await readRunHistory(chain)).runs).toMatchObject([{ id: RUN.id }]);
  await readRunChanges(chain, RUN.id, undefined);
  expect(digestOf(records).counts.unread).toBe(malformed.length + newer.length);

  const { ledger } = backend.agent("clerk");
  await readRunNeeds(ledger, events[0]);
  const scanner = new LogScanner(world.home, "clerk", ledger);
  onTestFinished(() => scanner.close());
  expect((await scanner.since(-1)).cursor).toBe(drafts.length);
  expect(await world.lorica(["report", "--agent", "clerk", "--out", "report.html"])).toMatchObject({
    code: 0,
  });
  expect(await world.lorica(["verify", "--agent", "clerk", "report.html"])).toMatchObject({ code: 0 });
});

test("an activity record with no events is malformed, and a level that cannot be read stops whatever needs it", () => {
  const activity = timed(draftOf({ kind: "run/activity", events: [] }));
  activity.context.environment.lorica.events = undefined;
  expect(decode(activity)).toMatchObject({ kind: "malformed", field: "events", source: "kernel" });
  const level = timed(draftOf({ kind: "containment", standing: { level: 9 } }));
  expect(() => requireAs(level, "containment")).toThrow("has no valid standing.level");
  level.context.environment.lorica.version = 2;
  expect(() => requireAs(level, "containment")).toThrow("is from a later Lorica");
});
