// What Lorica needs to know about a host: an existing agent program, such as Claude Code or OpenClaw.
import type { Constitution } from "../../policy/constitution/model.js";
import type { RequestedCall } from "../../sandbox/profile/model.js";
import type { HostSettings } from "./coding/settings-file.js";
import type { Subscription } from "./coding/subscription.js";

/** One entry of the table in hosts.ts. Entries are loaded at every start, so they import their code lazily. */
export interface Host {
  /** The name on the command line and in records. */
  readonly name: string;
  loadInstaller(): Promise<Installer>;
}

/** A host that calls `lorica hook` around each tool call. Its profile has the same name, and names its adapter. */
export interface CodingAgent extends Host {
  readonly hooks: HookDialect;
  loadAdapter(): Promise<ProfileAdapter>;
}

/** What a profile needs that cannot be written as data. */
export interface ProfileAdapter {
  /** Returns the user's subscription login, if there is one. */
  findSubscription(): Subscription | undefined;
  /** `userFiles` holds the content of each file under `user` in the profile, by its name. */
  adapt(request: ProfileRequest, userFiles: Readonly<Record<string, HostSettings>>): Adaptation;
  /** Makes the changes to a call that the host makes before it runs the call or reports it to a hook. */
  normalizeCall(call: RequestedCall, workspace: string): RequestedCall;
}

export interface Adaptation {
  /** The values of the placeholders under `adapter`. The agent may read them, so they hold no secret. */
  readonly values: HostSettings;
  /** More entries of the profile's first folder to show. */
  readonly shown: readonly string[];
}

/** The ways in which a host departs from the hook protocol that all coding agents share. */
export interface HookDialect {
  /** The host's name, as passed to `lorica hook`. */
  readonly host: string;
  /** True if it has a `PostToolUseFailure` hook. */
  readonly reportsFailures: boolean;
  /** The tools whose result does not show whether they succeeded. */
  readonly toolsWithoutStatus: readonly string[];
  /** True if `tool_input` may be a plain string, which then stands for `{ command }`. */
  readonly sendsTextInput: boolean;
  /**
   * Set if the host tidies the arguments of a call, and may report it both before and after. It returns them
   * as the host will use them.
   */
  tidyArguments?(tool: string, input: RequestedCall["input"], folder: string): RequestedCall["input"];
  /** The environment variable that names the folder in which the session started. */
  readonly projectVariable?: string;
}

/** The run that a profile is built for. */
export interface ProfileRequest {
  /** The command as the user typed it. It may be a script that starts the agent. */
  readonly command: readonly string[];
  readonly workspace: string;
  readonly constitution: Constitution;
  readonly unattended: boolean;
  /** The names given to `--allow-mcp`. */
  readonly servers?: readonly string[] | undefined;
  onNote(note: string): void;
}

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
