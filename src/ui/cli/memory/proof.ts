// `lorica memory profile prove` and `verify`.
import { existsSync } from "node:fs";
import { errorCode, errorMessage } from "../../../base/errors.js";
import type { ProfileVerdict } from "../../../memory/profile/verify.js";
import { type OutFlags, save } from "../terminal/out-file.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";
import { readDocument, resolveDid } from "./documents.js";
import { type MemoryFlags, withProfiles } from "./open.js";

interface Flags extends MemoryFlags {
  readonly challenge?: string;
  readonly issuer?: string;
}

export async function proveClaim(id: string, words: string[], flags: Flags & OutFlags): Promise<void> {
  const { parseClaim } = await import("../../../memory/profile/profile.js");
  const { loadVaultIdentity } = await import("../../../memory/custody/identity.js");
  const { prove } = await import("../../../memory/profile/documents.js");
  const claim = parseClaim(words.join(" "));
  const proof = await withProfiles(flags, async (profiles, { records }) => {
    const signed = await profiles.open(await profiles.document(id));
    return prove(await loadVaultIdentity(records), signed, claim, flags.challenge);
  });
  await save(flags, [JSON.stringify(proof)]);
}

export async function verifyProfile(what: string, flags: Flags): Promise<void> {
  const verdict = await (what === "-" || existsSync(what) || flags.challenge !== undefined
    ? verifyFile(what, flags)
    : verifyStored(what, flags)
  ).catch((error): ProfileVerdict => {
    if (errorCode(error) === "SIGNATURE_INVALID") return { error: errorMessage(error) };
    throw error;
  });
  process.exitCode = verdict.error ? EXIT.checkFailed : EXIT.fine;
  if (flags.json) printJson({ valid: !verdict.error, ...verdict });
  else print(verdict.error ? `FAIL: ${verdict.error}` : `PASS: ${verdict.says}, signed by ${verdict.issuer}`);
}

async function verifyFile(path: string, flags: Flags): Promise<ProfileVerdict> {
  const { verifyReceivedDocument } = await import("../../../memory/profile/verify.js");
  const document = await readDocument(path);
  const expected = { issuer: await expectedIssuer(flags), challenge: flags.challenge };
  const { isReplayable, ...verdict } = verifyReceivedDocument(document, expected);
  if (isReplayable && !flags.json)
    printNote("lorica: without --challenge, this may be a copy of a proof that the holder gave someone else");
  return verdict;
}

async function verifyStored(id: string, flags: Flags): Promise<ProfileVerdict> {
  const { verifyStoredProfile } = await import("../../../memory/profile/verify.js");
  const versions = await withProfiles(flags, (profiles) => profiles.versions(id));
  return verifyStoredProfile(id, versions, await expectedIssuer(flags));
}

async function expectedIssuer({ issuer }: Flags): Promise<string | undefined> {
  return issuer === undefined ? undefined : resolveDid(issuer);
}
