import { basename, dirname } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { makePrivateFolder } from "../../base/files.js";
import { ancestors, entryAt, isWithin, tracePath } from "../../base/paths.js";

/** What the sandbox holds that is Lorica's own. */
export const OWN_FOLDER = "/run/lorica";
const PINS = `${OWN_FOLDER}/pins`;
/** These are the sandbox's own, or at most read, even when a folder above them is allowed. */
export const KERNEL_FOLDERS = ["/dev", "/proc", "/run", "/sys"];
const UNREADABLE = `${OWN_FOLDER}/unreadable`;

/** One step of building the sandbox's file system; native/mounts.c carries it out. */
export interface Mount {
  readonly kind:
    | "read"
    | "write"
    | "write-sole-entry"
    | "write-layered"
    | "device"
    | "cover"
    | "empty"
    | "scratch"
    | "proc"
    | "terminals"
    | "link"
    | "file"
    | "decoy"
    | "unreadable";
  readonly path: string;
  readonly argument?: string;
  /** Further arguments, for the kinds that native/mounts.h lists. */
  readonly details?: readonly string[];
}

/**
 * `private` is writable and not the host's. `protected` and `hidden` stay so whatever is allowed.
 * `none` means that the host's file is not there at all.
 */
export type Access = "write" | "private" | "device" | "read" | "protected" | "hidden" | "none";

interface Region extends Mount {
  readonly access: Access;
  /** It only fills a gap in the tree, and gives way when the host's folder above it is allowed. */
  readonly isFiller?: boolean;
}

/** The file system as the command will see it. Place the base, then grant, then hide and protect. */
export class FileView {
  /** The paths that would show, were they not hidden. */
  readonly hidden: string[] = [];
  readonly hiddenSockets: string[] = [];
  readonly #regions = new Map<string, Region>();
  readonly #links = new Map<string, string>();
  readonly #covers = new Map<string, Region>();
  readonly #barred: string[] = [];
  readonly #pinned = new Set<string>();
  readonly #guarded = new Map<string, Access>();
  readonly #masks = new Map<string, { readonly copy: string; readonly isEditable: boolean }>();
  readonly #locked: Mount[] = [];
  #home: string | undefined;

  place(mount: Mount, access: Access): void {
    this.#regions.set(mount.path, { ...mount, access });
    this.#fillPathTo(mount.path, access);
  }

  /** Adds a link, unless the host's own file comes to show at that path. */
  link(path: string, target: string): void {
    this.#links.set(path, target);
  }

  /** Shows other content in place of a host's file, which is left as it is. */
  replace(path: string, content: string): void {
    if (!entryAt(path)) return;
    const argument = `${OWN_FOLDER}${path}`;
    this.place({ kind: "file", path: argument, argument: content }, "protected");
    this.#covers.set(path, { kind: "cover", path, argument, access: "protected" });
  }

  /** Puts a private, writable folder where the user's home is, even if that is under a system folder. */
  maskHome(path: string): void {
    const { real, links } = tracePath(path);
    if (this.#regions.has(real) || (this.#showsHost(real) && !entryAt(real)?.isDirectory())) return;
    for (const link of links) this.link(link.path, link.target);
    this.#fillPathTo(real, "private");
    this.#regions.set(real, { ...this.#scratchAt(real), access: "private", isFiller: true });
    this.#home = real;
  }

  /** Puts a folder that ends with the run in place of one of the host's. Returns its real path. */
  standIn(path: string): string {
    const real = this.#holdInPlace(path);
    for (const link of tracePath(path).links) this.link(link.path, link.target);
    if (this.#showsHost(real)) makePrivateFolder(real); // A mount needs a place.
    this.placeScratch(real);
    return real;
  }

  /** Shows the host's `paths`, with the links that lead to them. Paths that do not exist are passed over. */
  grant(paths: readonly string[], access: "read" | "write"): void {
    const traces = paths.map((path) => tracePath(path)).sort((a, b) => a.real.length - b.real.length);
    for (const { real, links } of traces) {
      const entry = entryAt(real);
      if (!entry) continue;
      for (const { path, target } of links) this.link(path, target);
      const present = this.accessTo(real);
      if (present === "write" || present === access || present === "device") continue;
      if (entry.isCharacterDevice() && access === "write")
        this.place({ kind: "device", path: real }, "device");
      else this.place({ kind: access, path: real, argument: real }, access);
      // What stood in for the host's tree, or showed less of it, gives way.
      const weaker = (region: Region): boolean =>
        region.isFiller || region.access === "none" || region.access === "read";
      this.#dropBeneath(
        real,
        (region) =>
          weaker(region) && this.#showsHost(dirname(region.path)) && !KERNEL_FOLDERS.includes(region.path),
      );
    }
  }

  /** Puts a path out of reach, whatever was granted above or below it. */
  hide(path: string): void {
    const real = this.#holdInPlace(path);
    this.#barred.push(real);
    this.#dropBeneath(real, (region) => region.argument === region.path);
    if (this.#regions.get(real)?.argument === real) this.#regions.delete(real);
    if (this.#showsHost(real)) {
      this.hidden.push(real);
      const entry = entryAt(real);
      if (entry?.isDirectory()) this.place({ kind: "empty", path: real }, "hidden");
      else if (entry) this.#coverUp(real);
      if (this.accessTo(dirname(real)) === "write") this.#guarded.set(real, "hidden");
    }
  }

  /** Not pinned or guarded: a program inside may well want that name once the host's has ended. */
  hideSocket(path: string): void {
    if (!this.#showsHost(path)) return;
    this.#coverUp(path);
    this.hiddenSockets.push(path);
  }

  /** Keeps a path from being changed, replaced or, as far as the observer can tell, created. */
  protect(path: string): void {
    const real = this.#holdInPlace(path);
    if (this.accessTo(real) !== "write") return;
    if (entryAt(real)) this.place({ kind: "read", path: real, argument: real }, "protected");
    // Also for what is mounted: replacing a file from outside takes its mount away.
    this.#guarded.set(real, "protected");
  }

  /** Has changes to a real path refused, as far as the observer can tell. Nothing is mounted. */
  guard(path: string): void {
    this.#guarded.set(path, "protected");
  }

  /** Mounts a writable folder read-only until the warden removes that mount. `accessTo` does not change. */
  lock(folder: string): void {
    this.#locked.push({ kind: "read", path: this.#holdInPlace(folder), argument: folder });
  }

  get locked(): string[] {
    return this.#locked.map(({ path }) => path);
  }

  /** Ends the protection of a path that is not mounted, or no longer. */
  release(path: string): void {
    this.#guarded.delete(path);
    this.#regions.delete(path);
  }

  /** Shows a writable copy in place of the host's file or folder, which then cannot be changed or replaced. */
  showCopy(path: string, copy: string): void {
    this.place({ kind: "write", path: this.#holdInPlace(path), argument: tracePath(copy).real }, "private");
  }

  /** Mounts the host's file `copy` on the real path `path`, with the access that the path comes to have. */
  mask(path: string, copy: string, isEditable: boolean): void {
    this.#masks.set(path, { copy, isEditable });
  }

  maskAccess(path: string): "read" | "write" {
    return this.#masks.get(path)?.isEditable && this.accessTo(path) === "write" ? "write" : "read";
  }

  get masked(): string[] {
    return [...this.#masks.keys()];
  }

  /** Keeps the folders and links that lead to `path` from being moved or removed. */
  pin(path: string): void {
    this.#holdInPlace(path);
  }

  /** Adds an empty, writable folder that ends with the run. */
  placeScratch(path: string): void {
    this.place(this.#scratchAt(path), "private");
  }

  isGuarded(path: string): boolean {
    return [path, ...ancestors(path)].some((step) => this.#guarded.has(step));
  }

  /** Whether anything at or below `folder` has other access than the folder above it. */
  hasRulesWithin(folder: string): boolean {
    return this.hasMountsWithin(folder) || this.guarded.some((path) => isWithin(path, folder));
  }

  /** The mount of a lock does not count. */
  hasMountsWithin(folder: string): boolean {
    const paths = [this.#regions, this.#covers, this.#masks].flatMap((mounts) => [...mounts.keys()]);
    return paths.some((path) => isWithin(path, folder));
  }

  /** Whether the command can see the host's own file at a real path. */
  shows(path: string): boolean {
    return this.#showsHost(path) && this.accessTo(path) !== "hidden";
  }

  accessTo(path: string): Access {
    for (let at = path; ; at = dirname(at)) {
      const access = this.#guarded.get(at) ?? (this.#covers.get(at) ?? this.#regions.get(at))?.access;
      if (access || at === dirname(at)) return access ?? "none";
    }
  }

  /** Whether `path` was hidden, even if it would not have shown anyway. */
  isBarred(path: string): boolean {
    return this.#barred.some((barred) => isWithin(path, barred));
  }

  /** Whether nothing of the host's, and no link, lies at `path` or on the way to it. */
  isVacant(path: string): boolean {
    return (
      ["none", "private"].includes(this.accessTo(path)) &&
      ![path, ...ancestors(path)].some((step) => this.#links.has(step))
    );
  }

  /** Whether the kernel will refuse to move or remove this very entry. */
  isFixed(path: string): boolean {
    const region = this.#regions.get(path);
    const isOwnFile = (region?.kind === "file" || region?.kind === "decoy") && region.access === "private";
    return this.#pinned.has(path) || (region !== undefined && !isOwnFile);
  }

  /** The host's folders and files that the command can change. */
  get writable(): string[] {
    return [...this.#regions.values()].filter(({ access }) => access === "write").map(({ path }) => path);
  }

  /** The real path of the home folder, while that is private to the run. */
  get privateHome(): string | undefined {
    return this.#home && this.#regions.get(this.#home)?.kind === "scratch" ? this.#home : undefined;
  }

  /** The host's folders and files that the command can see, writable or not. */
  get visible(): string[] {
    return [...this.#regions.keys()].filter((path) => this.#showsHost(path));
  }

  /** Those that are writable and not the host's. */
  get privateFolders(): string[] {
    return [...this.#regions.values()].filter(({ kind }) => kind === "scratch").map(({ path }) => path);
  }

  get guarded(): string[] {
    return [...this.#guarded.keys()];
  }

  /** Whether the command sees the host's own file at `path`. */
  #showsHost(path: string): boolean {
    const region = [path, ...ancestors(path)].map((at) => this.#regions.get(at)).find(Boolean);
    return region !== undefined && region.argument === region.path;
  }

  mounts(): Mount[] {
    const links = [...this.#links]
      .filter(([path]) => !this.#showsHost(path) && !this.#regions.has(path))
      .filter(([path]) => ![...this.#regions.keys()].some((region) => isWithin(region, path)))
      .map(([path, argument]): Mount => ({ kind: "link", path, argument }));
    return [
      ...[...this.#regions.values(), ...links, ...this.#locked].sort((a, b) => a.path.length - b.path.length),
      { kind: "unreadable", path: UNREADABLE },
      ...[...this.#covers.values()].filter(({ path }) => this.#showsHost(path)),
      ...Array.from(
        this.#masks,
        ([path, { copy }]): Mount => ({ kind: this.maskAccess(path), path, argument: copy }),
      ),
      ...this.#pins(),
    ];
  }

  /**
   * The kernel moves and removes nothing that is a mount point anywhere in the namespace. So the pins
   * are made on copies that are then covered, and files still move freely in and out of a pinned folder.
   */
  #pins(): Mount[] {
    if (this.#pinned.size === 0) return [];
    const pins = [...this.#pinned].flatMap((path, index): Mount[] => [
      { kind: "read", path: `${PINS}/${index}`, argument: dirname(path) },
      { kind: "read", path: `${PINS}/${index}/${basename(path)}`, argument: path },
    ]);
    return [...pins, { kind: "empty", path: PINS }];
  }

  /** Pins the folders and links that lead to `path`, or it could be swapped for another. Returns its real path. */
  #holdInPlace(path: string): string {
    const { real, links } = tracePath(path);
    if (real === "/") throw new LoricaError("PATH_REFUSED", `${path} is the whole file system`);
    const steps = [...ancestors(real), ...links.flatMap((link) => [link.path, ...ancestors(link.path)])];
    for (const step of steps) {
      if (!this.#regions.has(step) && this.accessTo(step) === "write" && entryAt(step))
        this.#pinned.add(step);
    }
    return real;
  }

  #scratchAt(path: string): Mount {
    const size = this.#regions.get("/dev/shm")?.argument ?? "";
    return { kind: "scratch", path, argument: size, details: ["0700"] };
  }

  /**
   * Decides what the folders between a private folder and a mount are. They are read-only, so that a file
   * saved beside the workspace is refused instead of lost, except in the home folder's dot-folders, where
   * programs keep their state. Those that lead to a writable mount are mounts themselves: renaming one
   * would change the paths that the observer reports.
   */
  #fillPathTo(target: string, access: Access): void {
    for (const path of ancestors(target).reverse()) {
      if (this.#regions.has(path) || this.#regions.get(dirname(path))?.kind !== "scratch") continue;
      const holdsState = this.#home !== undefined && path.startsWith(`${this.#home}/.`);
      if (!holdsState) this.#regions.set(path, { kind: "empty", path, access: "none" });
      else if (access === "write")
        this.#regions.set(path, { ...this.#scratchAt(path), access: "private", isFiller: true });
    }
  }

  #coverUp(path: string): void {
    this.#covers.set(path, { kind: "cover", path, argument: UNREADABLE, access: "hidden" });
  }

  #dropBeneath(folder: string, matches: (region: Region) => boolean): void {
    // The outer ones first, since what shows at an inner one may depend on them.
    for (const region of [...this.#regions.values()].sort((a, b) => a.path.length - b.path.length)) {
      if (region.path !== folder && isWithin(region.path, folder) && matches(region))
        this.#regions.delete(region.path);
    }
  }
}
