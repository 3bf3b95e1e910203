import assert from "node:assert/strict";
import { parseSubmission } from "../../../src/fleet/server/witness.js";
import { rotateKey } from "../../../src/ledger/epochs.js";
import { NODE_PRIMITIVES } from "../../../src/ledger/keys/primitives.js";
import { makeReceipt } from "../../../src/ledger/verify/receipts.js";
import { canonicalize, isObject, type JsonObject } from "../../../src/record/capsule/canonical.js";
import { canonicalTime } from "../../../src/record/capsule/model.js";
import { parseJson } from "../../../src/record/capsule/parse.js";
import { parseCapsuleUri, resolveFragment } from "../../../src/record/capsule/uri.js";
import { findViolation } from "../../../src/record/capsule/validate.js";
import { ChainVerifier } from "../../../src/record/proof/chain.js";
import { splitChainFile } from "../../../src/record/proof/chain-file.js";
import { checkpointFlaw, parseCheckpoint } from "../../../src/record/proof/checkpoint.js";
import {
  cosignedAt,
  parseWitnessKey,
  witnessKey,
  writeCosignature,
} from "../../../src/record/proof/cosignature.js";
import { examineRecord } from "../../../src/record/proof/examine.js";
import type { Primitives } from "../../../src/record/proof/primitives.js";
import { RangeVerifier } from "../../../src/record/proof/range.js";
import { verifyReceipt } from "../../../src/record/proof/receipt.js";
import { openReport } from "../../../src/record/proof/report-opening.js";
import type { Announcement } from "../../../src/record/proof/succession.js";
import { DATA_START, isPageStart, ownPageStart, PAGE_END } from "../../../src/ui/report/page.js";
import { makeReport } from "../../../src/ui/report/write.js";
import { openAgentStores } from "../../../src/warden/operator/open-agent.js";
import { writeChain } from "../../ledger/chains.js";
import { createWorld } from "../../support/world.js";
import { inPieces, type Targets } from "../campaign.js";

/** Accepts every signature, so that a mutated input reaches the code behind the signature checks. */
const ACCEPT_ANY_SIGNATURE: Primitives = {
  ...NODE_PRIMITIVES,
  verifyEd25519: () => true,
  verifyMlDsa: () => true,
};
const { sha256 } = NODE_PRIMITIVES;

async function writeEvidence() {
  const world = createWorld();
  const chain = { home: world.home, agent: "sample" };
  const { key } = await writeChain(world, chain.agent);
  await rotateKey(chain, false);
  const { lines } = await writeChain(world, chain.agent, []);
  const receipt = await makeReceipt(chain, 2);
  const agent = openAgentStores(chain.home, chain.agent);
  const selection = { sinceMs: null, untilMs: null };
  const { pieces } = await makeReport(agent, { selection, withText: true, checkpoints: [], onNote() {} });
  let page = "";
  for await (const piece of pieces) page += piece;
  await agent.close();
  return {
    key,
    lines,
    record: lines[2] as string,
    receipt: receipt as JsonObject & { keys: Announcement[] },
    note: String(receipt.checkpoint),
    report: page.slice(page.indexOf(DATA_START) + DATA_START.length, -PAGE_END.length),
    trust: { keys: [{ publicKey: key.publicKey, epoch: 0 }] },
  };
}

let written: ReturnType<typeof writeEvidence> | undefined;
const evidence = () => (written ??= writeEvidence());

async function records(chunks: Buffer[]) {
  const found = [];
  for await (const batch of splitChainFile(chunks)) found.push(...batch);
  return found;
}

export const EVIDENCE: Targets = {
  "canonical JSON": () => ({
    samples: [
      '{"b":[1,1.0,-0.0,1e-7,12345678901234567890],"a":{"__proto__":null,"é\\n":"\\ud83c\\udf31"}}',
      " [true, false] ",
    ],
    parse(text) {
      const canonical = canonicalize(parseJson(text));
      assert.equal(canonicalize(parseJson(canonical)), canonical);
      const plain = (json: string) => JSON.parse(json, (_, value) => (value === 0 ? 0 : value));
      assert.deepEqual(plain(canonical), plain(text));
    },
  }),
  "a record": async () => ({
    samples: [(await evidence()).record],
    parse: (text) => findViolation(parseJson(text)) === undefined,
  }),
  "a record's time": () => ({
    samples: ["2026-01-31T12:00:00+00:00", "2024-02-29T23:59:59.123456789-05:30", "0001-01-01T00:00:00Z"],
    parse(text) {
      const time = canonicalTime(text);
      return time !== undefined && assert.equal(canonicalTime(time), time);
    },
  }),
  "a capsule URI": () => ({
    samples: [
      `capsule://sha3_${"ab".repeat(32)}#outcome/a%20b/~1/0`,
      "capsule://night.1/42#trigger",
      "capsule://a1b2c3d4-e5f6-4890-abcd-ef1234567890",
    ],
    parse: (text) => resolveFragment({ outcome: { "a b": { "/": [1] } } }, parseCapsuleUri(text).fragment),
  }),
  "a chain file": () => ({
    samples: ['[{"a":"}\\"é"},\n {"b":{"c":[]}}]\n', '{"a":1}\r\n{"b":"\\\\"}\n'],
    parse: async (_, bytes) => assert.deepEqual(await records(inPieces(bytes)), await records([bytes])),
  }),
  "a chain": async () => {
    const { lines, note, trust } = await evidence();
    // With the hash that the record claims, a changed announcement of keys is read too.
    const claimed = (line: string): Primitives => ({
      ...ACCEPT_ANY_SIGNATURE,
      sha3: () => /"hash":"(\w+)"/.exec(line)?.[1] ?? "",
    });
    return {
      samples: [lines.join("\n")],
      parse(text) {
        const verifier = new ChainVerifier(
          "signatures",
          trust,
          [parseCheckpoint(note)],
          ACCEPT_ANY_SIGNATURE,
        );
        for (const line of text.split("\n"))
          verifier.add(examineRecord({ text: line }, verifier.keyHints, claimed(line)));
        return !verifier.verdict().fault;
      },
    };
  },
  "a checkpoint": async () => {
    const { note, key, receipt } = await evidence();
    const witness = { name: "witness.test", publicKey: key.publicKey };
    return {
      samples: [
        note + writeCosignature(sha256, parseCheckpoint(note), witness, 1e9, (text) => key.sign(text)),
      ],
      runs: 200,
      parse(text) {
        const checkpoint = parseCheckpoint(text);
        assert.deepEqual(parseCheckpoint(checkpoint.note), checkpoint);
        cosignedAt(NODE_PRIMITIVES, checkpoint, witness);
        return !checkpointFlaw(NODE_PRIMITIVES, checkpoint, (receipt.keys.at(-1) as Announcement).statement);
      },
    };
  },
  "a witness's key": () => ({
    samples: [witnessKey(sha256, { name: "witness.test", publicKey: "ab".repeat(32) })],
    parse: (text) => assert.equal(witnessKey(sha256, parseWitnessKey(sha256, text)), text.trim()),
  }),
  "a request to the witness": async () => ({
    samples: [`old 3\n${Buffer.alloc(32).toString("base64")}\n\n${(await evidence()).note}`],
    parse: parseSubmission,
  }),
  "a receipt": async () => {
    const { receipt, trust } = await evidence();
    return {
      samples: [JSON.stringify(receipt)],
      runs: 200,
      parse(text) {
        const given = parseJson(text);
        return isObject(given) && !verifyReceipt(given, trust, NODE_PRIMITIVES).fault;
      },
    };
  },
  "a report's data": async () => ({
    samples: [(await evidence()).report],
    parse(text) {
      const report = openReport(text, ACCEPT_ANY_SIGNATURE);
      if ("kind" in report) return false;
      const verifier = new RangeVerifier(report, ACCEPT_ANY_SIGNATURE);
      return report.lines.every((line) => verifier.add(line)) && !verifier.verdict().fault;
    },
  }),
  "a report's page": () => ({ samples: [ownPageStart()], runs: 100, parse: isPageStart }),
};
