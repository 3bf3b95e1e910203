// Whatever size an agent or a user gives a value, the record stays readable and says what is missing from it.
import { expect, onTestFinished, test } from "vitest";
import { SideStore } from "../../src/ledger/side-store.js";
import { INITIAL_CONTAINMENT_STATE } from "../../src/policy/containment/levels.js";
import { decode, decodeAs } from "../../src/record/decode.js";
import { freeTextOf } from "../../src/record/encode.js";
import { recordLines } from "../../src/ui/cli/log/record-lines.js";
import { ActionReader } from "../../src/ui/log-formats/actions.js";
import { Operator } from "../../src/warden/gate/operator.js";
import { buildQuarantineRecords, commandFields } from "../../src/warden/session/records.js";
import { writeChain } from "../ledger/chains.js";
import { createWorld } from "../support/world.js";
import { draftOf, RUN } from "./arbitraries.js";

const sealed = async (drafts) =>
  (await writeChain(createWorld(), "a", drafts)).lines.map((line) => JSON.parse(line));

test("quarantined paths of any length can be read back", async () => {
  const all = Array.from({ length: 150 }, (_, index) => {
    const path = `/project/${index}${`/${"\u0001".repeat(200)}`.repeat(15)}/.git`;
    return { path, reason: "a repository", movedTo: `${path}.moved` };
  });
  const records = await sealed(buildQuarantineRecords(RUN, all, []));
  expect(records.flatMap((record) => decodeAs(record, "run/quarantine")?.quarantined)).toEqual(all);
});

test("a credential in a quarantined path is redacted, as in any other path", () => {
  const path = "/project/hunter2hunter2/.git";
  const item = { path, reason: "a repository", movedTo: `${path}.moved`, error: `cannot move ${path}` };
  expect(JSON.stringify(buildQuarantineRecords(RUN, [item], ["hunter2hunter2"]))).not.toContain("hunter2");
});

test("only the first word of a command that was quoted whole stays in the ledger", () => {
  const programs = ["claude 'my prompt'", "CUSTOMER=ann", "./run.sh"].map(
    (word) => commandFields([word]).program,
  );
  expect(programs).toEqual(["claude", "CUSTOMER=", "./run.sh"]);
});

test("an act too large to be read back is refused, since it would fail the chain permanently", async () => {
  const { home } = createWorld();
  const act = new Operator(home, "a").record(
    { act: "safety add", cids: Array(20_000).fill("b".repeat(59)) },
    "",
  );
  await expect(sealed([act])).rejects.toMatchObject({ code: "RECORD_INVALID" });
});

test("an agent that has used up the quota for its calls' text still has its command lines kept", async () => {
  const texts = new SideStore(createWorld().workspace, 10);
  onTestFinished(() => texts.close());
  const owner = { run: RUN.id, call: "c", retentionMs: 60_000 };
  await texts.keep("0123456789", owner);
  expect(await texts.text(await texts.keep("{}", owner))).toBeUndefined();
  const event = { kind: "run/activity", events: [{ op: "exec", at: 1, path: "/bin/rm", argv: ["rm", "x"] }] };
  const { text } = await texts.keepFreeText(event, RUN.id, 60_000);
  expect(await texts.text(text)).toBe(freeTextOf(event));
});

test("arguments that were too large to keep are not called erased", async () => {
  const call = { kind: "gate/intent", call: RUN.id, tool: "Write", rule: "default", level: 0, text: "" };
  const [record] = await sealed([{ ...draftOf(call), id: RUN.id }]);
  const shown = (kept) => recordLines(decode(record), kept, false)?.[0]?.[1];
  expect(shown({ salt: "", text: null })).toContain("Write (too large to keep)");
  expect(shown(undefined)).toContain("Write (erased)");
});

test("CSV and OCSF name the command line of a finding while it is kept", async () => {
  const finding = { kind: "undeclared", detail: "the command rm" };
  const event = {
    kind: "containment",
    standing: INITIAL_CONTAINMENT_STATE,
    finding,
    freeText: { command: ["rm", "a b"] },
  };
  const [record] = await sealed([draftOf(event)]);
  expect(new ActionReader().actionsOf(decode(record, freeTextOf(event)))).toMatchObject([
    { summary: expect.stringContaining("(rm 'a b')") },
  ]);
});
