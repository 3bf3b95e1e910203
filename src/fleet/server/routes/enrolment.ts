// Routes that invite, certify, attest, list and remove members.
import { createPublicKey, type KeyObject } from "node:crypto";
import { z } from "zod";
import { LoricaError } from "../../../base/errors.js";
import { quoteFlaw } from "../../../ledger/tpm/quote.js";
import { memberId, targetsOf } from "../../../policy/orders/names.js";
import { constitutionFor } from "../../../policy/orders/orders.js";
import {
  hashFleetKeys,
  hashQuoteChallenge,
  NO_CONSTITUTION,
  type QuoteChallenge,
} from "../../member/attestation.js";
import { fingerprintOf } from "../../member/svid.js";
import { issueCertificate } from "../authority.js";
import { expectedMeasurements } from "../callers.js";
import { replacedKeyError, spentTokenError } from "../refusals.js";
import { ANYONE, type Caller, type OverseerServices, READERS, type Route, route } from "../route.js";
import {
  EMPTY_RESPONSE,
  hex,
  LIMIT,
  MEMBER,
  MEMBER_SUMMARY,
  NAME_CURSOR,
  pageSchema,
  QUOTE,
} from "../schemas.js";

const TOKEN_LIFE_MS_MAX = 30 * 86_400_000;

const CERTIFICATE_REQUEST = z.strictObject({
  key: z
    .base64()
    .max(200)
    .optional()
    .describe("The P-256 public key to certify, as DER. Left out where SPIRE issues certificates."),
  quote: QUOTE.optional(),
});
const ISSUED = z.object({ certificate: z.string().nullable() });

export const ENROLMENT_ROUTES: Route[] = [
  route({
    method: "POST",
    path: "/v1/invitations",
    summary: "Invite a member, and get its single-use join token",
    roles: ["operator"],
    body: MEMBER.extend({ life_ms: z.int().min(1000).max(TOKEN_LIFE_MS_MAX) }),
    answer: z.object({ id: z.string(), token: z.string().nullable() }),
    async handle({ caller, body: { role, name, life_ms } }, { members, onNote }) {
      const member = { domain: caller.domain, tenant: caller.tenant, role, name };
      const token = await members.invite(member, life_ms, caller);
      onNote(`${memberId(caller)} invited ${memberId(member)}`);
      return { id: memberId(member), token };
    },
  }),
  route({
    method: "POST",
    path: "/v1/challenges",
    isUrgent: true,
    summary: "Get the nonce for a warden's next TPM quote, and the constitution that the quote must cover",
    roles: ["joining", "warden"],
    isBeforeAttestation: true,
    answer: z.object({ nonce: hex(32).nullable(), constitution: z.string().nullable() }),
    async handle({ caller }, services): Promise<QuoteChallenge> {
      await services.orderStore.catchUp();
      if (!expectedMeasurements(caller, services)) return { nonce: null, constitution: null };
      return {
        nonce: await services.members.newNonce(caller),
        constitution: machineConstitution(caller, services).text,
      };
    },
  }),
  route({
    method: "POST",
    path: "/v1/join",
    isUrgent: true,
    summary: "Exchange a join token for a certificate",
    roles: ["joining"],
    body: CERTIFICATE_REQUEST,
    answer: ISSUED,
    async handle({ caller, body }, services) {
      const { key, certificate, isAttested } = await certifyKey(caller, body, services);
      if (!(await services.members.join(caller, caller.key, key, isAttested))) throw spentTokenError();
      services.onNote(`${memberId({ ...caller, isJoining: false })} joined`);
      return { certificate };
    },
  }),
  route({
    method: "POST",
    path: "/v1/renew",
    isUrgent: true,
    summary: "Get a certificate for a new key, or attest a key from SPIRE with a TPM quote",
    roles: ["warden", ...READERS],
    isBeforeAttestation: true,
    body: CERTIFICATE_REQUEST,
    answer: ISSUED,
    async handle({ caller, body }, services) {
      const { key, certificate, isAttested } = await certifyKey(caller, body, services);
      if (!(await services.members.renew(caller, certificate ? caller.key : null, key, isAttested)))
        throw replacedKeyError(caller);
      return { certificate };
    },
  }),
  route({
    method: "POST",
    path: "/v1/attestation",
    summary: "A quote from this overseer's TPM, over its code and its public keys",
    roles: ANYONE,
    isBeforeAttestation: true,
    body: z.strictObject({ nonce: hex(32) }),
    answer: z.object({ key: z.string(), quote: QUOTE }),
    handle: ({ caller, body }, { quoter, secrets }) =>
      quoter.quote(
        hashFleetKeys(secrets.publicKeys),
        hashQuoteChallenge("overseer", body.nonce, caller.overseerKey),
      ),
  }),
  route({
    method: "GET",
    path: "/v1/members",
    summary: "The tenant's members",
    roles: READERS,
    input: z.strictObject({ after: NAME_CURSOR, limit: LIMIT }),
    answer: pageSchema(MEMBER_SUMMARY),
    async handle({ caller, input: { after = "", limit } }, { database, members, leaseIssuer }) {
      const items = await members.list(database, caller.tenant, after, limit, leaseIssuer.leaseMs);
      const last = items[limit - 1];
      return { items, next: last ? `${last.role}/${last.name}` : null };
    },
  }),
  route({
    method: "DELETE",
    path: "/v1/members/{role}/{name}",
    isUrgent: true,
    summary: "Remove a member, so that its certificates and tokens are refused. Its records are kept",
    roles: ["operator"],
    input: MEMBER,
    answer: EMPTY_RESPONSE,
    async handle({ caller, input }, { members, peers, onNote }) {
      const member = { ...caller, ...input };
      const standing = await members.remove(member);
      if (!standing)
        throw new LoricaError(
          "NOT_FOUND",
          `there is no ${input.role} ${input.name}`,
          "lorica fleet members lists them",
        );
      onNote(`${memberId(caller)} removed ${memberId(member)}`);
      await peers.exchange([{ kind: "member", standing }]);
      return {};
    },
  }),
];

/**
 * Verifies the TPM quote, if one is required, and issues the certificate. The certificate is not accepted
 * until the caller of this function has stored its key in the member's state.
 */
async function certifyKey(
  caller: Caller,
  request: z.infer<typeof CERTIFICATE_REQUEST>,
  services: OverseerServices,
): Promise<{ key: string; certificate: string | null; isAttested: boolean }> {
  const { secrets, members, certificateMs: lifeMs, onNote } = services;
  const publicKey = secrets.authority && parseKey(request.key);
  const key = publicKey ? fingerprintOf(publicKey) : caller.key;
  await services.orderStore.catchUp();
  const expected = expectedMeasurements(caller, services);
  if (expected) {
    const nonce = await members.takeNonce(caller);
    const constitution = machineConstitution(caller, services).hash;
    const flaw = nonce
      ? quoteFlaw(request.quote, { ...expected, constitution }, hashQuoteChallenge("warden", nonce, key))
      : "it answers no open challenge";
    if (flaw) onNote(`the quote of ${memberId(caller)} was refused: ${flaw}`);
    if (flaw)
      throw new LoricaError(
        "QUOTE_REFUSED",
        `this machine's quote was refused: ${flaw}`,
        `if the change is intended, give an operator what \`lorica fleet measure\` prints, for: lorica fleet expect ${caller.name} FILE`,
      );
  }
  const id = memberId({ ...caller, isJoining: false });
  const certificate =
    secrets.authority && publicKey
      ? await issueCertificate(secrets.authority, { id, publicKey, lifeMs })
      : null;
  return { key, certificate, isAttested: expected !== undefined };
}

/** The fleet constitution that applies to the warden's machine as a whole. */
function machineConstitution(
  warden: Caller,
  { orderStore }: OverseerServices,
): { hash: string; text: string | null } {
  const entries = orderStore.entriesFor(warden);
  const order = constitutionFor(
    entries.map((entry) => entry.order),
    targetsOf(warden.name),
  );
  return {
    hash: order?.statement.hash ?? NO_CONSTITUTION,
    text: entries.find((entry) => entry.order === order)?.text ?? null,
  };
}

function parseKey(base64 = ""): KeyObject {
  try {
    const key = createPublicKey({ key: Buffer.from(base64, "base64"), format: "der", type: "spki" });
    if (key.asymmetricKeyDetails?.namedCurve === "prime256v1") return key;
  } catch {
    // Reported below.
  }
  throw new LoricaError("REQUEST_INVALID", "in the body, key: expected a P-256 public key");
}
