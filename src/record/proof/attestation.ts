// The attestation of a run's commits: an in-toto statement (version 1) in a DSSE envelope. It is published with
// the repository, so it holds no free text, no path and no person's name.
import * as z from "zod/mini";
import { errorMessage } from "../../base/errors.js";
import { type InferReadonly, text } from "../activity.js";
import { isObject, type Json } from "../capsule/canonical.js";
import { member } from "../envelope.js";
import { COMMIT, type RecordedCommit } from "../events.js";
import { type Checkpoint, parseCheckpoint } from "./checkpoint.js";
import { isEnvelopeSignedBy, parseEnvelope, writeEnvelope } from "./dsse.js";
import { rootFromProof } from "./merkle.js";
import type { Primitives } from "./primitives.js";
import { keysFlaw } from "./receipt.js";
import { type KeyStatement, KeySuccession } from "./succession.js";

const PAYLOAD_TYPE = "application/vnd.in-toto+json";
const STATEMENT_TYPE = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE = "urn:lorica:attestation:commits:v1";

const HASH = text.check(z.regex(/^[0-9a-f]{64}$/));
const COUNT = z.int().check(z.nonnegative());

const RUN = z.object({
  id: text,
  policy: z.nullable(HASH),
  confined: z.boolean(),
  /** The agent host whose profile applied. */
  host: z.nullable(text),
  startedAt: text,
  /** Null if the run has no closing record. */
  ending: z.nullable(
    z.object({ at: text, cause: z.enum(["exit", "limit", "terminated", "error"]), exitCode: z.number() }),
  ),
  containment: z.object({ mode: z.enum(["enforce", "report"]), highestLevel: COUNT, lastLevel: COUNT }),
  /** The operators' answers that decided a call. The counts are complete even if `answers` is cut. */
  approvals: z.object({
    approved: COUNT,
    denied: COUNT,
    answers: z.array(
      z.object({
        decision: z.enum(["approve", "deny"]),
        scope: z.enum(["call", "run"]),
        tool: z.nullable(text),
        operatorKey: HASH,
        /** The hash of the record that holds the operator's signature. */
        record: HASH,
      }),
    ),
  }),
});

const PREDICATE = z.object({
  agent: text,
  /** Whether the run made the commits itself, or Lorica made them from the files that the runs left. */
  production: z.enum(["committed", "assembled"]),
  runs: z.array(RUN).check(z.minLength(1)),
  ledger: z.object({
    /** The last record that the statement rests on, with the proof that the checkpoint covers it. */
    record: z.object({ sequence: COUNT, hash: HASH, proof: z.array(HASH) }),
    checkpoint: text,
    /** The chain's key announcements, oldest first. The newest key signs the envelope. */
    keys: z.array(z.unknown()),
  }),
});

const STATEMENT = z.object({
  subject: z.array(
    z.object({ digest: z.object({ gitCommit: COMMIT.shape.id, gitTree: COMMIT.shape.tree }) }),
  ),
  predicate: PREDICATE,
});

export type AttestedRun = InferReadonly<typeof RUN>;
export type Predicate = InferReadonly<typeof PREDICATE>;

/** An attestation that is validly signed by the keys that it names. Whether to trust them is not decided yet. */
export interface Attestation {
  /** The tree of each commit that it covers. */
  readonly trees: ReadonlyMap<string, string>;
  readonly predicate: Predicate;
  readonly checkpoint: Checkpoint;
  /** Oldest first. Whoever trusts one of them trusts the attestation. */
  readonly keys: readonly KeyStatement[];
  readonly signer: string;
}

export interface AttestationFlaw {
  readonly kind: "malformed" | "unsupported" | "signature";
  readonly message: string;
}

/** Returns the signed envelope, as one line of JSON. */
export function writeAttestation(
  commits: readonly RecordedCommit[],
  predicate: Predicate,
  key: Parameters<typeof writeEnvelope>[2],
): string {
  const subject = commits.map(({ id, tree }) => ({ name: id, digest: { gitCommit: id, gitTree: tree } }));
  const statement = { _type: STATEMENT_TYPE, subject, predicateType: PREDICATE_TYPE, predicate };
  return writeEnvelope(PAYLOAD_TYPE, JSON.stringify(statement), key);
}

/**
 * Verifies an envelope from an untrusted source, and never throws. Guarantees that the newest of its keys signed
 * both the statement and a checkpoint that covers its record, and that each key was handed over to the next.
 */
export function openAttestation(json: string, primitives: Primitives): Attestation | AttestationFlaw {
  const envelope = parseEnvelope(json);
  if (!envelope) return { kind: "malformed", message: "it is not a DSSE envelope" };
  if (envelope.payloadType !== PAYLOAD_TYPE)
    return { kind: "unsupported", message: `its payload type is not ${PAYLOAD_TYPE}` };
  try {
    const payload: Json = JSON.parse(envelope.payload);
    if (!isObject(payload) || payload._type !== STATEMENT_TYPE)
      return { kind: "unsupported", message: "it is not an in-toto statement of version 1" };
    if (member(payload, "predicateType") !== PREDICATE_TYPE)
      return { kind: "unsupported", message: "another program, or a later Lorica, wrote its statement" };
    const { data, error } = STATEMENT.safeParse(payload);
    if (!data) return { kind: "malformed", message: `it has no valid ${error.issues[0]?.path.join(".")}` };

    const { record, keys } = data.predicate.ledger;
    const checkpoint = parseCheckpoint(data.predicate.ledger.checkpoint);
    const succession = new KeySuccession(primitives);
    const flaw = keysFlaw(primitives, succession, keys as Json[], checkpoint, "attestation");
    if (flaw) return { kind: "signature", message: flaw.message };
    const signer = succession.current?.ed25519;
    if (!signer || !isEnvelopeSignedBy(primitives, envelope, signer))
      return { kind: "signature", message: "its signature is wrong, so it was altered or forged" };
    const leaf = { recordHash: record.hash, index: record.sequence, size: checkpoint.size };
    if (rootFromProof(primitives.sha256, leaf, record.proof) !== checkpoint.root)
      return { kind: "signature", message: "its checkpoint does not cover the run" };
    const trees = new Map(data.subject.map(({ digest }) => [digest.gitCommit, digest.gitTree]));
    return { trees, predicate: data.predicate, checkpoint, keys: succession.statements, signer };
  } catch (error) {
    return {
      kind: "malformed",
      message: `its statement cannot be read (${errorMessage(error).slice(0, 200)})`,
    };
  }
}
