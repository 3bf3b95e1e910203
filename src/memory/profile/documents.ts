// Signed profiles and proofs. The issuer signs each statement about a profile separately, so that the holder
// can disclose one statement without revealing the others.
import { z } from "zod";
import { LoricaError } from "../../base/errors.js";
import { invalidMemoryError } from "../capture.js";
import {
  CARD,
  DID,
  ENVELOPE,
  encryptEnvelope,
  type KeyCard,
  parseDocument,
  requireSignedBy,
  signedDocumentSchema,
} from "../custody/card.js";
import type { VaultIdentity } from "../custody/identity.js";
import { defaultClaims, isTrueOf, PROFILE, type Profile } from "./profile.js";

const STATEMENT = signedDocumentSchema("lorica-statement", {
  issuer: DID,
  holder: DID,
  subject: z.string(),
  claim: z.string(),
  as_of: z.iso.datetime(),
});
const SIGNED = signedDocumentSchema("lorica-profile", {
  issuer: CARD,
  holder: CARD.optional(),
  profile: PROFILE,
  statements: z.array(STATEMENT).max(1000),
});
const ENCLOSED = signedDocumentSchema("lorica-enclosed-profile", {
  issuer: CARD,
  holder: CARD,
  id: z.string(),
  number: z.int(),
  envelope: ENVELOPE,
});
const PROOF = signedDocumentSchema("lorica-proof", {
  issuer: CARD,
  holder: CARD,
  statement: STATEMENT,
  challenge: z.string().optional(),
});
const DOCUMENT = z.discriminatedUnion("format", [SIGNED, ENCLOSED, PROOF]);

type Statement = z.infer<typeof STATEMENT>;
export type SignedProfile = z.infer<typeof SIGNED>;
export type EncryptedProfile = z.infer<typeof ENCLOSED>;
export type Proof = z.infer<typeof PROOF>;

export function signProfile(
  issuer: VaultIdentity,
  profile: Profile,
  holder: KeyCard | undefined,
  more: readonly string[],
): SignedProfile {
  const claims = [...new Set([...defaultClaims(profile), ...more])];
  const statements = claims.map((claim) => signStatement(issuer, profile, holder ?? issuer.card, claim));
  return issuer.sign("lorica-profile", {
    issuer: issuer.card,
    ...(holder && { holder }),
    profile,
    statements,
  });
}

/** Encrypts a signed profile so that only its holder can read it. */
export function encryptProfile(
  issuer: VaultIdentity,
  signed: SignedProfile,
  holder: KeyCard,
): EncryptedProfile {
  const envelope = encryptEnvelope(
    holder.exchange,
    Buffer.from(JSON.stringify(signed)),
    envelopeContext(issuer.card),
  );
  return issuer.sign("lorica-enclosed-profile", {
    issuer: issuer.card,
    holder,
    id: signed.profile.id,
    number: signed.profile.version,
    envelope,
  });
}

export function decryptProfile(holder: VaultIdentity, enclosed: EncryptedProfile): SignedProfile {
  const plain = holder.open(enclosed.envelope, envelopeContext(enclosed.issuer));
  if (!plain)
    throw new LoricaError(
      "PROFILE_ENCLOSED",
      `profile ${enclosed.id} is encrypted to ${enclosed.holder.id} alone`,
      "send it to them with lorica memory profile export",
    );
  const signed = verifyProfileDocument(JSON.parse(plain.toString()));
  if (signed.format === "lorica-profile" && signed.issuer.id === enclosed.issuer.id) return signed;
  throw invalidMemoryError("the encrypted content is not a profile from this issuer");
}

/**
 * Makes a proof of one claim. The issuer can prove any true claim, and another holder only those signed for
 * them.
 */
export function prove(
  holder: VaultIdentity,
  signed: SignedProfile,
  claim: string,
  challenge: string | undefined,
): Proof {
  const isOwn = signed.issuer.signing === holder.card.signing;
  if (!isTrueOf(signed.profile, claim)) throw falseClaimError(claim, signed.profile);
  const statement = isOwn
    ? signStatement(holder, signed.profile, holder.card, claim)
    : signed.statements.find((each) => each.claim === claim && each.holder === holder.card.id);
  if (!statement)
    throw new LoricaError(
      "PROFILE_UNPROVEN",
      `the issuer has not signed "${claim}" for this vault`,
      "the issuer can sign it with profile update --subject CARD --statement TEXT",
    );
  return holder.sign("lorica-proof", {
    issuer: isOwn ? holder.card : signed.issuer,
    holder: holder.card,
    statement,
    ...(challenge !== undefined && { challenge }),
  });
}

/**
 * Parses a profile or proof, and throws unless its signatures are valid. The caller decides whether to trust
 * the issuer.
 */
export function verifyProfileDocument(value: unknown): z.infer<typeof DOCUMENT> {
  const document = parseDocument(DOCUMENT, value, "a profile or a proof");
  if (document.format !== "lorica-proof") {
    requireSignedBy(document.issuer, document);
    return document;
  }
  const { issuer, holder, statement } = document;
  requireSignedBy(holder, document);
  requireSignedBy(issuer, statement);
  if (statement.issuer === issuer.id && statement.holder === holder.id) return document;
  throw new LoricaError(
    "SIGNATURE_INVALID",
    "this statement was signed for another holder, or in another issuer's name",
  );
}

function signStatement(issuer: VaultIdentity, profile: Profile, holder: KeyCard, claim: string): Statement {
  if (!isTrueOf(profile, claim)) throw falseClaimError(claim, profile);
  return issuer.sign("lorica-statement", {
    issuer: issuer.card.id,
    holder: holder.id,
    subject: profile.id,
    claim,
    as_of: profile.updated,
  });
}

function falseClaimError(claim: string, { id }: Profile): LoricaError {
  return new LoricaError("PROFILE_UNPROVEN", `"${claim}" is not true of ${id}`);
}

function envelopeContext(issuer: KeyCard): string {
  return `lorica memory v1 profile ${issuer.id}`;
}
