import { existsSync } from "node:fs";
import { errorCode, errorMessage } from "../../../base/errors.js";
import { count } from "../../../base/words.js";
import { EXIT, print, printJson, tell } from "../output.js";
import { save, type Target } from "../save.js";
import { identityOf, readDocument } from "./documents.js";
import { type MemoryFlags, withProfiles } from "./open.js";

interface Flags extends MemoryFlags {
  readonly challenge?: string;
  readonly issuer?: string;
}

interface Finding {
  readonly issuer?: string;
  /** What was signed. */
  readonly says?: string;
  readonly error?: string | undefined;
}

export async function proveClaim(id: string, words: string[], flags: Flags & Target): Promise<void> {
  const { parseClaim } = await import("../../../memory/profile/profile.js");
  const { personaOf } = await import("../../../memory/custody/card.js");
  const { prove } = await import("../../../memory/profile/documents.js");
  const claim = parseClaim(words.join(" "));
  const proof = await withProfiles(flags, async (profiles, { records }) => {
    const signed = await profiles.open(await profiles.document(id));
    return prove(await personaOf(records), signed, claim, flags.challenge);
  });
  await save(flags, [JSON.stringify(proof)]);
}

export async function verifyProfile(what: string, flags: Flags): Promise<void> {
  const finding = await (what === "-" || existsSync(what) || flags.challenge !== undefined
    ? judgeFile(what, flags)
    : judgeStored(what, flags)
  ).catch((error): Finding => {
    if (errorCode(error) === "SIGNATURE_INVALID") return { error: errorMessage(error) };
    throw error;
  });
  process.exitCode = finding.error ? EXIT.checkFailed : EXIT.fine;
  if (flags.json) printJson({ valid: !finding.error, ...finding });
  else print(finding.error ? `FAIL: ${finding.error}` : `PASS: ${finding.says}, signed by ${finding.issuer}`);
}

async function judgeFile(path: string, flags: Flags): Promise<Finding> {
  const { checkDocument } = await import("../../../memory/profile/documents.js");
  const { versionOf } = await import("../../../memory/profile/profiles.js");
  const document = checkDocument(await readDocument(path));
  const issuer = document.issuer.id;
  const isProof = document.format === "lorica-proof";
  const says = isProof
    ? `"${document.statement.claim}" was true of ${document.statement.subject} at ${document.statement.as_of}, as ${document.holder.id} shows`
    : `profile ${versionOf(document).id} at version ${versionOf(document).version}`;
  if (flags.challenge !== undefined && !(isProof && document.challenge === flags.challenge))
    return { issuer, error: "it does not answer that challenge" };
  if (isProof && flags.challenge === undefined && !flags.json)
    tell("lorica: without --challenge, this may be a copy of a proof that the holder gave someone else");
  if (flags.issuer === undefined)
    return {
      issuer,
      says,
      error: `self-consistent, issuer unconfirmed; if you trust it, add --issuer ${issuer}`,
    };
  return { issuer, says, error: await otherIssuer(issuer, flags) };
}

async function judgeStored(id: string, flags: Flags): Promise<Finding> {
  const { checkDocument } = await import("../../../memory/profile/documents.js");
  const { unknownProfile } = await import("../../../memory/profile/profiles.js");
  const versions = await withProfiles(flags, (profiles) => profiles.versions(id));
  const issuer = versions.map(checkDocument).at(-1)?.issuer.id;
  if (issuer === undefined) throw unknownProfile(id);
  return {
    issuer,
    says: `${count(versions.length, "version")} of profile ${id}`,
    error: await otherIssuer(issuer, flags),
  };
}

async function otherIssuer(issuer: string, flags: Flags): Promise<string | undefined> {
  const expected = flags.issuer === undefined ? issuer : await identityOf(flags.issuer);
  return issuer === expected ? undefined : `it is signed by ${issuer}, not by ${expected}`;
}
