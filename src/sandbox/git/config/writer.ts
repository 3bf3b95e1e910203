// Git changes a config by writing `config.lock` and renaming it. The warden performs that last step itself:
// it reads the new content once, checks that copy, and writes it to the real file. The real config therefore
// never contains unchecked content, even if the agent changes the lock file meanwhile.
import { constants, fstatSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode, errorMessage } from "../../../base/errors.js";
import { withFile } from "../../../base/files.js";
import { isWithin, tracePath, tryLstat } from "../../../base/paths.js";
import { redactText } from "../../../base/secrets.js";
import type { FileView } from "../../boundary/view.js";
import { rewriteInPlace } from "../../launcher/subcommands.js";
import type { LiveMasks } from "../../masks/live-masks.js";
import {
  rawToBytes,
  readFileAsAgent,
  readSmallFile,
  toRaw,
  toText,
  withRealFolder,
  withSandboxFolder,
} from "../../workspace/raw-paths.js";
import type { SweepPlan } from "../../workspace/sweep.js";
import { readGitSubcommand } from "../atomic-commands.js";
import type { GitGuards } from "../protection.js";
import { targetOfGitFile } from "../repository/layout.js";
import { findUnsafeLines } from "./harmless-settings.js";
import { type ConfigSetting, formatSetting, lineDigests, parseGitConfig, parseGitSettings } from "./parse.js";

const NAME_CHARACTERS_MAX = 100;
/** The line that husky adds when it is installed. */
const HUSKY_HOOKS = /^\thooksPath = ((?:\w[\w.-]*\/)*\.husky(?:\/_)?)\n/m;
const USUAL_REFSPEC = /^\+?refs\/heads\/([^:]+):refs\/remotes\/[^/]+\/\1$/;
const NOTES_MAX = 10;
/**
 * Changes to these settings are reported, because they determine where the user's next push goes, what it
 * overwrites, and whether the user's hooks run.
 */
const NOTABLE =
  /^(?:remote\.\*\.(?:url|pushurl|push|mirror)|remote\.pushdefault|branch\.\*\.pushremote|core\.(?:hookspath|bare))$/;

export class ConfigWriter {
  /** The content of each config before the run's first change and after its last. */
  readonly #versions = new Map<string, { readonly first: string; last: string }>();
  /** For each config, the husky hooks path that was applied only inside the sandbox. */
  readonly #diverted = new Map<string, string>();

  constructor(
    /** The host path of the sandbox's root folder. */
    private readonly root: string,
    private readonly view: FileView,
    private readonly plan: SweepPlan,
    private readonly guards: GitGuards,
    private readonly masks: LiveMasks,
  ) {}

  /**
   * Replaces `config` with the content of its lock file, on behalf of thread `pid`. Returns the reason if it
   * refuses.
   */
  commit(config: string, pid: number): string | undefined {
    try {
      return withSandboxFolder(this.root, dirname(config), (folder) => {
        const lock = `${folder}/${basename(config)}.lock`;
        const current = readSmallFile(toRaw(config)) ?? "";
        const proposed = this.masks.unmaskConfig(config, current, readFileAsAgent(lock));
        if (proposed === undefined)
          return "a line with a masked login can be kept or removed, and not changed";
        const isNoChange =
          this.#isFailedFilemodeProbe(pid, current, proposed) || this.#divertHusky(config, current, proposed);
        const content = isNoChange ? current : proposed;
        const refusal = this.#check(config, current, content);
        if (refusal) return refusal;
        this.guards.onConfig(toText(current), toText(content));
        if (content !== current || !tryLstat(config)) writeConfig(config, content);
        this.masks.refresh(config);
        this.#versions.set(config, { first: this.#versions.get(config)?.first ?? current, last: content });
        unlinkSync(lock);
        return undefined;
      });
    } catch (error) {
      return `git's config could not be rewritten: ${errorCode(error) ?? errorMessage(error)}`;
    }
  }

  /** Notes for the user about the important settings that the run changed. */
  get notes(): string[] {
    const notes = [...this.#versions].flatMap(([config, { first, last }]) => {
      const [before, after] = [findNotableSettings(first), findNotableSettings(last)];
      const added = [...after].filter(([key]) => !before.has(key));
      const removed = [...before.values()].filter(
        ({ name }) => !added.some(([, setting]) => setting.name === name),
      );
      return [
        ...added.map(([, setting]) => `the run set ${describeSetting(setting)} in ${config}`),
        ...removed.flatMap(({ name, value }) =>
          after.has(keyOf({ name, value })) ? [] : `the run removed ${toText(name)} from ${config}`,
        ),
      ];
    });
    const rest =
      notes.length > NOTES_MAX ? [`the run changed ${notes.length - NOTES_MAX} more such settings`] : [];
    const husky = Array.from(
      this.#diverted.values(),
      (path) =>
        `husky's hooks ran only in the sandbox; once you have read them, use them with: git config core.hooksPath ${path}`,
    );
    return [...notes.slice(0, NOTES_MAX), ...rest, ...husky];
  }

  #check(config: string, current: string, content: string): string | undefined {
    const { baseline, configured } = this.plan;
    const known = new Set([
      ...parseGitConfig(current).flatMap(lineDigests),
      ...(baseline[toRaw(config)] ?? []),
      ...(configured.globalSettings ?? []),
    ]);
    const ownsWorkTree = (value: string): boolean => this.#isSubmoduleTree(dirname(config), toText(value));
    const [unsafe] = findUnsafeLines(parseGitConfig(content), {
      known,
      ownsWorkTree,
      isReachable: this.guards.isReachable,
    });
    if (!unsafe) return undefined;
    // Report the key and not the full name, because a subsection can contain a URL with a password.
    const what = unsafe.setting?.key.slice(0, NAME_CHARACTERS_MAX) ?? "a line in an unusual spelling";
    return `${what} is not known to be harmless outside the sandbox; set it with git -c or git config --global`;
  }

  /**
   * True if the `core.worktree` setting `value` names this submodule's own folder. A checkout writes whatever
   * the agent committed, so it must not be aimed anywhere else.
   */
  #isSubmoduleTree(gitFolder: string, value: string): boolean {
    const { real, links } = tracePath(value.startsWith("/") ? value : `${gitFolder}/${value}`);
    return (
      gitFolder.includes("/modules/") &&
      links.length === 0 &&
      this.view.accessTo(real) === "write" &&
      !/\/\.git(?:\/|$)/i.test(real) &&
      !this.plan.repositories?.some((repository) => isWithin(real, repository.gitFolder)) &&
      targetOfGitFile(join(real, ".git")) === gitFolder
    );
  }

  /**
   * If the only change is husky's hooks path, writes it to a config that exists only in the sandbox, and
   * returns true. In the real config it would make git run the agent's files outside the sandbox.
   */
  #divertHusky(config: string, current: string, proposed: string): boolean {
    const [line, hooksPath] = HUSKY_HOOKS.exec(proposed) ?? [];
    const runConfig = this.guards.runConfigs.get(dirname(config));
    if (!line || !hooksPath || !runConfig || proposed.replace(line, "") !== current) return false;
    withSandboxFolder(this.root, dirname(runConfig), (folder) => {
      rmSync(`${folder}/${basename(runConfig)}`, { force: true });
      writeFileSync(`${folder}/${basename(runConfig)}`, formatSetting("core.hooksPath", hooksPath), {
        flag: "wx",
      });
    });
    this.#diverted.set(config, hooksPath);
    return true;
  }

  /**
   * True if `git init` is turning `filemode` off by mistake. It tests for executable bits by changing the
   * config's mode, which fails on the read-only mount.
   */
  #isFailedFilemodeProbe(pid: number, current: string, proposed: string): boolean {
    return (
      proposed === current.replace("filemode = true", "filemode = false") &&
      readGitSubcommand(this.root, pid) === "init"
    );
  }
}

function writeConfig(config: string, content: string): void {
  withRealFolder(toRaw(dirname(config)), (folder) => {
    const path = `${folder}/${basename(config)}`;
    if (!tryLstat(path)) return writeFileSync(path, rawToBytes(content), { flag: "wx" });
    withFile(path, constants.O_RDWR | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
      const status = fstatSync(file);
      if (!status.isFile() || status.nlink > 1) throw new Error("it is a hard link, or no regular file");
      rewriteInPlace(file, rawToBytes(content));
    });
  });
}

function describeSetting({ name, value }: Pick<ConfigSetting, "name" | "value">): string {
  return redactText(toText(`${name} to ${value}`), []);
}

/** Unlike `describeSetting`, which redacts, this distinguishes two values that differ only in a secret. */
function keyOf({ name, value }: Pick<ConfigSetting, "name" | "value">): string {
  return JSON.stringify([name, value]);
}

function findNotableSettings(config: string): Map<string, ConfigSetting> {
  const isNotable = ({ key, value }: ConfigSetting): boolean =>
    NOTABLE.test(key) ||
    (key === "remote.*.fetch" && !USUAL_REFSPEC.test(value)) ||
    (key === "branch.*.remote" && /[/:]/.test(value));
  return new Map(
    parseGitSettings(config)
      .filter(isNotable)
      .map((setting) => [keyOf(setting), setting]),
  );
}
