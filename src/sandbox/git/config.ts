// Git changes a config by writing `config.lock` and renaming it. The warden does that last step itself: it reads
// the new content once, checks that copy, and writes it. So the real config never holds an unchecked byte.
import { constants, fstatSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode, errorMessage } from "../../base/errors.js";
import { withFile } from "../../base/files.js";
import { entryAt, isWithin, tracePath } from "../../base/paths.js";
import { redactText } from "../../base/secrets.js";
import type { FileView } from "../boundary/view.js";
import { rewriteInPlace } from "../launcher/cover.js";
import type { MaskKeeper } from "../masks/keeper.js";
import {
  type ConfigSetting,
  formatSetting,
  lineDigests,
  readConfig,
  settingsIn,
} from "../workspace/git-config.js";
import { unsafeLines } from "../workspace/harmless-settings.js";
import {
  bytesOf,
  holdingFolder,
  holdingFolderInside,
  readFileInside,
  readSmallFile,
  toRaw,
  toText,
} from "../workspace/raw.js";
import { targetOfGitFile } from "../workspace/repository.js";
import type { SweepOrder } from "../workspace/sweep.js";
import { gitCommandOf } from "./commands.js";
import type { GitGuards } from "./protection.js";

const NAME_CHARACTERS_MAX = 100;
/** What husky adds when it is installed. */
const HUSKY_HOOKS = /^\thooksPath = ((?:\w[\w.-]*\/)*\.husky(?:\/_)?)\n/m;
const USUAL_REFSPEC = /^\+?refs\/heads\/([^:]+):refs\/remotes\/[^/]+\/\1$/;
const NOTES_MAX = 10;
/** These decide where the user's next push goes and what it replaces, and whether the user's hooks run. */
const NOTABLE =
  /^(?:remote\.\*\.(?:url|pushurl|push|mirror)|remote\.pushdefault|branch\.\*\.pushremote|core\.(?:hookspath|bare))$/;

export class ConfigWriter {
  /** Each config as it was before the run's first change, and after its last. */
  readonly #versions = new Map<string, { readonly first: string; last: string }>();
  readonly #diverted = new Map<string, string>();

  constructor(
    /** Where the sandbox's file system can be seen. */
    private readonly root: string,
    private readonly view: FileView,
    private readonly order: SweepOrder,
    private readonly guards: GitGuards,
    private readonly masks: MaskKeeper,
  ) {}

  /** Replaces `config` with its lock file, for the thread `pid`. Returns why not, if it refuses. */
  commit(config: string, pid: number): string | undefined {
    try {
      return holdingFolderInside(this.root, dirname(config), (folder) => {
        const lock = `${folder}/${basename(config)}.lock`;
        const current = readSmallFile(toRaw(config)) ?? "";
        const proposed = this.masks.unmaskConfig(config, current, readFileInside(lock));
        if (proposed === undefined)
          return "a line with a masked login can be kept or removed, and not changed";
        const isNoChange =
          this.#isFalseProbe(pid, current, proposed) || this.#divertHusky(config, current, proposed);
        const content = isNoChange ? current : proposed;
        const refusal = this.#check(config, current, content);
        if (refusal) return refusal;
        this.guards.onConfig(toText(current), toText(content));
        if (content !== current || !entryAt(config)) write(config, content);
        this.masks.refresh(config);
        this.#versions.set(config, { first: this.#versions.get(config)?.first ?? current, last: content });
        unlinkSync(lock);
        return undefined;
      });
    } catch (error) {
      return `git's config could not be rewritten: ${errorCode(error) ?? errorMessage(error)}`;
    }
  }

  /** The changes that the user should hear of. */
  get notes(): string[] {
    const notes = [...this.#versions].flatMap(([config, { first, last }]) => {
      const [before, after] = [notableIn(first), notableIn(last)];
      const added = [...after].filter(([key]) => !before.has(key));
      const removed = [...before.values()].filter(
        ({ name }) => !added.some(([, setting]) => setting.name === name),
      );
      return [
        ...added.map(([, setting]) => `the run set ${spelled(setting)} in ${config}`),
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
    const { baseline, configured } = this.order;
    const known = new Set([
      ...readConfig(current).flatMap(lineDigests),
      ...(baseline[toRaw(config)] ?? []),
      ...(configured.globalSettings ?? []),
    ]);
    const ownsWorkTree = (value: string): boolean => this.#isSubmoduleTree(dirname(config), toText(value));
    const [unsafe] = unsafeLines(readConfig(content), {
      known,
      ownsWorkTree,
      isReachable: this.guards.isReachable,
    });
    if (!unsafe) return undefined;
    // The key, not the name: a subsection can hold a URL with a password.
    const what = unsafe.setting?.key.slice(0, NAME_CHARACTERS_MAX) ?? "a line in an unusual spelling";
    return `${what} is not known to be harmless outside the sandbox; set it with git -c or git config --global`;
  }

  /** A checkout writes whatever the agent committed, so it must land nowhere but in a submodule's own folder. */
  #isSubmoduleTree(gitFolder: string, value: string): boolean {
    const { real, links } = tracePath(value.startsWith("/") ? value : `${gitFolder}/${value}`);
    return (
      gitFolder.includes("/modules/") &&
      links.length === 0 &&
      this.view.accessTo(real) === "write" &&
      !/\/\.git(?:\/|$)/i.test(real) &&
      !this.order.repositories?.some((repository) => isWithin(real, repository.gitFolder)) &&
      targetOfGitFile(join(real, ".git")) === gitFolder
    );
  }

  /** Husky's hooks path would run the agent's files outside. It goes to a config that only the sandbox has. */
  #divertHusky(config: string, current: string, proposed: string): boolean {
    const [line, hooksPath] = HUSKY_HOOKS.exec(proposed) ?? [];
    const runConfig = this.guards.runConfigs.get(dirname(config));
    if (!line || !hooksPath || !runConfig || proposed.replace(line, "") !== current) return false;
    holdingFolderInside(this.root, dirname(runConfig), (folder) => {
      rmSync(`${folder}/${basename(runConfig)}`, { force: true });
      writeFileSync(`${folder}/${basename(runConfig)}`, formatSetting("core.hooksPath", hooksPath), {
        flag: "wx",
      });
    });
    this.#diverted.set(config, hooksPath);
    return true;
  }

  /** `git init` tests for executable bits by changing the config's mode, which fails on its read-only mount. */
  #isFalseProbe(pid: number, current: string, proposed: string): boolean {
    return (
      proposed === current.replace("filemode = true", "filemode = false") &&
      gitCommandOf(this.root, pid) === "init"
    );
  }
}

function write(config: string, content: string): void {
  holdingFolder(toRaw(dirname(config)), (folder) => {
    const path = `${folder}/${basename(config)}`;
    if (!entryAt(path)) return writeFileSync(path, bytesOf(content), { flag: "wx" });
    withFile(path, constants.O_RDWR | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
      const status = fstatSync(file);
      if (!status.isFile() || status.nlink > 1) throw new Error("it is a hard link, or no regular file");
      rewriteInPlace(file, bytesOf(content));
    });
  });
}

function spelled({ name, value }: Pick<ConfigSetting, "name" | "value">): string {
  return redactText(toText(`${name} to ${value}`), []);
}

/** Unlike `spelled`, it tells apart two values that differ only in a secret. */
function keyOf({ name, value }: Pick<ConfigSetting, "name" | "value">): string {
  return JSON.stringify([name, value]);
}

function notableIn(config: string): Map<string, ConfigSetting> {
  const isNotable = ({ key, value }: ConfigSetting): boolean =>
    NOTABLE.test(key) ||
    (key === "remote.*.fetch" && !USUAL_REFSPEC.test(value)) ||
    (key === "branch.*.remote" && /[/:]/.test(value));
  return new Map(
    settingsIn(config)
      .filter(isNotable)
      .map((setting) => [keyOf(setting), setting]),
  );
}
