// A policy file that an agent could have written takes effect only after the user has trusted its exact
// bytes. Otherwise an agent, or a cloned repository, could grant itself access in the next run.
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../base/display.js";
import { LoricaError } from "../../base/errors.js";
import { isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { compileToolPolicy } from "../tools/verdict.js";
import { deepFreeze } from "./amend.js";
import { readWithIncludes } from "./assemble.js";
import { findPolicy, isInRepository } from "./discover.js";
import { withLocation } from "./errors.js";
import {
  type Constitution,
  type DraftConstitution,
  type FileSetting,
  POLICY_FILE_NAME,
  type PolicySource,
} from "./model.js";
import {
  hasTrustRecord,
  readTrust,
  removeTrust,
  sha3,
  type TrustedFile,
  wasWritable,
  writeTrust,
} from "./store.js";
import { parsePath } from "./values.js";

interface PolicyLocation {
  home: string;
  cwd: string;
  /** The policy file. If undefined, it is the one that a run in `cwd` would find. */
  file?: string;
}

export interface PolicyReview {
  path: string;
  constitution: Constitution;
  /** Trusts exactly the bytes that `constitution` was read from, even if the files have changed since. */
  trust(): void;
}

/**
 * Reads a constitution. Throws unless it is trusted, or no agent could have written any of its files.
 * `writable` lists what this run may write in addition to `files.write`. With "all", trust is required
 * wherever the files are.
 */
export async function loadIfTrusted(
  home: string,
  path: string,
  writable: string[] | "all",
): Promise<DraftConstitution> {
  const trusted = readTrust(home, path)?.files;
  if (trusted && !tryLstat(path)) throw missingFile(path);
  const isExposed = (source: PolicySource, granted: string[]): boolean =>
    writable === "all" || couldBeWritten(home, source, [...writable, ...granted]);
  let refusal: LoricaError | undefined;
  let anyExposed = false;

  const constitution = await readWithIncludes(path, async (source, index) => {
    const known = trusted?.[index];
    anyExposed ||= isExposed(source, []);
    const difference = describeDifference(source, known);
    if (difference) refusal ??= untrusted(path, `${source.path} ${difference}`);
    if (refusal && anyExposed) throw refusal;
    return known && !difference ? known.settings : parse(source, index);
  });
  if (refusal && constitution.sources.some((source) => isExposed(source, constitution.files.write)))
    throw refusal;
  return constitution;
}

/** Reads and checks a constitution without asking whether it is trusted, so that a person can decide. */
export async function reviewPolicy(place: PolicyLocation): Promise<PolicyReview> {
  const path = locate(place);
  const files: TrustedFile[] = [];
  const constitution = await readWithIncludes(path, async (source, index) => {
    const settings = await parse(source, index);
    files.push({ path: source.path, realPath: source.realPath, hash: sha3(source.text), settings });
    return settings;
  });
  withLocation(path, () => compileToolPolicy(constitution.tools));
  const inRepository = isInRepository(path);
  return {
    path,
    constitution: deepFreeze(constitution),
    trust: () => writeTrust(place.home, path, { inRepository, files }),
  };
}

/**
 * Throws unless a profile's file is trusted, or no agent could have written it. `writable` lists what this run
 * may write.
 */
export function requireTrustedProfile(home: string, source: PolicySource, writable: string[]): void {
  if (!couldBeWritten(home, source, writable)) return;
  const difference = describeDifference(asProfile(source), readTrust(home, source.path)?.files[0]);
  if (difference) throw untrusted(source.path, `${source.path} ${difference}`, "profile");
}

export function trustProfile(home: string, source: PolicySource): void {
  const { path, realPath, text } = asProfile(source);
  writeTrust(home, path, {
    inRepository: false,
    files: [{ path, realPath, hash: sha3(text), settings: [] }],
  });
}

/**
 * Trust in a file as a profile is never trust in it as a constitution, or the reverse. The hashes differ, since
 * no constitution can hold a NUL character.
 */
function asProfile(source: PolicySource): PolicySource {
  return { ...source, text: `profile\0${source.text}` };
}

/** Removes a policy file's trust, and returns its path. */
export function forgetPolicy(place: PolicyLocation): string {
  const path = locate(place);
  if (!hasTrustRecord(place.home, path))
    throw new LoricaError(
      "POLICY_UNKNOWN",
      `${path} was not trusted`,
      "`lorica policy show` names the file that governs here",
    );
  removeTrust(place.home, path);
  return path;
}

/**
 * Returns the policy file's path. Links are not resolved, because otherwise a link to a trusted file would be
 * trusted too.
 */
function locate({ home, cwd, file }: PolicyLocation): string {
  const realCwd = realpathSync(cwd);
  const path = file === undefined ? findPolicy(home, realCwd) : parsePath(file, realCwd);
  if (path !== undefined) return path;
  const hint = "`lorica init` writes one, or give the path of a file elsewhere";
  throw new LoricaError("POLICY_UNKNOWN", `there is no ${join(realCwd, POLICY_FILE_NAME)}`, hint);
}

async function parse(source: PolicySource, index: number): Promise<FileSetting[]> {
  const { parseSettings } = await import("./parse.js");
  // An include can name any of the user's files, including secret ones, so syntax errors in one never quote
  // its text.
  return parseSettings(source, { mayQuote: index === 0 });
}

/** Whether an agent could have written the file, or any symbolic link on the way to it. */
function couldBeWritten(home: string, source: PolicySource, writable: string[]): boolean {
  const folders = writable.map((folder) => tracePath(folder).real);
  const steps = [source.realPath, ...tracePath(source.path).links.map((link) => link.path)];
  const isExposed = (step: string): boolean =>
    folders.some((folder) => isWithin(step, folder)) || wasWritable(home, step) || isInRepository(step);
  return steps.some(isExposed);
}

function describeDifference(source: PolicySource, known: TrustedFile | undefined): string | undefined {
  if (known?.path !== source.path) return "is new, and not yet trusted";
  if (known.realPath !== source.realPath)
    return `has changed since it was trusted: it now leads to ${source.realPath}`;
  return known.hash === sha3(source.text) ? undefined : "has changed since it was trusted";
}

function untrusted(path: string, message: string, what = "policy"): LoricaError {
  const hint = [
    `An agent or a cloned repository could have written this ${what}.`,
    `to see what it grants: lorica policy trust --dry-run ${shellWord(path)}`,
    `to accept it: lorica policy trust ${shellWord(path)}`,
  ];
  return new LoricaError("POLICY_UNTRUSTED", message, hint.join("\n"));
}

function missingFile(path: string): LoricaError {
  const hint = `restore it, or run without its rules: lorica policy forget ${shellWord(path)}`;
  return new LoricaError("POLICY_UNTRUSTED", `${path} was trusted, but is now missing`, hint);
}
