// Resolves the path templates of the toolchain table for this user. model.ts describes their syntax.
import { hash } from "node:crypto";
import { constants, existsSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { LoricaError } from "../../base/errors.js";
import {
  ancestors,
  hasAccess,
  linkTarget,
  namesIn,
  type Trace,
  tracePath,
  tryLstat,
} from "../../base/paths.js";
import { readUserAccount } from "../boundary/homes.js";
import type { Location } from "./model.js";
import { TOOLCHAINS } from "./table.js";

export type Environment = Readonly<Record<string, string | undefined>>;

const LOCATIONS: Readonly<Record<string, Location>> = Object.assign(
  {},
  ...TOOLCHAINS.map(({ locations }) => locations),
);
/** The variables that can set Java properties, from lowest to highest precedence. */
const JAVA_OPTIONS = ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "MAVEN_OPTS", "MAVEN_ARGS", "_JAVA_OPTIONS"];
/** These variables may contain a list of folders. The tool writes to the first. */
const LISTS = ["GOPATH", "CONDA_PKGS_DIRS", "CONDA_ENVS_PATH"];

/** The environment variables that can relocate the named location. */
export function locationVariables(name: string): string[] {
  return name.includes(".") ? [] : [name, ...(LOCATIONS[name]?.aliases ?? [])];
}

/** The name of the location that a template starts with, if any. */
export function leadingLocation(template: string): string | undefined {
  return /^\{([\w.]+)\}/.exec(template)?.[1];
}

export class Locations {
  readonly #known = new Map<string, string | undefined>();
  readonly #traces = new Map<string, Trace>([["/", { real: "/", links: [] }]]);
  readonly #home = homedir();
  #installations: { folder: string; names: Set<string> }[] | undefined;

  constructor(
    private readonly environment: Environment,
    private readonly workspace: string | undefined,
    /** The folders of the toolchains that were found through PATH. */
    private readonly onPath: readonly string[],
    /** Looks up a location in the user's settings files. */
    private readonly configured: (name: string) => string | undefined,
  ) {}

  /**
   * Resolves a template without `*` to an absolute path, if the template applies. `moved` overrides
   * locations.
   */
  path(template: string, moved?: ReadonlyMap<string, string>): string | undefined {
    let applies = true;
    const path = template.replace(/^~|\$(\w+)|\{([\w.]+)\}/g, (_, variable?: string, name?: string) => {
      const value = name
        ? (moved?.get(name) ?? this.#locate(name))
        : variable
          ? this.environment[variable]
          : this.#home;
      applies &&= Boolean(value);
      return value ?? "";
    });
    return applies ? this.#usable(path) : undefined;
  }

  /**
   * Resolves the links in an absolute path. Each component is examined only once. That saves time, and keeps
   * another run from swapping in a link between a check and the mount that relies on it.
   */
  trace(path: string): Trace {
    let trace = this.#traces.get(path);
    if (!trace) {
      const above = this.trace(dirname(path));
      const real = join(above.real, basename(path));
      const rest = linkTarget(real) === undefined ? { real, links: [] } : tracePath(real);
      trace = { real: rest.real, links: [...above.links, ...rest.links] };
      this.#traces.set(path, trace);
    }
    return trace;
  }

  /** The paths that match a template and exist. */
  existing(template: string): string[] {
    if (template.startsWith("@/")) {
      const steps = template.split("/").slice(1);
      return this.#installed().flatMap(({ folder, names }) =>
        names.has(steps[0] ?? "") ? this.#matches(folder, steps) : [],
      );
    }
    const [, fixed = template, rest] = /^([^*]*)\/([^/*]*\*.*)$/.exec(template) ?? [];
    const start = this.path(fixed);
    return start ? this.#matches(start, rest?.split("/") ?? []) : [];
  }

  /**
   * Expands `~` and variables in a path from a settings file. Returns undefined unless the result is
   * absolute.
   */
  expand(text: string): string | undefined {
    const path = text
      .replace(/^~(?=\/|$)/, () => homedir())
      .replace(/\$\{(?:env\.)?([\w.]+)\}|\$(\w+)/g, (whole, braced?: string, bare?: string) =>
        braced === "user.home"
          ? (this.#locate(braced) ?? whole)
          : (this.environment[braced ?? bare ?? ""] ?? whole),
      );
    return this.#usable(path);
  }

  /**
   * Normalises an absolute path. Returns undefined for a relative one, and for a link loop, which is not an
   * error because an agent may have made it.
   */
  #usable(path: string): string | undefined {
    if (!isAbsolute(path)) return undefined;
    const normal = resolve(path);
    try {
      this.trace(normal);
      return normal;
    } catch (error) {
      if (error instanceof LoricaError && error.code === "PATH_LOOP") return undefined;
      throw error;
    }
  }

  #matches(path: string, [step, ...rest]: readonly string[]): string[] {
    if (step === undefined) return existsSync(path) ? [path] : [];
    if (!step.includes("*")) return this.#matches(join(path, step), rest);
    const names = namesIn(path);
    if (names.length === 0) return [];
    const source = step.replace(/\{([\w.]+)\}/g, (_, name: string) => this.#locate(name) ?? "/");
    const matcher = new RegExp(`^${source.replaceAll(".", "\\.").replaceAll("*", ".*")}$`, "s");
    return names.flatMap((name) => (matcher.test(name) ? this.#matches(join(path, name), rest) : []));
  }

  #installed(): { folder: string; names: Set<string> }[] {
    this.#installations ??= [
      ...new Set([
        ...TOOLCHAINS.flatMap(({ installations = [] }) => installations).flatMap((template) =>
          this.existing(template),
        ),
        // These folders are slow to list, and contain no settings.
        ...this.onPath.filter((path) => !/\/(?:s?bin|lib|lib64|include)\/*$/.test(path)),
      ]),
    ].map((folder) => ({ folder, names: new Set(namesIn(folder)) }));
    return this.#installations;
  }

  #locate(name: string): string | undefined {
    if (!this.#known.has(name)) this.#known.set(name, this.#search(name));
    return this.#known.get(name);
  }

  #search(name: string): string | undefined {
    const location = LOCATIONS[name];
    const given =
      locationVariables(name)
        .map((variable) => this.environment[variable])
        .find(Boolean) ??
      this.#javaProperty(name) ??
      (location && this.configured(name));
    // A relative path is in the workspace, and a word such as "off" is not a path. Neither needs a mount.
    if (given) return this.expand(LISTS.includes(name) ? given.replace(/[:,].*/, "") : given);
    if (!location) return this.#derive(name);
    return (
      location.existing?.flatMap((template) => this.existing(template))[0] ??
      location.defaults.map((template) => this.path(template)).find(Boolean)
    );
  }

  #javaProperty(name: string): string | undefined {
    if (!name.includes(".")) return undefined;
    const options = JAVA_OPTIONS.flatMap((variable) => this.environment[variable]?.split(/\s+/) ?? []);
    return options.findLast((option) => option.startsWith(`-D${name}=`))?.slice(`-D${name}=`.length);
  }

  /** Computes one of the built-in locations, which the table does not define. */
  #derive(name: string): string | undefined {
    const { workspace } = this;
    switch (name) {
      case "user.home": // Java uses the account database, and ignores HOME.
        return readUserAccount()?.homedir || homedir();
      case "node.prefix":
        return basename(dirname(process.execPath)) === "bin" ? dirname(dirname(process.execPath)) : undefined;
      case "project.hash": // Poetry uses this hash in the names of a project's environments.
        return workspace && hash("sha256", workspace, "base64url").slice(0, 8);
      case "project.disk":
        return workspace && topOfOtherDisk(workspace);
      default:
        throw new Error(`the table of toolchains has no location ${name}`);
    }
  }
}

/**
 * If the project is on a different file system from the home folder, returns the topmost writable folder
 * there.
 */
function topOfOtherDisk(workspace: string): string | undefined {
  const device = tryLstat(workspace)?.dev;
  if (device === (tryLstat(tracePath(homedir()).real)?.dev ?? device)) return undefined;
  return ancestors(workspace).findLast(
    (folder) => tryLstat(folder)?.dev === device && hasAccess(folder, constants.W_OK),
  );
}
