import type { Constitution } from "../../policy/constitution/model.js";
import type { HostProfile } from "../../sandbox/profile/model.js";
import type { CodingAgent } from "./names.js";

export interface Fitting {
  /** The words that start the host, and those that follow. */
  readonly program: readonly string[];
  readonly args: readonly string[];
  readonly workspace: string;
  readonly constitution: Constitution;
  readonly unattended: boolean;
  onNote(note: string): void;
}

export interface InstallOptions {
  /** What starts this Lorica. */
  readonly command: readonly string[];
  readonly agent?: string | undefined;
  readonly policy?: string | undefined;
}

/** Each resolves to lines that say what changed. */
export interface Installer {
  install(options: InstallOptions): Promise<string[]>;
  uninstall(): Promise<string[]>;
}

export async function fitProfile(host: CodingAgent, fitting: Fitting): Promise<HostProfile> {
  const { profileOf } = await (host === "codex"
    ? import("./codex/profile.js")
    : import("./claude-code/profile.js"));
  return profileOf(fitting);
}

export const INSTALLERS: ReadonlyMap<string, () => Promise<Installer>> = new Map<
  string,
  () => Promise<Installer>
>([
  ["claude-code", () => import("./claude-code/install.js")],
  ["codex", () => import("./codex/install.js")],
  ["openclaw", () => import("./openclaw/install.js")],
]);
