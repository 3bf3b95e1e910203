import fc from "fast-check";
import { expect, test } from "vitest";
import type { Act } from "../../../src/agents/society/machine/acts.js";
import { budgetOf } from "../../../src/agents/society/machine/firms.js";
import { checkAct, initialState } from "../../../src/agents/society/machine/machine.js";
import { balanceOf, STEWARD } from "../../../src/agents/society/machine/state.js";

const NAMES = ["a", "b", "c", "d"];
const SUPPLY = 1000;

function createSociety() {
  const state = initialState({
    type: "found",
    name: "s",
    key: "",
    supply: SUPPLY,
    endowment: 100,
    quorum: 2,
    trust: 2,
  });
  let size = 1;
  const act = (by: string, type: Act["type"], fields: object = {}) => {
    checkAct(state, { type, ...fields } as Act, { by, sequence: size })();
    return size++;
  };
  for (const name of NAMES) act(STEWARD, "admit", { name, member: name, key: name });
  act(STEWARD, "firm", { name: "f", members: NAMES });
  const hire = (client: string, member: string, pay = 10, generations = 1) =>
    act(client, "contract", {
      firm: "f",
      roles: [{ role: "r", member, pay, delivers: ["x"] }],
      command: "test",
      files: [{ name: "test.js" }],
      generations,
    });
  const judge = (contract: number, member: string, passed: boolean, lessons: string[] = []) =>
    act(STEWARD, "verdict", {
      contract,
      passed,
      vouches: true,
      commits: [act(member, "commit", { contract, files: [{ name: "x", hash: size }], lessons })],
    });
  return {
    ...{ state, act, hire, judge },
    work: (member: string, pay = 10) => judge(hire(STEWARD, member, pay), member, true),
    balances: () => NAMES.map((name) => balanceOf(state, name)),
    generations: (count: number) => Array.from({ length: count }, () => act(STEWARD, "generation")),
  };
}

test("whatever is tried, credits are conserved, no account is overdrawn, and a refused act changes nothing", () => {
  const member = fc.constantFrom(...NAMES);
  const amount = fc.integer({ min: 1, max: 90 });
  const [asset, latest] = [fc.constantFrom("x", "y"), fc.nat(2)];
  const of = (type: string, fields: object = {}, by = member) =>
    fc.tuple(by, fc.constant(type), fc.record(fields));
  const [steward, anyone] = [fc.constant(STEWARD), fc.constantFrom(STEWARD, ...NAMES)];
  const attempt = fc.oneof(
    of("pay", { to: member, amount }, anyone),
    of("spend", { inference: amount, learning: fc.nat(5) }),
    of(
      "contract",
      {
        roles: fc.array(
          fc
            .record({ role: member, member, pay: amount })
            .map((role) => ({ ...role, delivers: [role.member] })),
          { minLength: 1, maxLength: 2 },
        ),
      },
      anyone,
    ),
    { weight: 4, arbitrary: of("commit", { latest }) },
    { weight: 2, arbitrary: of("verdict", { latest, passed: fc.boolean(), vouches: fc.boolean() }, steward) },
    {
      weight: 3,
      arbitrary: of("feedback", { latest, about: member, score: fc.constantFrom(1, -1) }, anyone),
    },
    of("publish", { asset, kind: fc.constant("file"), royalty: amount }),
    of("use", { asset }),
    { weight: 2, arbitrary: of("bid", { asset, amount }) },
    of("generation", {}, fc.constantFrom(STEWARD, STEWARD, "a")),
    fc.oneof(
      of("retire", {}, fc.constant("b")),
      of("condemn", { member: fc.constant("c") }, anyone),
      of("generation", {}, anyone),
    ),
  );
  const seen = new Set<string>();
  const property = fc.property(fc.array(attempt, { minLength: 80, maxLength: 120 }), (attempts) => {
    const { state, act, work, generations } = createSociety();
    // So that there is an auction, and somebody left to bid.
    act("d", "publish", { asset: "x", kind: "file", royalty: 5 });
    for (const name of "aabbcc") work(name);
    generations(3);
    for (const [by, type, fields] of attempts) {
      const contract = [...state.contracts.values()].at(-1 - (fields.latest ?? 0));
      const commits = contract?.roles.map((role) => contract.commits.get(role.member)?.sequence);
      const files = type === "commit" ? [{ name: by, hash: state.generation }] : [];
      const before = structuredClone(state);
      try {
        act(by, type, {
          firm: "f",
          generations: 3,
          contract: contract?.id,
          commits,
          files,
          lessons: [],
          ...fields,
        });
        seen.add(type);
      } catch (error) {
        expect(error).toMatchObject({ code: "SOCIETY_REFUSED" });
        expect(state).toEqual(before);
      }
      const owed = [
        ...[...state.contracts.values()].map((each) => [
          `contract ${each.id}`,
          each.status === "open" ? budgetOf(each) : 0,
        ]),
        ...[...state.assets.values()].map((each) => [
          `auction ${each.asset}`,
          each.auction?.bid?.amount ?? 0,
        ]),
        ...[...state.members.values()]
          .filter(({ status, isTerminated }) => status === "bankrupt" || isTerminated)
          .map(({ id }) => [id, 0]),
      ];
      const balances = [...state.accounts.values()];
      expect([
        balances.reduce((sum, each) => sum + each),
        balances.every((each) => Number.isInteger(each) && each >= 0),
      ]).toEqual([SUPPLY, true]);
      expect(owed.map(([account]) => [account, balanceOf(state, String(account))])).toEqual(owed);
    }
  });
  fc.assert(property, { seed: 8, numRuns: 60 });
  expect([...seen].sort().join(" ")).toBe(
    "bid commit condemn contract feedback generation pay publish retire spend use verdict",
  );
});

test("escrow pays once, for the very results that were checked", () => {
  const { act, hire, judge, balances } = createSociety();
  const contract = hire("a", "b", 70);
  expect(() => hire("a", "c", 70)).toThrow("a has 30 credits");
  expect(() => act("c", "commit", { contract, files: [] })).toThrow("has no role");
  expect(() => act("b", "commit", { contract, files: [{ name: "x" }, { name: "unittest.py" }] })).toThrow(
    "and no others",
  );
  const failed = judge(contract, "b", false) - 1;
  const commit = (hash: number) => [
    act("b", "commit", { contract, files: [{ name: "x", hash }], lessons: [] }),
  ];
  expect(() => act(STEWARD, "verdict", { contract, passed: true, commits: commit(failed) })).toThrow(
    "no new result",
  );
  const commits = commit(0);
  expect(() => act(STEWARD, "verdict", { contract, passed: true, commits: [failed] })).toThrow(
    "replaced while",
  );
  expect(() => act("b", "verdict", { contract, passed: true, commits })).toThrow("only the steward");
  act(STEWARD, "verdict", { contract, passed: true, commits });
  expect(() => judge(contract, "b", true)).toThrow("is paid");
  expect(balances()).toEqual([30, 170, 100, 100]);
  expect(() => hire("a", "a")).toThrow("cannot hire itself");
});

test("members who hire each other move credits, and earn no karma unless the steward vouches", () => {
  const { state, act, hire, balances } = createSociety();
  const contract = hire("a", "b");
  const commits = [act("b", "commit", { contract, files: [{ name: "x" }], lessons: ["Trust me."] })];
  act(STEWARD, "verdict", { contract, commits, passed: true, vouches: false });
  expect(() => act("a", "feedback", { contract, about: "b", score: 1 })).toThrow("has not vouched");
  expect([balances()[1], state.members.get("b")?.karma, state.firms.get("f")?.rules]).toEqual([110, 0, []]);
});

test("karma comes from verified work, and once from each who took part", () => {
  const { state, act, hire, judge, generations, balances } = createSociety();
  const [contract, lapsed] = [hire("a", "b"), hire("a", "b")];
  const rate = (by: string, about: string, id = contract) =>
    act(by, "feedback", { contract: id, about, score: 1 });
  expect(() => rate("a", "b")).toThrow("still open");
  judge(contract, "b", true);
  rate("a", "b");
  for (const [by, about] of ["ab", "cb", "bb", "ba"]) expect(() => rate(by, about)).toThrow();
  expect(state.members.get("b")?.karma).toBe(3);
  judge(lapsed, "b", false);
  generations(1);
  expect(() => rate("a", "b", lapsed)).toThrow("only work that passed");
  expect([state.members.get("b")?.karma, balances()[0]]).toEqual([2, 90]);
});

test("three poor generations with no karma are bankruptcy, and the assets go to the highest bid", () => {
  const { state, act, work, hire, generations, balances } = createSociety();
  const statuses = () => NAMES.map((name) => state.members.get(name)?.status);
  act("a", "publish", { asset: "x", kind: "file", royalty: 5 });
  act("d", "publish", { asset: "y", kind: "file", royalty: 5 });
  hire(STEWARD, "a", 1, 9);
  for (const name of "bbc") work(name, 1);
  act("b", "spend", { inference: 50, learning: 10 });
  act("c", "spend", { inference: 1, learning: 1 });
  generations(1);
  act("b", "use", { asset: "y" });
  generations(1);
  expect(() => act("b", "bid", { asset: "x", amount: 1 })).toThrow("not for sale");
  expect(() => act("a", "retire")).toThrow("one generation from bankruptcy");
  generations(1);
  // b still has karma, and d's royalty is no work.
  expect(statuses()).toEqual(["bankrupt", "active", "bankrupt", "bankrupt"]);
  expect(state.members.get("a")?.leftWork).toBe(true);
  expect(() => act("a", "pay", { to: "b", amount: 1 })).toThrow("a is bankrupt");
  act("b", "bid", { asset: "x", amount: 20 });
  act(STEWARD, "admit", { name: "e", member: "e", key: "e" });
  expect(() => act("e", "bid", { asset: "x", amount: 20 })).toThrow("over 20");
  act("e", "bid", { asset: "x", amount: 30 });
  generations(1);
  act("b", "use", { asset: "x" });
  act("e", "use", { asset: "x" });
  expect([state.assets.get("x")?.owner, balances(), balanceOf(state, "e")]).toEqual(["e", [0, 32, 0, 0], 75]);
});

test("only a reputable or retired agent teaches", () => {
  const { act, work } = createSociety();
  for (const name of "ab") {
    act(name, "publish", { asset: name, kind: "rules", royalty: 0 });
    expect(() => act("d", "use", { asset: name })).toThrow("cannot teach");
  }
  work("a");
  act("b", "retire");
  for (const asset of "ab") act("d", "use", { asset });
});

test("a firm keeps the lessons of work that passed, learns from a failure, and drops what keeps failing", () => {
  const { state, hire, judge } = createSociety();
  const texts = () => state.firms.get("f")?.rules.map(({ text }) => text.slice(0, 10));
  const contract = hire(STEWARD, "a");
  judge(contract, "a", false, ["Guess."]);
  judge(contract, "a", true, ["Test it."]);
  expect(texts()).toEqual(["Before you", "Test it."]);
  const next = hire(STEWARD, "a");
  for (const _ of [1, 2, 3]) judge(next, "a", false);
  expect(texts()).toHaveLength(2);
  judge(hire(STEWARD, "a"), "a", false);
  expect(texts()).toEqual(["Before you"]);
});

test("a proposal is adopted once a quorum backs it that is still trusted", () => {
  const { state, act, work } = createSociety();
  act("d", "publish", { asset: "x", kind: "file", royalty: 0 });
  const proposal = act("d", "propose", { pairs: [], tools: [], assets: ["x"], members: [] });
  expect(() => act("d", "back", { proposal })).toThrow("not trusted");
  for (const name of "abc") work(name);
  act("a", "back", { proposal });
  expect(() => act("a", "back", { proposal })).toThrow("already");
  act(STEWARD, "condemn", { member: "a" });
  act("b", "back", { proposal });
  expect(state.blocked.size).toBe(0);
  act("c", "back", { proposal });
  expect(() => act("b", "use", { asset: "x" })).toThrow("a quorum has blocked");
});
