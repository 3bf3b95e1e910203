// Decides whether a profile or a proof should be believed: valid signatures are not enough without a known
// issuer.

import { count } from "../../base/display.js";
import { verifyProfileDocument } from "./documents.js";
import { type ProfileDocument, unknownProfileError, versionOf } from "./profiles.js";

/** The keys are those of `lorica memory profile verify --json`. The check passed if there is no `error`. */
export interface ProfileVerdict {
  readonly issuer?: string;
  /** A description of what was signed. */
  readonly says?: string;
  readonly error?: string | undefined;
}

interface Expectations {
  /** The DID of the trusted issuer. */
  readonly issuer?: string | undefined;
  readonly challenge?: string | undefined;
}

/**
 * Checks a profile or proof that someone handed over. It fails without an expected issuer, because anyone can
 * sign one. `isReplayable` marks a proof that was checked without a challenge. Throws on a bad signature.
 */
export function verifyReceivedDocument(
  value: unknown,
  expected: Expectations,
): ProfileVerdict & { readonly isReplayable?: boolean } {
  const document = verifyProfileDocument(value);
  const issuer = document.issuer.id;
  const isProof = document.format === "lorica-proof";
  if (expected.challenge !== undefined && !(isProof && document.challenge === expected.challenge))
    return { issuer, error: "it does not answer that challenge" };
  const says = isProof
    ? `"${document.statement.claim}" was true of ${document.statement.subject} at ${document.statement.as_of}, as ${document.holder.id} shows`
    : `profile ${versionOf(document).id} at version ${versionOf(document).version}`;
  const error =
    expected.issuer === undefined
      ? `self-consistent, issuer unconfirmed; if you trust it, add --issuer ${issuer}`
      : issuerMismatch(issuer, expected.issuer);
  return { issuer, says, error, isReplayable: isProof && expected.challenge === undefined };
}

/** Checks every version of a profile that is stored in this vault. Throws on a bad signature. */
export function verifyStoredProfile(
  id: string,
  versions: readonly ProfileDocument[],
  expectedIssuer: string | undefined,
): ProfileVerdict {
  const issuer = versions.map(verifyProfileDocument).at(-1)?.issuer.id;
  if (issuer === undefined) throw unknownProfileError(id);
  const says = `${count(versions.length, "version")} of profile ${id}`;
  return { issuer, says, error: issuerMismatch(issuer, expectedIssuer ?? issuer) };
}

function issuerMismatch(issuer: string, expected: string): string | undefined {
  return issuer === expected ? undefined : `it is signed by ${issuer}, not by ${expected}`;
}
