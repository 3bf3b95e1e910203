// Mounts the toolchains' folders at the same paths as outside, so that the paths which tools record stay
// valid on both sides. No mount here lets a run write to the user's files: each is read-only, a tmpfs, the
// agent's own folder, or an overlay.
import { constants } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { ancestors, hasAccess, isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { containsHomeOrXdgFolder } from "../boundary/homes.js";
import { SCRATCH_FOLDERS, SYSTEM_FOLDERS } from "../boundary/system.js";
import { type FileView, KERNEL_FOLDERS, OWN_FOLDER } from "../boundary/view.js";
import { leadingLocation, locationVariables } from "./locations.js";
import type { Toolchain } from "./model.js";
import { TOOLCHAINS } from "./table.js";
import type { UserTools } from "./user.js";

/** Where a cache goes when its usual place is read-only. */
const RELOCATED_CACHES = `${OWN_FOLDER}/cache`;

interface ToolFolderOptions {
  /** The real path of the folder whose only entry contains the agent's caches. */
  readonly holder: string;
  /** The real paths that the policy grants. */
  readonly granted: readonly string[];
  /** Which of the user's folders are visible. `programs` includes downloads, and `caches` includes both. */
  readonly shows: "nothing" | "programs" | "caches";
  /** The size limit of each tmpfs, in bytes. */
  readonly scratchBytes: number | undefined;
}

/**
 * What is mounted at a path: an empty tmpfs (`scratch`), the user's programs, read-only or under a temporary
 * overlay (`program`), the user's cache under a persistent overlay (`layered`), or the agent's own cache
 * (`own`).
 */
type Placed =
  { readonly kind: "scratch" | "program" | "layered" } | { readonly kind: "own"; readonly name: string };

interface Cache {
  readonly name: string;
  readonly template: string;
  /** True if the user's cache is visible beneath the agent's. */
  readonly showsUsers: boolean;
}

export class ToolFolders {
  /** The variables that point to folders which could not stay in their usual places. */
  readonly variables: Record<string, string> = {};
  readonly notes: string[] = [];
  readonly #moved = new Map<string, string>();
  readonly #placed = new Map<string, Placed>();
  readonly #home = tracePath(homedir()).real;
  readonly #size: string;

  constructor(
    private readonly view: FileView,
    private readonly user: UserTools,
    private readonly options: ToolFolderOptions,
  ) {
    this.#size = String(options.scratchBytes ?? "");
  }

  provide(): void {
    const { locations } = this.user;
    const { onPath } = this.user.context;
    const caches = TOOLCHAINS.flatMap((toolchain) => this.#cachesOf(toolchain));
    for (const cache of caches) this.#relocateIfReadOnly(cache);
    const listed =
      this.options.shows === "nothing" ? [] : TOOLCHAINS.flatMap(({ programs = [] }) => programs);
    const programs = listed
      .flatMap((template) => locations.existing(template))
      .filter((path) => this.#mayShow(path));

    // Outer folders are mounted first, since inner ones depend on them. At the same path, a cache comes
    // first.
    const steps = [
      ...caches.map((cache) =>
        this.#step(this.inside(cache.template), (real) => this.#placeCache(real, cache)),
      ),
      ...programs.map((path) => this.#step(path, (real) => this.#placeProgram(real))),
      ...onPath.map((path) => this.#step(path, (real) => this.#placeOnPath(real), true)),
      ...TOOLCHAINS.flatMap(({ state = [] }) => state).map((template) =>
        this.#step(this.inside(template), (real) => this.#placeState(real)),
      ),
    ].flat();
    for (const { real, place } of steps.sort((a, b) => a.real.length - b.real.length)) place(real);

    for (const template of TOOLCHAINS.flatMap(({ masked = [] }) => masked)) {
      const path = locations.path(template);
      const real = path && this.user.realPath(path);
      if (real && this.showsUsers(real) && this.#isPrivate(real)) this.#placeScratch(real);
    }
    for (const template of listed) this.#pointTo(template);
    this.#pinParentsOfWritable();
  }

  /** Resolves a path template as it applies inside the sandbox, where some folders are relocated. */
  inside(template: string): string | undefined {
    return this.user.locations.path(template, this.#moved);
  }

  /**
   * True if the user's own file is visible at this real path as part of a toolchain, and not through the
   * policy.
   */
  showsUsers(real: string): boolean {
    const kind = this.#placedAt(real)?.placed.kind;
    return (kind === "program" || kind === "layered") && !this.#isGranted(real);
  }

  /** True if a file can be created at this real path without covering or changing a host file. */
  isFree(real: string): boolean {
    const kind = this.#placedAt(real)?.placed.kind;
    return this.#isPrivate(real) && kind !== "program" && kind !== "layered" && !this.view.isFixed(real);
  }

  /** Recreates inside the sandbox the links that lead to `path`, and returns its real path. */
  follow(path: string): string {
    const { real, links } = this.user.locations.trace(path);
    for (const link of links) this.view.link(link.path, link.target);
    return real;
  }

  /**
   * Keeps the folders between an enclosing scratch folder and `real` writable. The view would make them
   * read-only.
   */
  openWayTo(real: string): void {
    const above = this.#placedAt(dirname(real));
    if (above?.placed.kind !== "scratch" || this.#isInDotFolder(real)) return;
    for (const folder of ancestors(real).reverse()) {
      if (folder !== above.path && isWithin(folder, above.path) && this.#isPrivate(folder))
        this.#mountScratch(folder);
    }
  }

  /** Puts a temporary overlay on a read-only folder among the user's programs. Returns whether it did. */
  reopen(real: string): boolean {
    if (!this.showsUsers(real) || this.view.accessTo(dirname(real)) !== "private") return false;
    this.#placeLayer(real, "program");
    return true;
  }

  #cachesOf(toolchain: Toolchain): Cache[] {
    const { caches = {}, downloads = {}, ownCaches = {} } = toolchain;
    const { shows } = this.options;
    const isWanted =
      shows === "caches" &&
      Object.values(caches).some((template) => this.user.locations.existing(template).length > 0);
    const login = isWanted ? this.user.loginInCaches(toolchain) : undefined;
    if (login) {
      this.notes.push(
        `your ${toolchain.name} cache stays hidden, because it records logins in URLs, and ${login} has one; ` +
          "move the login out of the URL, then clear the cache",
      );
    }
    const list = (named: Readonly<Record<string, string>>, showsUsers: boolean): Cache[] =>
      Object.entries(named).map(([name, template]) => ({ name, template, showsUsers }));
    return [
      ...list(ownCaches, false),
      ...list(downloads, shows !== "nothing"),
      ...list(caches, shows === "caches" && !login),
    ];
  }

  #step(
    path: string | undefined,
    place: (real: string) => void,
    isChecked = false,
  ): { real: string; place: (real: string) => void }[] {
    return path && (isChecked || this.user.isDirect(path)) ? [{ real: this.follow(path), place }] : [];
  }

  /**
   * Handles a cache whose usual folder is read-only because of the policy or the system. It gets an overlay
   * there if that is allowed, and is relocated otherwise.
   */
  #relocateIfReadOnly({ template, showsUsers }: Cache): void {
    const name = leadingLocation(template);
    const folder = name && this.user.locations.path(`{${name}}`);
    const variables = name ? locationVariables(name) : [];
    if (!name || !folder || variables.length === 0 || name in this.variables) return;
    const real = this.user.realPath(folder);
    const access = this.view.accessTo(real);
    if (this.user.isDirect(folder) ? access !== "read" : access === "write") return;

    const isWhole = template === `{${name}}`;
    const stays = showsUsers && (isWhole || this.options.shows === "caches") && this.#mayLayer(folder);
    const path = stays ? folder : join(RELOCATED_CACHES, name);
    if (!stays) this.#moved.set(name, path);
    else if (!isWhole) this.#placeLayer(real, "program");
    for (const variable of variables) this.variables[variable] = path;
  }

  /**
   * Sets a tool's variables so that it still finds its programs in the user's cache folder after
   * XDG_CACHE_HOME has been relocated.
   */
  #pointTo(template: string): void {
    const { locations } = this.user;
    const name = leadingLocation(template);
    if (!name || name in this.variables || !this.#moved.has("XDG_CACHE_HOME")) return;
    const [folder, cache] = [locations.path(`{${name}}`), locations.path("{XDG_CACHE_HOME}")];
    if (!folder || !cache || !isWithin(folder, cache) || locations.existing(template).length === 0) return;
    for (const variable of locationVariables(name)) this.variables[variable] = folder;
  }

  #placeCache(real: string, { name, showsUsers }: Cache): void {
    const above = this.#placedAt(real);
    if (above?.placed.kind === "layered" || above?.path === real || isShared(real)) return;
    if (this.view.accessTo(real) === "write") return;
    // A cache inside one of the agent's own folders is already stored as part of that folder.
    const kept =
      above?.placed.kind === "own" ? join(above.placed.name, relative(above.path, real)) : undefined;
    if (showsUsers && this.#mayLayer(real))
      this.#placeLayer(real, "layered", [this.options.holder, kept ?? name]);
    else if (!kept && this.#isPrivate(real)) {
      this.openWayTo(real);
      this.view.place(
        { kind: "write-sole-entry", path: real, argument: this.options.holder, details: [name] },
        "private",
      );
      this.#placed.set(real, { kind: "own", name });
    }
  }

  #placeProgram(real: string): void {
    if (this.showsUsers(real) || this.#placed.has(real) || this.#isGranted(real)) return;
    const holdsWritable = this.view.writable.some((path) => isWithin(path, real));
    if (this.#mayLayer(real) && hasAccess(real, constants.W_OK) && !holdsWritable)
      this.#placeLayer(real, "program");
    else {
      this.view.grant([real], "read");
      this.#placed.set(real, { kind: "program" });
    }
  }

  #placeOnPath(real: string): void {
    // A path that is already readable belongs to the system or to Lorica.
    if (this.view.accessTo(real) !== "read") this.#placeProgram(real);
  }

  #placeState(real: string): void {
    const kind = this.#placedAt(real)?.placed.kind;
    const isWritableAlready = this.#isInDotFolder(real) || (kind !== undefined && kind !== "scratch");
    if (
      !isWritableAlready &&
      this.#isPrivate(real) &&
      !isWithin(this.#home, real) &&
      !SCRATCH_FOLDERS.includes(real)
    )
      this.#placeScratch(real);
  }

  #placeLayer(real: string, kind: "program" | "layered", kept: readonly string[] = []): void {
    this.openWayTo(real);
    // An argument equal to the path tells the view that host files are visible here and can be hidden.
    this.view.place(
      { kind: "write-layered", path: real, argument: real, details: [this.#size, ...kept] },
      "private",
    );
    this.#placed.set(real, { kind });
  }

  #placeScratch(real: string): void {
    this.openWayTo(real);
    this.#mountScratch(real);
  }

  #mountScratch(real: string): void {
    this.view.place({ kind: "scratch", path: real, argument: this.#size, details: ["0700"] }, "private");
    this.#placed.set(real, { kind: "scratch" });
  }

  /**
   * Turns the folders above each writable mount into mounts. Renaming one would falsify the observer's paths.
   */
  #pinParentsOfWritable(): void {
    for (const folder of this.view.writable.flatMap((path) => ancestors(path).reverse())) {
      if (this.view.accessTo(folder) === "private" && !this.view.isFixed(folder)) this.#mountScratch(folder);
    }
  }

  #mayShow(path: string): boolean {
    const real = this.user.realPath(path);
    return this.user.isDirect(path) && !isShared(real) && !this.user.context.isDenied(real);
  }

  #mayLayer(path: string): boolean {
    return this.#mayShow(path) && (tryLstat(this.user.realPath(path))?.isDirectory() ?? false);
  }

  #isGranted(real: string): boolean {
    return this.options.granted.some((granted) => isWithin(real, granted));
  }

  #isPrivate(real: string): boolean {
    return ["none", "private"].includes(this.view.accessTo(real));
  }

  #isInDotFolder(real: string): boolean {
    return this.view.privateHome !== undefined && real.startsWith(`${this.#home}/.`);
  }

  #placedAt(real: string): { path: string; placed: Placed } | undefined {
    for (let path = real; path !== "/"; path = dirname(path)) {
      const placed = this.#placed.get(path);
      if (placed) return { path, placed };
    }
    return undefined;
  }
}

/**
 * True for a folder that contains far more than one tool's files. A tool's variable may point at such a
 * folder.
 */
function isShared(real: string): boolean {
  return (
    containsHomeOrXdgFolder(real) ||
    [...SCRATCH_FOLDERS, ...KERNEL_FOLDERS, ...SYSTEM_FOLDERS, "/var"].includes(real)
  );
}
