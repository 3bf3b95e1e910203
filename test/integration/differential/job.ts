import { GIT_PORT } from "./git-server.js";
import { REGISTRY_PORT } from "./registry.js";

/** A program that the user has installed under the home folder, or has configured there. */
export interface Tool {
  /** Settings files. Paths start with `~/`. */
  files?: Record<string, string>;
  install?: string;
  /** The lines that it adds to the user's shell profile. */
  profile?: string;
}

/** Files whose differences say nothing about the job's result. */
export interface Exclusion {
  /** Tested against the path from the work folder, such as `app/target/x`. */
  paths: RegExp;
  because: string;
  /** By default only the content is left out. Set this if the files' names or presence vary too. */
  names?: true;
}

/** How a confined run ends differently. Any value may be one of Vitest's asymmetric matchers. */
export interface Difference {
  /** The entries of the final state that differ. `undefined` stands for one that is missing. */
  state?: Record<string, unknown>;
  /** The paths that are set aside, relative to the project. */
  quarantined?: string[];
  /** Each distinct refusal, as "OPERATION TARGET (REASON)". */
  refusals?: string[];
}

/** A piece of ordinary work. Scripts are bash, and stop at the first command that fails. */
export interface Job {
  name: string;
  tools?: Tool[];
  /** Paths are relative to the project, or start with `~/`. The project's files become its first commit. */
  files?: Record<string, string>;
  /** False if the project is not a repository. */
  repository?: false;
  /** What the user did earlier, outside the sandbox. It may call `commit MESSAGE` and `publish [NAME]`. */
  setup?: string;
  /** The folder in which the script starts, relative to the project. */
  cwd?: string;
  /** The work itself, which runs once bare and once confined. */
  script: string;
  flags?: string[];
  /** The script's exit code, if it is not 0. */
  code?: number;
  /** What the user does next, outside the sandbox. It must succeed. */
  afterwards?: string;
  /** Replaces `afterwards` for a draft, if that depends on the times of the files, which land as new ones. */
  afterApply?: string;
  exclusions?: Exclusion[];
  /** For a job that cannot match because of a guarantee: exactly how the confined run differs. */
  difference?: Difference;
  /** The same for the final state after a draft is applied. */
  draftDifference?: Difference["state"];
}

/** Keeps backslashes as they are typed. */
export const sh = String.raw;
export const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

export const ALLOW_GIT = ["--allow-host", `127.0.0.1:${GIT_PORT}`];
export const ALLOW_REGISTRY = ["--allow-host", `127.0.0.1:${REGISTRY_PORT}`];
export const ALLOW_CACHES = ["--allow-caches"];
