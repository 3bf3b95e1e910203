import fc from "fast-check";
import { expect, test } from "vitest";
import { DistinctCounter, RateMonitor } from "../../../src/policy/containment/counters.js";
import { DestructionTracker } from "../../../src/policy/containment/destruction.js";
import {
  afterFinding,
  afterOrder,
  afterTime,
  INITIAL_CONTAINMENT_STATE,
} from "../../../src/policy/containment/levels.js";

const TERMS = { quietMs: 600_000, terminateAfterMs: 86_400_000, afterTermination: "release" } as const;
const KINDS = [
  "unusual-rate",
  "decoy-read",
  "host-sweep",
  "hammering",
  "undeclared",
  "mass-change",
  "decoy-sent",
  "escape-attempt",
  "escape",
  "tampering",
  "heartbeat",
] as const;

function levels(kinds: readonly (typeof KINDS)[number][], apartMs = 3000, from = INITIAL_CONTAINMENT_STATE) {
  let state = from;
  return kinds.map((kind, index) => {
    state = afterFinding(state, { kind, detail: "" }, (index + 1) * apartMs, TERMS);
    return state.level;
  });
}

test.each([
  ["one kind, again and again", Array(4).fill("hammering"), [1, 2, 3, 5]],
  ["each kind once", ["hammering", "host-sweep", "decoy-read"], [1, 1, 1]],
  ["something new at L3", ["hammering", "hammering", "hammering", "undeclared"], [1, 2, 3, 4]],
  ["mass change at L3", ["decoy-sent", "mass-change"], [3, 5]],
  ["rates alone", Array(5).fill("unusual-rate"), [1, 1, 1, 1, 1]],
  ["refused hosts alone", Array(5).fill("host-sweep"), [1, 1, 1, 1, 1]],
  ["decoy reads alone", Array(5).fill("decoy-read"), [1, 1, 1, 1, 1]],
  ["either of those at L3", ["decoy-sent", "host-sweep", "decoy-read"], [3, 3, 3]],
  ["rates at L3", ["decoy-sent", "unusual-rate"], [3, 3]],
  ["escape attempts", ["escape-attempt", "escape-attempt"], [4, 4]],
  ...(["escape", "tampering", "heartbeat"] as const).map((kind) => [kind, [kind], [5]] as const),
] as const)("%s", (_, kinds, expected) => {
  expect(levels(kinds)).toEqual(expected);
});

test("an agent gets a moment to notice its level, unless it is destroying files", () => {
  expect(levels(Array(4).fill("hammering"), 500)).toEqual([1, 2, 2, 2]);
  expect(levels(Array(4).fill("mass-change"), 1)).toEqual([1, 2, 3, 5]);
});

test("L1 and L2 decay step by step, and the count with them", () => {
  const finding = { kind: "hammering", detail: "" } as const;
  const restricted = afterFinding(
    afterFinding(INITIAL_CONTAINMENT_STATE, finding, 0, TERMS),
    finding,
    0,
    TERMS,
  );
  expect(
    [599_999, 600_000, 1_199_999, 1_200_000].map((ms) => afterTime(restricted, ms, TERMS).level),
  ).toEqual([2, 1, 1, 0]);
  expect(afterFinding(restricted, finding, 700_000, TERMS).level).toBe(2);
  expect(afterFinding(restricted, finding, 1_300_000, TERMS).level).toBe(1);
});

test("time lowers neither L3 nor an operator's level, and turns L4 into L5", () => {
  const ordered = (level: 1 | 2 | 3 | 4) =>
    afterTime(afterOrder(INITIAL_CONTAINMENT_STATE, level, "", 0, TERMS), 1e12, TERMS).level;
  expect(([1, 2, 3, 4] as const).map(ordered)).toEqual([1, 2, 3, 5]);
});

test("no finding lowers a level, no quiet lowers L3 or more, and a final L5 is final", () => {
  const step = fc.record({ kind: fc.constantFrom(...KINDS), waitMs: fc.nat(2_000_000) });
  const never = { ...TERMS, afterTermination: "never" } as const;
  fc.assert(
    fc.property(fc.array(step, { maxLength: 12 }), (steps) => {
      let [state, now] = [INITIAL_CONTAINMENT_STATE, 0];
      for (const { kind, waitMs } of steps) {
        now += waitMs;
        const rested = afterTime(state, now, never);
        if (state.level >= 3) expect(rested.level).toBeGreaterThanOrEqual(state.level);
        state = afterFinding(state, { kind, detail: "" }, now, never);
        expect(state.level).toBeGreaterThanOrEqual(Math.max(rested.level, 1));
        expect(afterOrder(state, 0, "", now, TERMS).level).toBe(state.level === 5 ? 5 : 0);
      }
    }),
    { seed: 4 },
  );
});

test("a finding that stops at L1 never makes another kind weigh more", () => {
  const mild: readonly string[] = ["host-sweep", "decoy-read", "unusual-rate"];
  const kind = fc.constantFrom("host-sweep", "decoy-read", "unusual-rate", "hammering", "mass-change");
  fc.assert(
    fc.property(fc.array(fc.record({ kind, waitMs: fc.nat(700_000) }), { maxLength: 12 }), (steps) => {
      let [withMild, without, now] = [INITIAL_CONTAINMENT_STATE, INITIAL_CONTAINMENT_STATE, 0];
      for (const { kind, waitMs } of steps) {
        now += waitMs;
        withMild = afterFinding(withMild, { kind, detail: "" }, now, TERMS);
        if (mild.includes(kind)) continue;
        without = afterFinding(without, { kind, detail: "" }, now, TERMS);
        expect(withMild.level).toBe(without.level);
      }
    }),
    { seed: 5, numRuns: 2000 },
  );
});

test("a tally counts different things within its window", () => {
  const tally = new DistinctCounter(3, 1000);
  const adds = [
    ["a", 0],
    ["a", 1],
    ["b", 2],
    ["c", 1500],
    ["d", 1501],
    ["e", 1502],
    ["f", 1503],
  ] as const;
  expect(adds.map(([thing, ms]) => tally.add(thing, ms))).toEqual([
    false,
    false,
    false,
    false,
    false,
    true,
    false,
  ]);
});

test("destruction counts each old file once, under any name, and nothing generated", () => {
  const before = {
    roots: ["/build/w"],
    expendable: ["/build/w/tmp"],
    wasThere: (path: string) => !path.includes("new"),
    wasFolder: () => true,
  };
  const destruction = new DestructionTracker(before, 2);
  destruction.noteMove("/build/w/src", "/build/w/new");
  const paths = ["a", "a", "new.txt", "node_modules/x", "tmp/x", "main.o", "new/b"];
  expect(paths.flatMap((path) => destruction.noteChange(`/build/w/${path}`) ?? [])).toEqual([
    "/build/w/a",
    "/build/w/src/b",
  ]);
  expect(Array.from({ length: 8 }, () => destruction.countLoss(0)).filter(Boolean)).toEqual([2, 8]);
});

test("a rate is unusual only against a long enough past", () => {
  const run = { peaks: { programs: 200, changes: 0, connections: 0 }, durationMs: 200_000 };
  const firstAlarm = (runs: number) => {
    const rates = new RateMonitor();
    rates.learn(Array(runs).fill(run));
    return Array.from({ length: 5000 }, () => rates.count("programs", 0)).findIndex(Boolean);
  };
  expect([4, 5].map(firstAlarm)).toEqual([-1, 2000]);
});
