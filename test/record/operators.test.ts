import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { OperatorKey } from "../../src/ledger/keys/operator.js";
import { INITIAL_CONTAINMENT_STATE } from "../../src/policy/containment/levels.js";
import { signOrder } from "../../src/policy/orders/orders.js";
import { decode } from "../../src/record/decode.js";
import { describe } from "../../src/record/describe/describe.js";
import { Operator } from "../../src/warden/gate/operator.js";
import { verdictOf, writeChain } from "../ledger/chains.js";
import { createWardedWorld } from "../support/warded.js";
import { createWorld, type World } from "../support/world.js";
import { rowsOf } from "../ui/exports/csv.js";
import { OPENING } from "../ui/exports/records.js";
import { draftOf, RUN } from "./arbitraries.js";

const [CALL, ANSWER, OTHER] = ["a", "b", "c"].map((digit) => RUN.id.replaceAll("1", digit));
const BINDING = { run: RUN.id, call: CALL, subject: "deploy", arguments: "" };
const own = (draft) => draft.context.environment.lorica;
const release = (home: string) =>
  new Operator(home, "a").record({ act: "undo", of_run: RUN.id }, "undoing it");

function answer({ home }: World, act = "approve", scope = "call") {
  const draft = new Operator(home, "a").record({ act, scope, ...BINDING }, "answered");
  return { ...draft, id: ANSWER, parent_id: CALL };
}

function intent({ home }: World, call = CALL, approver = new Operator(home, "a").who) {
  const draft = draftOf({ kind: "gate/intent", call, tool: "deploy", rule: "default", level: 0, text: "" });
  return {
    ...draft,
    authority: { type: "human_approved", approver, chain: [{ grant: `capsule://${ANSWER}` }] },
  };
}

function edited(draft, edit: (draft) => unknown) {
  const copy = structuredClone(draft);
  edit(copy);
  return copy;
}

function rename(draft, who: string) {
  own(draft).operator.statement.who = who;
  draft.authority.approver = who;
  draft.trigger.user_id = who;
}

function relayed({ home }: World, who: string) {
  const order = signOrder(
    { act: "hold", target: "a", level: 0, reason: "" },
    "ann",
    new OperatorKey(createWorld().home),
  );
  return new Operator(home, "a", { who, order }).record({ act: "release" }, "released");
}

test.each<[string, (world: World) => object[], string]>([
  [
    "another name in the statement",
    ({ home }) => [edited(release(home), (draft) => rename(draft, "cfo"))],
    "signature is invalid",
  ],
  [
    "another name beside the statement",
    ({ home }) => [edited(release(home), ({ authority }) => (authority.approver = "cfo"))],
    "another operator",
  ],
  [
    "another summary",
    ({ home }) => [edited(release(home), ({ outcome }) => (outcome.summary = "approved all"))],
    "another summary",
  ],
  [
    "no signature",
    ({ home }) => [edited(release(home), (draft) => (own(draft).operator = undefined))],
    "signature is invalid",
  ],
  [
    "an act on another agent",
    ({ home }) => [new Operator(home, "b").record({ act: "undo" }, "")],
    "another agent",
  ],
  ["an answer to another call", (world) => [{ ...answer(world), parent_id: OTHER }], "another call"],
  ["an order that somebody else gave", (world) => [relayed(world, "bob")], "not signed by that operator"],
  ["an approval with no answer", (world) => [intent(world)], "no signed answer"],
  [
    "an approval that rests on a denial",
    (world) => [answer(world, "deny"), intent(world)],
    "does not match this call",
  ],
  [
    "an approval of another call",
    (world) => [answer(world), intent(world, OTHER)],
    "does not match this call",
  ],
  [
    "an approval by another name",
    (world) => [answer(world), intent(world, CALL, "cfo")],
    "does not match this call",
  ],
  [
    "an approval of other arguments",
    (world) => [answer(world), edited(intent(world), (draft) => (own(draft).text = "cd".repeat(32)))],
    "does not match this call",
  ],
  [
    "another tool under an approval for the run",
    (world) => [
      answer(world, "approve", "run"),
      edited(intent(world, OTHER), (draft) => (own(draft).tool = "wipe")),
    ],
    "does not match this call",
  ],
  [
    "an approval by nobody",
    (world) => [edited(intent(world), ({ authority }) => (authority.approver = null))],
    "no signed answer",
  ],
  [
    "a release with no act",
    () => [
      draftOf(
        { kind: "containment", standing: { ...INITIAL_CONTAINMENT_STATE, cause: "released by cfo" } },
        "operator",
      ),
    ],
    "signature is invalid",
  ],
  [
    "a release that carries an order to freeze",
    ({ home }) => [
      new Operator(home, "a").record({ act: "contain", level: 4 }, "", {
        kind: "containment",
        standing: INITIAL_CONTAINMENT_STATE,
      }),
    ],
    "another level",
  ],
  [
    "a definition that carries the acceptance of another",
    ({ home }) => [
      new Operator(home, "a").record({ act: "accept", tool: "t", hash: "1" }, "", {
        kind: "tools/accepted",
        ...{ server: "s", tool: "t", hash: "2", definition: "{}" },
      }),
    ],
    "another hash",
  ],
])("the agent's key cannot vouch for %s", async (_, forge, message) => {
  const world = createWorld();
  const drafts = [release(world.home), ...forge(world)];
  const { key } = await writeChain(world, "a", drafts);
  await world.lorica(["export", "--agent", "a", "--bundle", "--out", "bundle.jsonl"]);
  await world.lorica(["report", "--agent", "a", "--out", "report.html"]);
  const failure = {
    code: 1,
    errors: [{ sequence: drafts.length - 1, kind: "operator", error: expect.stringContaining(message) }],
  };
  const pinned = ["--pubkey", key.publicKey];
  const sources = [
    ["--agent", "a"],
    ["bundle.jsonl", ...pinned],
    ["report.html", ...pinned],
  ];
  expect(await Promise.all(sources.map((source) => verdictOf(world, ...source)))).toMatchObject(
    sources.map(() => failure),
  );
});

test("a run's report demands its answers, whatever its opening carries", async () => {
  const world = createWorld();
  const opening = draftOf({ ...OPENING, kind: "run/open", program: "agent" }, "operator");
  const { authority } = intent(world);
  await writeChain(world, "a", [release(world.home), { ...opening, id: RUN.id, authority }, intent(world)]);
  await world.lorica(["report", "--agent", "a", "--run", RUN.id, "--out", "report.html"]);
  expect(await verdictOf(world, "report.html", "--agent", "a")).toMatchObject({
    code: 1,
    errors: [{ kind: "operator" }],
  });
});

test("no view credits an operator with a record that `verify` does not check", async () => {
  const world = createWorld();
  const later = edited(intent(world, CALL, "cfo"), (draft) => own(draft).version++);
  const foreign = edited({ ...release(world.home), domain: "shop" }, (draft) => rename(draft, "cfo"));
  const activity = edited(release(world.home), (draft) => {
    draft.domain = "lorica.run";
    Object.assign(own(draft), { kind: "activity", events: [] });
  });
  const { lines } = await writeChain(world, "a", [later, activity, foreign]);
  const events = lines.map((line) => decode(JSON.parse(line)));
  expect(events.map(({ kind }) => kind)).toEqual(["newer", "malformed", "foreign"]);
  expect(events.map((event) => describe(event).voice)).not.toContain("operator");
  const rows = rowsOf((await world.lorica(["log", "--agent", "a", "--format", "csv"])).stdout);
  expect(rows.slice(0, 2).map(({ approver }) => approver)).toEqual(["", ""]);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, operators: [] });
});

test("an answer for the run covers its later calls, and a relayed order holds", async () => {
  const world = createWorld();
  await writeChain(world, "a", [
    answer(world, "approve", "run"),
    intent(world, OTHER),
    relayed(world, "ann"),
  ]);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({
    code: 0,
    operators: [{ acts: 2, names: [expect.any(String), "ann"], confirmed: true }],
  });
});

test("an act under a key that the forger made fails at home, and elsewhere once the operator's key is pinned", async () => {
  const [world, forger] = [createWorld(), createWorld()];
  const { key } = await writeChain(world, "a", [release(world.home), release(forger.home)]);
  const unknown = { code: 1, errors: [{ sequence: 1, kind: "operator-unknown" }] };
  expect(await verdictOf(world, "--agent", "a")).toMatchObject(unknown);

  const operator = (await world.lorica(["keys", "export-public", "--operator"])).stdout.trim();
  await world.lorica(["export", "--agent", "a", "--out", "chain.json"]);
  await world.lorica(["report", "--agent", "a", "--out", "report.html"]);
  await world.lorica(["prove", "capsule://a/1", "--agent", "a", "--out", "receipt.json"]);
  for (const file of ["chain.json", "report.html", "receipt.json"]) {
    const unpinned = await verdictOf(world, file, "--pubkey", key.publicKey);
    expect(unpinned).toMatchObject({
      code: 0,
      text: expect.arrayContaining([expect.stringMatching(/^Operator unconfirmed/)]),
    });
    expect(unpinned.operators).toContainEqual(expect.objectContaining({ confirmed: false }));
    expect(await verdictOf(world, file, "--pubkey", key.publicKey, "--operator-key", operator)).toMatchObject(
      {
        code: 1,
        errors: [{ kind: "operator-unknown" }],
      },
    );
  }
});

test("real acts verify under a pinned key, and after that key is replaced once it is listed", async () => {
  const world = createWardedWorld({ tools: { ask: ["deploy"] } });
  const run = world.beginAgent(`const warden = await connectWarden();
    await warden.act({ tool: "deploy" }, () => {}); warden.close();`);
  const [{ id }] = await world.waiting();
  await world.operate("approve", id, "--yes");
  await run.done;
  const key = (await world.operate("keys", "export-public", "--operator")).trim();
  expect(await world.operate("verify", "--operator-key", key)).toMatch(
    /Operator: 1 act in the name of .*, a key that you pinned/,
  );
  expect((await world.lorica(["verify", "--operator-key", "me"])).stderr).toContain(
    "export-public --operator",
  );

  expect(readFileSync(join(world.home, "operator.json"), "utf8")).toContain(key);
  rmSync(join(world.home, "operator.json"));
  expect(await world.lorica(["verify"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("operators.pub"),
  });
  world.write(join(world.home, "operators.pub"), `\ufeff${key.toUpperCase()} \r\n\r\n`);
  await world.operate("verify");
});
