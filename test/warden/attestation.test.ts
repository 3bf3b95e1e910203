import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { agentFolder } from "../../src/base/home.js";
import { withSigningKey } from "../../src/ledger/chain.js";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { publicKeyOfSeed } from "../../src/ledger/keys/signing-key.js";
import { openLedger } from "../../src/ledger/open.js";
import { ledgerPath } from "../../src/ledger/store.js";
import { openAttestation } from "../../src/record/proof/attestation.js";
import { writeEnvelope } from "../../src/record/proof/dsse.js";
import { Operator } from "../../src/warden/gate/operator.js";
import { buildRunRecord } from "../../src/warden/session/records.js";
import { runSql } from "../ledger/chains.js";
import { COMMIT, createAttestingWorld, statementIn } from "../support/attested.js";

const REF = "refs/notes/lorica";
const fails = (text: string, code = 1) => ({
  code,
  [code === 1 ? "stdout" : "stderr"]: expect.stringContaining(text),
});

describe("attest", () => {
  test("signs a run's commits with its policy and approvals, and nothing private", async () => {
    const world = await createAttestingWorld({ tools: { ask: ["deploy", "wipe"] } });
    const run = world.beginAgent(`const warden = await connectWarden();
      for (const tool of ["deploy", "wipe"])
        await warden.act({ tool, reason: "private-reason", arguments: { text: "private-argument" } }, () => 1).catch(() => {});
      execSync(${JSON.stringify(`${COMMIT} c private-subject; c second`)}); process.exit(3);`);
    await world.waiting();
    await world.operate("approve");
    await world.waiting();
    await world.operate("deny");
    expect(await run.done).toMatchObject({ code: 3 });
    await world.sh("true"); // A later run without commits is passed over.

    expect(await world.operate("attest")).toMatch(
      /^Attested 2 commits .*git push origin refs\/notes\/lorica/s,
    );
    const statement = statementIn(await world.noteOf("HEAD"));
    const digests = (await world.git("log --reverse --format='%H %T' base.."))
      .split("\n")
      .map((line) => line.split(" "));
    expect(statement.subject).toMatchObject(
      digests.map(([gitCommit, gitTree]) => ({ digest: { gitCommit, gitTree } })),
    );
    const opening = (await world.decoded()).find(({ kind }) => kind === "run/open");
    const operatorKey = await world.key("--operator");
    expect(statement.predicate).toMatchObject({
      agent: opening?.record.context.agent_id,
      production: "committed",
      runs: [
        {
          id: opening?.run,
          policy: opening?.policy,
          confined: true,
          ending: { cause: "exit", exitCode: 3 },
          containment: { mode: "enforce", highestLevel: 0 },
          approvals: {
            approved: 1,
            denied: 1,
            answers: [
              { decision: "approve", tool: "deploy", operatorKey },
              { decision: "deny", tool: "wipe", operatorKey },
            ],
          },
        },
      ],
    });
    for (const text of ["private-", world.root, `@${hostname()}`])
      expect(JSON.stringify(statement)).not.toContain(text);

    // The checkpoint and the record lead an auditor back to the ledger.
    const { checkpoint, record } = statement.predicate.ledger;
    await world.operate("verify", "--checkpoint", world.write(join(world.root, "note"), checkpoint));
    expect(await world.operate("inspect", `capsule://sha3_${record.hash}`)).toContain("exit code 3");

    const { code, stdout } = await world.check("base..HEAD", ["--pubkey", await world.key()]);
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /^PASS: 2 commits attested.*exited with code 3.*1 approval, 1 denial.*pinned.*Not proven/s,
    );
    expect(await world.check("base", ["--pubkey", await world.key()])).toMatchObject(fails("no attestation"));
    expect(existsSync(world.emptyHome)).toBe(false);
  });

  test("runs no hook, needs no identity, keeps other lines, and changes nothing the second time", async () => {
    const world = await createAttestingWorld({}, "--object-format=sha256");
    await world.commitInRun("c a; c b");
    await world.git("notes --ref lorica add -m 'a line of my own' HEAD");
    const ran = join(world.root, "ran");
    for (const hook of ["reference-transaction", "post-commit"])
      world.write(`.git/hooks/${hook}`, `#!/bin/sh\ntouch ${ran}`, 0o755);
    rmSync(join(world.userHome, ".gitconfig"));
    await world.git("config user.useConfigOnly true");

    expect((await world.attest()).commits).toMatchObject([{ added: true }, { added: true }]);
    const tip = await world.git(`rev-parse ${REF}`);
    expect((await world.attest()).commits).toMatchObject([{ added: false }, { added: false }]);
    expect([await world.git(`rev-parse ${REF}`), existsSync(ran)]).toEqual([tip, false]);
    expect(await world.noteOf("HEAD")).toMatch(/^a line of my own\n\{.*\}$/);
    await world.git("fsck --strict");
    const { stdout } = await world.check("HEAD", ["--pubkey", await world.key(), "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({
      valid: true,
      commits: [{ id: expect.stringMatching(/^\w{64}$/), errors: [{ kind: "malformed" }] }],
    });
  });

  test("writes nothing through a link or a symbolic ref, or from altered records", async () => {
    const world = await createAttestingWorld();
    expect(await world.lorica(["attest"])).toMatchObject(fails("has no records", 2));
    await world.sh("true");
    expect(await world.lorica(["attest", "--run", "last"])).toMatchObject(
      fails("not known to have made a commit", 2),
    );
    await world.commitInRun(`c a; git symbolic-ref ${REF} refs/heads/main`);
    const head = await world.git("rev-parse HEAD");
    expect(await world.lorica(["attest"])).toMatchObject(fails("points elsewhere", 2));
    const victim = world.write(join(world.root, "victim"), "");
    await world.outside(
      `git symbolic-ref -d ${REF}; mkdir -p .git/logs/refs/notes; ln -sf ${victim} .git/logs/${REF}`,
    );
    expect(await world.lorica(["attest"])).toMatchObject(fails("points elsewhere", 2));
    expect([await world.git("rev-parse HEAD"), readFileSync(victim, "utf8")]).toEqual([head, ""]);
    rmSync(join(world.workspace, ".git/logs", REF));

    const [base = "", tree = ""] = (await world.git("rev-parse base 'base^{tree}'")).split("\n");
    const listed = (await world.decoded()).find(({ kind }) => kind === "run/commits");
    const swapped = `replace(replace(record, '${head}', '${base}'), '${listed?.commits[0].tree}', '${tree}')`;
    runSql(
      ledgerPath(agentFolder(world.home, listed?.record.context.agent_id)),
      `UPDATE records SET record = ${swapped}`,
    );
    expect(await world.lorica(["attest"])).toMatchObject({ ...fails("Content hash mismatch", 2), code: 1 });
    expect(await world.git("for-each-ref refs/notes")).toBe("");
  });

  test("covers each run of a draft, and the commit that apply assembled, once they are in the repository", async () => {
    const world = await createAttestingWorld();
    const [agent, draft] = ["night", join(world.root, "draft")];
    await world.outside(`${COMMIT} git clone -q . ${draft}; cd ${draft}; c one; c two; c rest`);
    const [one, two, rest] = (await world.git("log --reverse --format='%H %T' base..", draft))
      .split("\n")
      .map((line) => ({ id: line.slice(0, 40), tree: line.slice(41) }));
    const ledger = await openLedger({ home: world.home, agent });
    const runs = [randomUUID(), randomUUID()];
    for (const [index, id] of runs.entries()) {
      const place = {
        workspace: world.workspace,
        writable: [],
        withheld: [],
        draft: { id: runs[0], roots: [] },
      };
      for (const event of [
        { kind: "run/open", program: "sh", level: 0, mode: "enforce", ...place },
        { kind: "run/commits", workTree: world.workspace, commits: [[one, two][index]] },
        {
          kind: "run/close",
          code: 125,
          terminated: "private-cause",
          level: 5,
          changed: { added: 0, modified: 0, removed: 0 },
        },
      ]) {
        const report = { source: "kernel", status: "success", summary: "" } as const;
        await ledger.append(buildRunRecord({ id, policy: "ab".repeat(32), confined: true }, event, report));
      }
    }
    expect(await world.lorica(["attest", "--agent", agent])).toMatchObject(fails("lorica apply", 2));
    await world.git(`fetch -q ${draft} main:night`);
    const applied = { act: "applied", of_run: runs[1], runs, commits: [rest] };
    await ledger.append(new Operator(world.home, agent).record(applied, "applied"));
    await ledger.close();

    expect((await world.attest("--agent", agent, "--run", runs[0])).commits).toMatchObject([
      { ...one, production: "committed", runs: [runs[0]] },
      { ...two, production: "committed", runs: [runs[1]] },
      { ...rest, production: "assembled", runs },
    ]);
    const { code, stdout } = await world.check("base..night", [
      "--pubkey",
      await world.key("--agent", agent),
    ]);
    expect(code).toBe(0);
    expect(stdout).toMatch(/assembled by Lorica from the files of agent night.*was terminated.*L5/s);
  });

  test("loses nothing when several runs are attested at once", async () => {
    const world = await createAttestingWorld();
    for (const name of ["a", "b", "c"]) await world.commitInRun(`c ${name}`);
    const runs = (await world.decoded()).flatMap(({ kind, run }) => (kind === "run/open" ? run : []));
    await Promise.all(runs.map((run) => world.attest("--run", run)));
    expect(await world.check("base..", ["--pubkey", await world.key()])).toMatchObject({ code: 0 });
  });

  test("follows the rotation of keys", async () => {
    const world = await createAttestingWorld();
    await world.commitInRun("c a");
    await world.attest();
    const old = await world.key();
    await world.operate("keys", "rotate", "--post-quantum");
    const current = await world.key();
    const keyring = world.write(
      join(world.root, "keyring.json"),
      await world.operate("keys", "info", "--json"),
    );
    expect(await world.check("HEAD", ["--pubkey", current])).toMatchObject(fails("signer unconfirmed"));
    expect(await world.check("HEAD", ["--keyring", keyring])).toMatchObject({ code: 0 });
    await world.attest();
    await world.commitInRun("c b");
    await world.attest();
    for (const key of [old, current])
      expect(await world.check("base..", ["--pubkey", key])).toMatchObject({ code: 0 });
  });
});

describe("verify --commit", () => {
  test("works after push and fetch, in a shallow clone, and with two people's notes merged", async () => {
    const world = await createAttestingWorld();
    const [origin = "", other = "", ci = ""] = ["origin", "other", "ci"].map((name) =>
      join(world.root, name),
    );
    await world.commitInRun("c a; c b");
    await world.outside(`git clone -q --bare . ${origin}; git remote add origin ${origin}; git clone -q ${origin} ${other}
      cd ${other}; git notes --ref lorica add -m theirs HEAD; git push -q origin ${REF}`);
    const printed = (await world.operate("attest")).match(/(?<=^ {2})git .*/gm) ?? [];
    const [push = "", fetch = "", ...merge] = printed;
    expect(await world.exec("sh", ["-c", push])).toMatchObject({ code: 1 });
    await world.outside([...merge, push, `git clone -q --depth 2 file://${origin} ${ci}`].join("\n"));

    const pinned = ["--pubkey-file", world.write(join(world.root, "agent.pub"), await world.key())];
    expect(await world.check("HEAD", pinned, ci)).toMatchObject(fails(fetch));
    await world.outside(fetch, { cwd: ci });
    expect(await world.git("notes --ref lorica show HEAD", ci)).toContain("theirs");
    expect(await world.check("HEAD~..HEAD", [...pinned, "-q"], ci)).toMatchObject({ code: 0, stdout: "" });
    expect(await world.check("base..main", pinned, origin)).toMatchObject({ code: 0 });
    await world.git("fetch -q --depth 1 origin tag base", ci);
    expect(await world.check("base..HEAD", pinned, ci)).toMatchObject({ code: 0 });
    await world.git("fetch -q --depth 1 origin main", ci);
    expect(await world.check("HEAD", pinned, ci)).toMatchObject({ code: 0 });
    expect(await world.check("base..HEAD", pinned, ci)).toMatchObject(fails("--unshallow", 2));
  });

  test("fails for an unknown signer, a merge, a copied note, a replace ref and a huge note", async () => {
    const world = await createAttestingWorld();
    await world.commitInRun("git checkout -qb night; c a");
    await world.attest();
    const pinned = ["--pubkey", await world.key()];
    expect(await world.check("night", [])).toMatchObject(fails("signer unconfirmed"));
    const stranger = ["--pubkey", publicKeyOfSeed("11".repeat(32))];
    expect(await world.check("night", stranger)).toMatchObject(fails("signer unconfirmed"));
    expect(await world.operate("verify", "--commit", "night")).toContain("(not pinned)");

    await world.outside("git checkout -q main; git merge -q --no-ff night");
    const merge = await world.check("base..main", pinned);
    expect(merge).toMatchObject(fails("FAIL: 1 of 2 commits"));
    expect(merge.stdout).toMatch(/Of its parents, \w{12} is not attested, and \w{12} is attested/);
    await world.git("notes --ref lorica copy night main"); // The merge has the same tree.
    expect(await world.check("main", pinned)).toMatchObject(fails("signed for another commit"));

    await world.outside(
      "echo $(git rev-parse base main) > .git/info/grafts; git update-ref refs/remotes/origin/main base",
    );
    expect(await world.check("origin/main..main", pinned)).toMatchObject(fails("FAIL: 1 of 2 commits"));
    await world.outside("rm .git/info/grafts; git tag origin/main main~");
    expect(await world.check("origin/main..main", pinned)).toMatchObject(fails("is ambiguous", 2));

    await world.git("replace night base");
    expect(await world.check("night", pinned)).toMatchObject(fails("replace ref"));
    await world.outside("git replace -d night; git replace base night");
    expect(await world.check("base", pinned)).toMatchObject(fails("replace ref"));
    await world.outside(
      "git replace -d base; head -c 5000000 /dev/zero | tr '\\0' x | git notes --ref lorica add -f -F - night",
    );
    expect(await world.check("night", pinned)).toMatchObject(fails("over 4 MiB"));

    for (const [revision, text] of [
      ["nowhere", "names no commit"],
      ["--all", "names no commit"],
      ["main..main", "no commits"],
    ])
      expect(await world.check(revision ?? "", pinned)).toMatchObject(fails(text ?? "", 2));
    expect(await world.check("HEAD", pinned, world.root)).toMatchObject(fails("not a git repository", 2));
    expect(await world.check("HEAD", ["--structural"])).toMatchObject({ code: 2 });
  });

  test("accepts no envelope that was altered, or that another key signed", async () => {
    const world = await createAttestingWorld();
    await world.commitInRun("c a");
    await world.attest();
    const line = await world.noteOf("HEAD");
    const [envelope, statement] = [JSON.parse(line), statementIn(line)];
    const open = (changes: object) =>
      openAttestation(JSON.stringify({ ...envelope, ...changes }), NODE_PRIMITIVES);
    const bytes = Buffer.from(envelope.payload, "base64");
    expect(open({ payload: bytes.toString("base64url") })).toMatchObject({ signer: await world.key() });
    expect(open({ payloadType: "application/json" })).toMatchObject({ kind: "unsupported" });
    expect(open({ signatures: [] })).toMatchObject({ kind: "signature" });
    expect(open({ payload: Buffer.from(`${bytes} `).toString("base64") })).toMatchObject({
      kind: "signature",
    });
    fc.assert(
      fc.property(fc.nat(bytes.length - 1), fc.integer({ min: 1, max: 255 }), (at, mask) => {
        const altered = bytes.map((byte, index) => (index === at ? byte ^ mask : byte));
        expect(open({ payload: Buffer.from(altered).toString("base64") })).toHaveProperty("kind");
      }),
      { seed: 1, numRuns: 100 },
    );

    await world.lorica(["keys", "rotate", "--agent", "stranger"]);
    const signAs = (agent: string, signed: object) =>
      withSigningKey({ home: world.home, agent }, 0, (key) =>
        openAttestation(writeEnvelope(envelope.payloadType, JSON.stringify(signed), key), NODE_PRIMITIVES),
      );
    const { agent, ledger } = statement.predicate;
    expect(await signAs("stranger", statement)).toMatchObject({ kind: "signature" });
    expect(await signAs(agent, { ...statement, predicateType: "urn:other" })).toMatchObject({
      kind: "unsupported",
    });
    ledger.record.hash = "00".repeat(32);
    expect(await signAs(agent, statement)).toMatchObject({
      message: "its checkpoint does not cover the run",
    });
  });
});
