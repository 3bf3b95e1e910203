import { join } from "node:path";
import { expect, test } from "vitest";
import { createAttestingWorld, statementIn } from "../support/attested.js";
import { PEERS, PYTHON } from "../support/peers.js";

test.each(["sha1", "sha256"])(
  "securesystemslib and in-toto accept an attestation of a %s commit",
  async (format) => {
    const world = await createAttestingWorld({}, `--object-format=${format}`);
    await world.commitInRun("c a");
    await world.attest();
    const [note, key] = [await world.noteOf("HEAD"), await world.key()];
    const check = (input: string) =>
      world.exec(PYTHON, [join(import.meta.dirname, "check_attestation.py"), key], {
        input,
        env: { PYTHONPATH: join(PEERS, "in-toto") },
      });

    const result = await check(note);
    expect(result).toMatchObject({ code: 0 });
    const [gitCommit, gitTree] = (await world.git("rev-parse HEAD 'HEAD^{tree}'")).split("\n");
    expect(JSON.parse(result.stdout)).toMatchObject({
      payloadType: "application/vnd.in-toto+json",
      _type: "https://in-toto.io/Statement/v1",
      subject: [{ digest: { gitCommit, gitTree } }],
      predicate: statementIn(note).predicate,
    });

    const payload = Buffer.from(JSON.stringify({ ...statementIn(note), predicate: {} })).toString("base64");
    expect((await check(JSON.stringify({ ...JSON.parse(note), payload }))).stderr).toContain(
      "VerificationError",
    );
  },
);
