import { LoricaError } from "../../base/errors.js";
import { invalidMemoryError } from "../capture.js";
import { type KeyCard, parseDocument } from "../custody/card.js";
import { loadVaultIdentity } from "../custody/identity.js";
import type { BlockContent } from "../model.js";
import type { DecryptedRecord, VaultRecords } from "../records.js";
import {
  decryptProfile,
  type EncryptedProfile,
  encryptProfile,
  type SignedProfile,
  signProfile,
  verifyProfileDocument,
} from "./documents.js";
import { PROFILE, type Profile } from "./profile.js";

export type ProfileDocument = SignedProfile | EncryptedProfile;

interface ProfileContent extends BlockContent {
  readonly kind: "profile";
  readonly document: ProfileDocument;
}

/** The fields to change. A single value replaces the old one, and a list is appended to the old one. */
export type ProfileChange = {
  readonly [Field in Exclude<keyof Profile, "id" | "version">]?: Profile[Field] | undefined;
};

export interface IssueOptions {
  /** `replace` builds a new version from scratch, whether or not the profile exists. */
  readonly mode: "create" | "update" | "replace";
  /** The vault that may prove the profile's statements. Default: the previous holder. */
  readonly holder?: KeyCard | undefined;
  readonly isForHolderAlone?: boolean | undefined;
  /** Claims to sign in addition to the default ones. */
  readonly claims?: readonly string[] | undefined;
}

export interface ProfileSummary extends Pick<ProfileChange, "name" | "score" | "rank" | "tier"> {
  readonly id: string;
  readonly version: number;
  readonly subject_only: boolean;
}

export function versionOf(document: ProfileDocument): { id: string; version: number } {
  return document.format === "lorica-profile"
    ? document.profile
    : { id: document.id, version: document.number };
}

/** Stores reputation profiles in a vault. Each version of a profile is a separate signed record. */
export class Profiles {
  constructor(private readonly records: VaultRecords) {}

  /** Returns every version of one profile, or of all profiles, oldest first. */
  async versions(id?: string): Promise<ProfileDocument[]> {
    return (await this.#readVersions(id)).map(({ content }) => content.document);
  }

  /** Summarises the newest version of each profile. */
  async summaries(): Promise<ProfileSummary[]> {
    const newest = new Map((await this.versions()).map((document) => [versionOf(document).id, document]));
    return Array.from(newest, ([id, document]) => {
      const isPlain = document.format === "lorica-profile";
      const { name, score, rank, tier }: Partial<Profile> = isPlain ? document.profile : {};
      return { id, version: versionOf(document).version, name, score, rank, tier, subject_only: !isPlain };
    });
  }

  /** Returns one version of a profile, by default the newest. */
  async document(id: string, version?: number): Promise<ProfileDocument> {
    const found = (await this.versions(id)).findLast(
      (each) => version === undefined || versionOf(each).version === version,
    );
    if (found) return found;
    throw unknownProfileError(version === undefined ? id : `${id} at version ${version}`);
  }

  async open(document: ProfileDocument): Promise<SignedProfile> {
    return document.format === "lorica-profile"
      ? document
      : decryptProfile(await loadVaultIdentity(this.records), document);
  }

  async issue(
    id: string,
    change: ProfileChange,
    { mode, isForHolderAlone, claims = [], ...issuance }: IssueOptions,
  ): Promise<{ cid: string; version: number }> {
    const last = (await this.#readVersions(id)).at(-1);
    const before = last?.content.document;
    if (!before && mode === "update") throw unknownProfileError(id);
    if (before && mode === "create")
      throw new LoricaError(
        "PROFILE_EXISTS",
        `there is a profile ${id} already`,
        "update it, or replace it with --replace",
      );
    if (before?.format === "lorica-enclosed-profile" && mode === "update")
      throw new LoricaError(
        "PROFILE_ENCLOSED",
        `only its subject can read profile ${id}`,
        "give all of it again, with create --replace",
      );
    const holder = issuance.holder ?? before?.holder;
    if (isForHolderAlone && !holder)
      throw invalidMemoryError("to encrypt a profile to its subject, give their card");
    const version = before ? versionOf(before).version + 1 : 1;
    const base = mode === "update" ? (before as SignedProfile).profile : undefined;
    const profile = applyProfileChange(base, { ...change, id, version });

    const issuer = await loadVaultIdentity(this.records);
    if (before && before.issuer.signing !== issuer.card.signing)
      throw invalidMemoryError(`only its issuer, ${before.issuer.id}, can change profile ${id}`);
    const signed = signProfile(issuer, profile, holder, claims);
    const isEnclosed = isForHolderAlone || before?.format === "lorica-enclosed-profile";
    return {
      cid: await this.#append(holder && isEnclosed ? encryptProfile(issuer, signed, holder) : signed, last),
      version,
    };
  }

  /**
   * Imports a profile that another vault exported. Only a newer version from the same issuer can replace a
   * stored one.
   */
  async receive(value: unknown): Promise<SignedProfile> {
    const given = verifyProfileDocument(value);
    if (given.format === "lorica-proof") throw invalidMemoryError("this is a proof, not a profile");
    const signed = await this.open(given);
    const { id, version } = signed.profile;
    const last = (await this.#readVersions(id)).at(-1);
    const before = last?.content.document;
    if (before?.signature === signed.signature) return signed;
    if (before && (before.issuer.signing !== signed.issuer.signing || versionOf(before).version >= version))
      throw new LoricaError(
        "PROFILE_EXISTS",
        `this vault has version ${versionOf(before).version} of profile ${id}, from ${before.issuer.id}`,
        "to replace it, forget it first",
      );
    await this.#append(signed, last);
    return signed;
  }

  async #readVersions(id: string | undefined): Promise<DecryptedRecord<ProfileContent>[]> {
    const all: DecryptedRecord<ProfileContent>[] = [];
    for await (const opened of this.records.select<ProfileContent>("profile", id)) all.push(opened);
    return all;
  }

  #append(document: ProfileDocument, last: DecryptedRecord<ProfileContent> | undefined): Promise<string> {
    return this.records.append<ProfileContent>(
      { kind: "profile", document },
      { label: versionOf(document).id, after: last?.position ?? -1 },
    );
  }
}

/** Applies a change to `base`, or to an empty profile. Throws if the result is not a valid profile. */
export function applyProfileChange(
  base: Profile | undefined,
  change: ProfileChange & Pick<Profile, "id" | "version">,
): Profile {
  const now = new Date().toISOString();
  const given = JSON.parse(JSON.stringify(change)); // Drops the undefined fields.
  const lists = {
    contributions: [...(base?.contributions ?? []), ...(change.contributions ?? [])],
    achievements: [...new Set([...(base?.achievements ?? []), ...(change.achievements ?? [])])],
    communities: [...new Set([...(base?.communities ?? []), ...(change.communities ?? [])])],
  };
  const { original: _, ...kept } = base ?? { created: now, score: 0, original: undefined };
  return parseDocument(PROFILE, { ...kept, updated: now, ...given, ...lists }, "a profile");
}

export function unknownProfileError(id: string): LoricaError {
  return new LoricaError(
    "PROFILE_UNKNOWN",
    `this agent has no profile ${id}`,
    "lorica memory profile list shows those that it has",
  );
}
