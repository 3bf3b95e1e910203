// What Lorica needs to know about a host: an existing agent program, such as Claude Code or OpenClaw.
import type { Constitution } from "../../policy/constitution/model.js";
import type { HostProfile } from "../../sandbox/profile/model.js";
import type { ProposedAction } from "../../warden/client/protocol.js";

/** One entry of the table in hosts.ts. Entries are loaded at every start, so they import their code lazily. */
export interface Host {
  /** The name on the command line and in records. */
  readonly name: string;
  loadInstaller(): Promise<Installer>;
}

/** A host that calls `lorica hook` around each tool call, and has a profile for `lorica run`. */
export interface CodingAgent extends Host {
  /** The usual name of its program. */
  readonly program: string;
  /** Matches every file or package name under which it is started. */
  readonly programPattern: RegExp;
  readonly hooks: HookDialect;
  /** Where it keeps the user's settings and logins. */
  userFiles(): UserFiles;
  loadProfile(): Promise<{ buildProfile(request: ProfileRequest): OwnProfile }>;
}

export interface UserFiles {
  /** Its settings folders: the default one, and the one that the environment selects. */
  readonly folders: readonly string[];
  /** The names of the files in a settings folder that hold a login. */
  readonly loginNames: readonly string[];
  /** The paths of private files outside those folders. */
  readonly otherPaths: readonly string[];
}

/** The ways in which a host departs from the hook protocol that all coding agents share. */
export interface HookDialect {
  /** The host's name, as passed to `lorica hook`. */
  readonly host: string;
  readonly tools: BuiltInTools;
  /** True if it has a `PostToolUseFailure` hook. */
  readonly reportsFailures: boolean;
  /** The tools whose result does not show whether they succeeded. */
  readonly toolsWithoutStatus: readonly string[];
  /** True if `tool_input` may be a plain string, which then stands for `{ command }`. */
  readonly sendsTextInput: boolean;
  /** The environment variable that names the folder in which the session started. */
  readonly projectVariable?: string;
}

/** A host's own tools, by name. A tool that is not listed declares no effects, and counts as changing things. */
export type BuiltInTools = Readonly<Record<string, BuiltInTool>>;

export interface BuiltInTool {
  /** True if it changes nothing, and so needs no approval at containment level L2. */
  readonly isReadOnly?: boolean;
  /** What a call will run, write and connect to, as far as its arguments show. */
  effects?(input: Readonly<Record<string, unknown>>, cwd: string | undefined): ProposedAction["effects"];
}

/** The run that a profile is built for. */
export interface ProfileRequest {
  /** The words of the command up to and including the host's name, such as `npx @openai/codex`. */
  readonly program: readonly string[];
  /** The rest of the command. */
  readonly args: readonly string[];
  readonly workspace: string;
  readonly constitution: Constitution;
  readonly unattended: boolean;
  onNote(note: string): void;
}

/** The part of a profile that a host decides. The paths to hide and protect are the same for all hosts. */
export type OwnProfile = Omit<HostProfile, "hidden" | "guarded">;

export interface InstallOptions {
  /** The words of the command that starts this copy of Lorica. */
  readonly command: readonly string[];
  readonly agent?: string | undefined;
  readonly policy?: string | undefined;
}

/** Adds Lorica to a host's own settings, or removes it. Both resolve to lines that say what changed. */
export interface Installer {
  install(options: InstallOptions): Promise<string[]>;
  uninstall(): Promise<string[]>;
  /** Says why an earlier installation no longer works, if there is one and it does not. */
  diagnose?(): string | undefined;
}
