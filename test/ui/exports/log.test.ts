import { describe, expect, test } from "vitest";
import { openLedger } from "../../../src/ledger/open.js";
import { watch } from "../../support/confined.js";
import { createWardedWorld } from "../../support/warded.js";
import { CLI, createWorld } from "../../support/world.js";
import { CELLS, csvOfSummaries, rowsOf } from "./csv.js";
import { chainOfEveryKind, OPENED_AT, RUN } from "./records.js";

const HOSTILE = '=1+1;@A1,"<b>x</b>"\u001b]0;title\u0007\u009b2J\r\nforged\u202e';
const SHOWN = '"<b>x</b>"\\u001b]0;title\\u0007\\u009b2J\\u000d\\nforged\\u202e';
const ACTS_ON_A_TERMINAL = /(?!\n)[\p{Cc}\p{Cf}]/u;

const eventsOf = (lines: string) => lines.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));

async function worldWith(drafts: object[]) {
  const world = createWorld();
  const append = async (more: object[]) => {
    const ledger = await openLedger({ home: world.home, agent: "helper" });
    const sealed = await Promise.all(more.map((draft) => ledger.append(draft)));
    await ledger.close();
    return sealed;
  };
  const log = (...flags: string[]) => world.lorica(["log", "--agent", "helper", ...flags]);
  return { ...world, append, log, sealed: await append(drafts) };
}

test("an agent's arguments, paths, reasons and results stay text in the log, CSV and OCSF", async () => {
  const world = createWardedWorld({ tools: { allow: ["note"] } });
  const run = await world.agent(`const text = ${JSON.stringify(HOSTILE)}, warden = await connectWarden();
    fs.writeFileSync(text.replace("/", ""), "");
    await new Promise((resolve) => spawn("/bin/true", [text]).on("close", resolve));
    await warden.act({ tool: "note", reason: text, arguments: { text, kept: "vio" + "let" } }, () => text);
    await warden.act({ tool: "other", reason: text }, () => {}).catch(() => {});`);
  expect(run).toMatchObject({ code: 0 });
  const [log, verbose, csv, ocsf] = await Promise.all(
    [[], ["--verbose"], ["--format", "csv"], ["--format", "ocsf"]].map((flags) =>
      world.operate("log", "--run", "last", ...flags),
    ),
  );
  for (const text of [log, verbose, csv.replaceAll("\r\n", "\n"), ocsf]) {
    expect(text).not.toMatch(ACTS_ON_A_TERMINAL);
    expect(text).not.toMatch(/^forged/m);
  }
  expect(log).toContain(`it said: =1+1;@A1,${SHOWN}`);
  expect(verbose).toContain("violet");
  expect(csv + ocsf).not.toContain("violet");

  const reason = `'=1+1;'@A1,${SHOWN}`;
  const target = `${world.workspace}/=1+1;'@A1,${SHOWN.replace("/", "")}`;
  expect(rowsOf(csv)).toEqual(
    expect.arrayContaining(
      [
        { action: "write", target, source: "kernel", confined: "true", status: "attempted" },
        { action: "added", target },
        { action: "exec", summary: `/bin/true '=1+1;'@A1,${SHOWN}'` },
        { action: "intent", target: "note", source: "claim", rule: "tools.allow: note", reason },
        { action: "refusal", target: "other", status: "blocked", reason },
      ].map((row) => expect.objectContaining(row)),
    ),
  );
  expect(eventsOf(ocsf).find(({ action }) => action === "Allowed").unmapped.reason).toBe(HOSTILE);
});

describe("CSV", () => {
  test("neutralises what would be a formula, and leaves other text alone", () => {
    const rows = rowsOf(csvOfSummaries(Object.keys(CELLS)));
    expect(rows.map(({ summary }) => summary)).toEqual(Object.values(CELLS));
  });

  test("selects single actions by run, time and refusal", async () => {
    const world = await worldWith(chainOfEveryKind(HOSTILE));
    const at = (seconds: number) => new Date(OPENED_AT + seconds * 1000).toISOString();
    const [all, ranged, refused, ofRun, log] = await Promise.all([
      world.log("--format", "csv"),
      world.log("--format", "csv", "--since", at(2), "--until", at(3)),
      world.log("--format", "csv", "--refusals"),
      world.log("--format", "csv", "--run", "last"),
      world.log(),
    ]);
    const { sequence, hash } = world.sealed[1];
    expect(rowsOf(ranged.stdout)).toMatchObject([
      { sequence: String(sequence), part: "1", hash, time: at(2), run: RUN, action: "write", times: "3" },
      { part: "2", time: at(3), action: "mkdir" },
    ]);
    expect(rowsOf(refused.stdout).map(({ action, rule }) => [action, rule])).toEqual([
      ["call", "forbidden"],
      ["connect", "not an allowed host"],
      ["moved", "a hook"],
      ["refusal", "default"],
      ["decoy-read", ""],
    ]);
    expect(rowsOf(all.stdout).find(({ action }) => action === "intent")?.approver).toBe("operator@machine");
    expect(rowsOf(all.stdout).at(-1)).toMatchObject({ kind: "record", summary: `'=1+1;'@A1,${SHOWN}` });
    expect(rowsOf(ofRun.stdout)).toEqual(rowsOf(all.stdout).slice(0, -1));
    expect(log.stdout).toContain(`tool =1+1;@A1,${SHOWN}`);
    expect(log.stdout).not.toMatch(ACTS_ON_A_TERMINAL);
  });

  test("follows under one header", async () => {
    const world = await worldWith([{ type: "tool", trigger: { request: "first" } }]);
    const flags = ["log", "--agent", "helper", "--format", "csv", "--follow"];
    const follower = watch(world.start(process.execPath, [CLI, ...flags]));
    await follower.until("first");
    await world.append([{ type: "tool", trigger: { request: "second" } }]);
    await follower.until("second");
    expect(rowsOf(follower.output()).map(({ target }) => target)).toEqual(["first", "second"]);
  });
});

test("OCSF gives each action its class, its verdict and its record", async () => {
  const world = await worldWith(chainOfEveryKind("text"));
  const events = eventsOf((await world.log("--format", "ocsf")).stdout);
  expect(
    events.map(({ type_uid, type_name, disposition = "" }) => [type_uid, type_name, disposition]),
  ).toEqual([
    [100701, "Process Activity: Launch", ""],
    [100701, "Process Activity: Launch", "Logged"],
    [100103, "File System Activity: Update", "Logged"],
    [100101, "File System Activity: Create", "Logged"],
    [100105, "File System Activity: Rename", "Logged"],
    [100102, "File System Activity: Read", "Logged"],
    [100114, "File System Activity: Open", "Logged"],
    [99, "Base Event: Other", "Logged"],
    [400301, "DNS Activity: Query", "Allowed"],
    [400101, "Network Activity: Open", "Allowed"],
    [400104, "Network Activity: Fail", "Allowed"],
    [400203, "HTTP Activity: Get", "Allowed"],
    [400106, "Network Activity: Traffic", "Allowed"],
    [100304, "Kernel Activity: Invoke", "Blocked"],
    [400105, "Network Activity: Refuse", "Blocked"],
    [100104, "File System Activity: Delete", ""],
    [200401, "Detection Finding: Create", "Quarantined"],
    [600399, "API Activity: Other", "Delayed"],
    [600399, "API Activity: Other", ""],
    [600399, "API Activity: Other", "Approved"],
    [600399, "API Activity: Other", "Blocked"],
    [200401, "Detection Finding: Create", "Detected"],
    [300403, "Entity Management: Update", ""],
    [100702, "Process Activity: Terminate", ""],
    [99, "Base Event: Other", ""],
  ]);
  const { hash, sequence } = world.sealed[2];
  expect(events[14]).toMatchObject({
    time: OPENED_AT + 14_000,
    action_id: 2,
    disposition_id: 2,
    status_detail: "not an allowed host",
    dst_endpoint: { hostname: "b.example", port: 443 },
    metadata: { sequence, correlation_uid: RUN, profiles: ["host", "security_control"] },
    unmapped: { hash, uri: `capsule://sha3_${hash}`, source: "proxy", confined: true },
  });
  expect(events[21]).toMatchObject({ severity: "Medium", finding_info: { title: "decoy-read" } });
  expect(new Set(events.map(({ metadata }) => metadata.uid)).size).toBe(events.length);
});

test("--format takes csv or ocsf, and not with --json", async () => {
  const world = createWorld();
  const [unknown, both] = await Promise.all([
    world.lorica(["log", "--format", "xml"]),
    world.lorica(["log", "--format", "csv", "--json"]),
  ]);
  expect(unknown).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("csv, ocsf") });
  expect(both).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("--json") });
});
