import { readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { makePrivateFolder } from "../../base/files.js";
import { ancestors, entriesIn, isWithin, tracePath, tryLstat } from "../../base/paths.js";

/** The folder inside the sandbox for Lorica's own files. */
export const OWN_FOLDER = "/run/lorica";
const PINS = `${OWN_FOLDER}/pins`;
/** The sandbox has its own version of these, or a read-only one, even when a folder above them is allowed. */
export const KERNEL_FOLDERS = ["/dev", "/proc", "/run", "/sys"];
const UNREADABLE = `${OWN_FOLDER}/unreadable`;

/** One step of building the sandbox's file system. native/mounts.c carries it out. */
export interface Mount {
  readonly kind:
    | "read"
    | "write"
    | "write-sole-entry"
    | "write-layered"
    | "write-over"
    | "device"
    | "cover"
    | "empty"
    | "scratch"
    | "proc"
    | "terminals"
    | "link"
    | "file"
    | "script"
    | "decoy"
    | "unreadable";
  readonly path: string;
  /** Depends on the kind: the host path to mount, a link's target, a file's content or a tmpfs size. */
  readonly argument?: string;
  /** Further arguments, for the kinds that native/mounts.h lists. */
  readonly details?: readonly string[];
}

/**
 * What the command can do at a path.
 * - `write` and `read`: it sees the host's file.
 * - `private`: it can write, but the host's file does not change.
 * - `protected` (read-only) and `hidden`: no grant changes these.
 * - `none`: the host's file is not there at all.
 */
export type PathAccess = "write" | "private" | "device" | "read" | "protected" | "hidden" | "none";

/** A mount, with the access that applies at and below its path. */
interface Region extends Mount {
  readonly access: PathAccess;
  /** True if it only fills a gap in the tree, and is dropped when a host folder above it is granted. */
  readonly isFiller?: boolean;
}

/** The folders that a draft stands in for. */
export interface DraftedArea {
  readonly roots: readonly string[];
  /** The paths below the roots at which the host's own files stay, read-only. */
  readonly exceptions: readonly string[];
  /** The host path of the draft's version of a path. */
  copyOf(path: string): string;
}

/**
 * A model of the file system as the command will see it. `mounts` turns it into steps for the launcher, and
 * the warden asks it what a path allows. Place the base mounts first, then grant, then hide and protect: a
 * later grant could undo hiding.
 */
export class FileView {
  /** The hidden paths that would otherwise be visible. */
  readonly hidden: string[] = [];
  readonly hiddenSockets: string[] = [];
  readonly #regions = new Map<string, Region>();
  readonly #links = new Map<string, string>();
  readonly #covers = new Map<string, Region>();
  readonly #hideRequests: string[] = [];
  readonly #pinned = new Set<string>();
  readonly #guarded = new Map<string, PathAccess>();
  readonly #masks = new Map<string, { readonly copy: string; readonly isEditable: boolean }>();
  readonly #locked: Mount[] = [];
  /** The host files that `addFile` has covered. Hiding one leaves that cover in place. */
  readonly #replacedByOwn = new Set<string>();
  /** The host folders to which `addFile` has added an entry. */
  readonly #extended = new Set<string>();
  /** The folders that `replaceWithScratch` has replaced. */
  readonly #replaced: string[] = [];
  #home: string | undefined;
  #draft: DraftedArea | undefined;
  /** The places at which `showDraft` will mount the draft, with their access. */
  readonly #reserved = new Map<string, "read" | "write">();

  /** Adds a mount, replacing any other at its path. */
  place(mount: Mount, access: PathAccess): void {
    this.#regions.set(mount.path, { ...mount, access });
    this.#fillPathTo(mount.path, access);
  }

  /** Adds a symbolic link. It is left out if the host's own file ends up visible at that path. */
  link(path: string, target: string): void {
    this.#links.set(path, target);
  }

  /** Shows read-only `content` in place of a host file, which is left unchanged. */
  replace(path: string, content: string): void {
    if (!tryLstat(path)) return;
    const argument = `${OWN_FOLDER}${path}`;
    this.place({ kind: "file", path: argument, argument: content }, "protected");
    this.#covers.set(path, { kind: "cover", path, argument, access: "protected" });
  }

  /**
   * Shows a file with this content at `path`, whether or not the host has one there. The host's folder is left
   * unchanged. If the host's own file is visible, its replacement is read-only.
   */
  addFile(path: string, content: string, access: "private" | "protected"): void {
    const own = isWithin(path, OWN_FOLDER) ? path : join(tracePath(dirname(path)).real, basename(path));
    const isOnHost = this.#showsHost(own);
    if (isOnHost && tryLstat(own)) {
      const { real } = tracePath(own);
      if (!this.#showsHost(real)) this.place({ kind: "file", path: real, argument: content }, access);
      else this.replace(real, content);
      this.#replacedByOwn.add(real);
      return;
    }
    const folder = isOnHost && ancestors(own).find((above) => tryLstat(above));
    if (folder && this.accessTo(folder) === "write")
      throw new LoricaError(
        "PATH_REFUSED",
        `the profile needs its own ${path}, which cannot be added to a folder that the agent may write`,
        "create that file empty, or allow a narrower folder",
      );
    if (folder) this.#extended.add(folder);
    this.place({ kind: "file", path: own, argument: content }, access);
  }

  /** Puts a private, writable folder where the user's home is, even if that is under a system folder. */
  maskHome(path: string): void {
    const { real, links } = tracePath(path);
    if (this.#regions.has(real) || (this.#showsHost(real) && !tryLstat(real)?.isDirectory())) return;
    for (const link of links) this.link(link.path, link.target);
    this.#fillPathTo(real, "private");
    this.#regions.set(real, { ...this.#scratchAt(real), access: "private", isFiller: true });
    this.#home = real;
  }

  /** Mounts an empty temporary folder in place of a host folder. Returns its real path. */
  replaceWithScratch(path: string): string {
    const real = this.#pinPathTo(path);
    for (const link of tracePath(path).links) this.link(link.path, link.target);
    if (this.#showsHost(real)) makePrivateFolder(real); // The mount point must exist.
    this.placeScratch(real);
    this.#replaced.push(real);
    return real;
  }

  /** Shows the host's `paths`, with the links that lead to them. Paths that do not exist are skipped. */
  grant(paths: readonly string[], access: "read" | "write"): void {
    const traces = paths.map((path) => tracePath(path)).sort((a, b) => a.real.length - b.real.length);
    for (const { real, links } of traces) {
      const entry = tryLstat(real);
      if (!entry) continue;
      for (const { path, target } of links) this.link(path, target);
      const present = this.accessTo(real);
      if (present === "write" || present === access || present === "device") continue;
      if (entry.isCharacterDevice() && access === "write")
        this.place({ kind: "device", path: real }, "device");
      else this.place({ kind: access, path: real, argument: real }, access);
      // Drop the mounts below it that were placeholders for the host's tree, or that gave less access.
      const weaker = (region: Region): boolean =>
        region.isFiller || region.access === "none" || region.access === "read";
      this.#dropBeneath(
        real,
        (region) =>
          weaker(region) && this.#showsHost(dirname(region.path)) && !KERNEL_FOLDERS.includes(region.path),
      );
    }
  }

  /** Makes a path inaccessible, whatever was granted above or below it, except for the mounts at `spared`. */
  hide(path: string, spared: readonly string[] = []): void {
    const real = this.#pinPathTo(path);
    this.#hideRequests.push(real);
    this.#dropBeneath(real, (region) => region.argument === region.path && !spared.includes(region.path));
    if (this.#regions.get(real)?.argument === real) this.#regions.delete(real);
    if (this.#showsHost(real)) {
      this.hidden.push(real);
      const entry = tryLstat(real);
      if (entry?.isDirectory()) this.place({ kind: "empty", path: real }, "hidden");
      else if (entry && !this.#replacedByOwn.has(real)) this.#coverUp(real);
      if (this.accessTo(dirname(real)) === "write") this.#guarded.set(real, "hidden");
    }
  }

  /**
   * Hides a host socket. Its name is not pinned or guarded, since a program inside may want to use that name
   * after the host's socket is gone.
   */
  hideSocket(path: string): void {
    if (!this.#showsHost(path)) return;
    this.#coverUp(path);
    this.hiddenSockets.push(path);
  }

  /**
   * Prevents a path from being changed or replaced. If it does not exist, no mount can protect it, so
   * creating it is refused only as far as the system call observer can tell.
   */
  protect(path: string): void {
    const real = this.#pinPathTo(path);
    if (this.accessTo(real) !== "write") return;
    if (tryLstat(real)) this.place({ kind: "read", path: real, argument: real }, "protected");
    // A mounted path is guarded too, because replacing a file from outside removes its mount.
    this.#guarded.set(real, "protected");
  }

  /**
   * Has the system call observer refuse changes to a real path. Nothing is mounted, so this is best effort.
   */
  guard(path: string): void {
    this.#guarded.set(path, "protected");
  }

  /** Mounts a writable folder read-only until the warden removes that mount. `accessTo` does not change. */
  lock(folder: string): void {
    this.#locked.push({ kind: "read", path: this.#pinPathTo(folder), argument: folder });
  }

  get locked(): string[] {
    return this.#locked.map(({ path }) => path);
  }

  /** Ends the protection of a path that has no mount, or whose mount has been removed. */
  release(path: string): void {
    this.#guarded.delete(path);
    this.#regions.delete(path);
  }

  /** Shows a writable copy in place of a host file or folder. The original cannot be changed or replaced. */
  showCopy(path: string, copy: string): void {
    this.place({ kind: "write", path: this.#pinPathTo(path), argument: tracePath(copy).real }, "private");
  }

  /**
   * Mounts the host file `copy` on the real path `path`. The copy is writable if it is editable and the path
   * ends up writable.
   */
  mask(path: string, copy: string, isEditable: boolean): void {
    this.#masks.set(path, { copy, isEditable });
  }

  maskAccess(path: string): "read" | "write" {
    return this.#masks.get(path)?.isEditable && this.accessTo(path) === "write" ? "write" : "read";
  }

  get masked(): string[] {
    return [...this.#masks.keys()];
  }

  /**
   * The first step of showing a draft, after granting and hiding. From now on the host's files in the area are
   * read-only, so the later steps can inspect them and none can expose them to writing.
   */
  reserveForDraft(area: DraftedArea): void {
    this.#draft = area;
    const granted = this.visible.filter((path) => this.isDrafted(path));
    for (const path of [...area.roots.filter((root) => this.shows(root)), ...granted])
      this.#reserved.set(path, this.accessTo(path) === "write" ? "write" : "read");
    const excepted = [...area.exceptions, ...this.visible].filter(
      (path) =>
        area.exceptions.some((exception) => isWithin(path, exception)) && this.shows(path) && tryLstat(path),
    );
    for (const path of [...this.#reserved.keys(), ...excepted]) {
      this.#pinPathTo(path);
      this.place({ kind: "read", path, argument: path }, "read");
    }
  }

  /**
   * The last step: shows the draft in place of the area. The rules for the host's files there are dropped,
   * because the draft has no hidden file or secret, and nothing in it needs protecting. `layers` are mounted
   * inside it.
   */
  showDraft(layers: readonly Mount[]): void {
    const { roots, exceptions, copyOf } = this.#draft as DraftedArea;
    const leadsToException = (path: string): boolean =>
      exceptions.some((exception) => isWithin(exception, path)) &&
      !layers.some((layer) => isWithin(dirname(path), layer.path));
    for (const rules of [this.#regions, this.#covers, this.#links, this.#guarded, this.#masks])
      for (const path of rules.keys()) if (this.isDrafted(path)) rules.delete(path);
    for (const path of this.#pinned)
      if (this.isDrafted(path) && !leadsToException(path)) this.#pinned.delete(path);
    for (const [path, access] of [...this.#reserved].sort(([a], [b]) => a.length - b.length)) {
      const isInWritable =
        !roots.includes(path) && this.accessTo(path) === "write" && this.isDrafted(dirname(path));
      if (!isInWritable) this.place({ kind: access, path, argument: copyOf(path) }, access);
    }
    for (const layer of layers) this.place(layer, "write");
  }

  /** True if the command sees the draft at this real path, so that it cannot change the host's file. */
  isDrafted(path: string): boolean {
    const isAbove = (folder: string): boolean => isWithin(path, folder);
    return !!this.#draft?.roots.some(isAbove) && !this.#draft.exceptions.some(isAbove);
  }

  get drafted(): readonly string[] {
    return this.#draft?.roots ?? [];
  }

  /** Prevents the folders and links that lead to `path` from being moved or removed. */
  pin(path: string): void {
    this.#pinPathTo(path);
  }

  /** Adds an empty, writable folder that is discarded when the run ends. */
  placeScratch(path: string): void {
    this.place(this.#scratchAt(path), "private");
  }

  isGuarded(path: string): boolean {
    return [path, ...ancestors(path)].some((step) => this.#guarded.has(step));
  }

  /** True if anything at or below `folder` has different access from the folder above it. */
  hasRulesWithin(folder: string): boolean {
    return this.hasMountsWithin(folder) || this.guarded.some((path) => isWithin(path, folder));
  }

  /** True if there is a mount at or below `folder`, other than one made by `lock`. */
  hasMountsWithin(folder: string): boolean {
    const paths = [this.#regions, this.#covers, this.#masks].flatMap((mounts) => [...mounts.keys()]);
    return paths.some((path) => isWithin(path, folder));
  }

  /** True if the command can see the host's own file at this real path. */
  shows(path: string): boolean {
    return this.#showsHost(path) && this.accessTo(path) !== "hidden";
  }

  /** True if a generated file, a kept folder or another substitute takes the place of the host's at this path. */
  hasOwnVersionOf(path: string): boolean {
    const region = [path, ...ancestors(path)].map((at) => this.#regions.get(at)).find(Boolean);
    return !this.#showsHost(path) && region?.kind !== "scratch" && region?.kind !== "empty";
  }

  /** The access at a real path, which comes from the nearest rule at or above it. */
  accessTo(path: string): PathAccess {
    for (let at = path; ; at = dirname(at)) {
      const access = this.#guarded.get(at) ?? (this.#covers.get(at) ?? this.#regions.get(at))?.access;
      if (access || at === dirname(at)) return access ?? "none";
    }
  }

  /**
   * True if `hide` was called for `path` or a folder above it, even if it would not have been visible anyway.
   */
  isHiddenByRule(path: string): boolean {
    return this.#hideRequests.some((hideRequests) => isWithin(path, hideRequests));
  }

  /** True if no host file is visible at `path`, and there is no link at it or on the way to it. */
  isVacant(path: string): boolean {
    return (
      ["none", "private"].includes(this.accessTo(path)) &&
      ![path, ...ancestors(path)].some((step) => this.#links.has(step))
    );
  }

  /** True if the kernel will refuse to move or remove this entry, as it does for a mount point. */
  isFixed(path: string): boolean {
    const region = this.#regions.get(path);
    const isOwnFile = (region?.kind === "file" || region?.kind === "decoy") && region.access === "private";
    return this.#pinned.has(path) || (region !== undefined && !isOwnFile && region.kind !== "write-over");
  }

  /** The host's folders and files that the command can change. */
  get writable(): string[] {
    return [...this.#regions.values()]
      .filter(({ path, access }) => access === "write" && !this.isDrafted(path))
      .map(({ path }) => path);
  }

  /** The real path of the home folder, if the run has a private one. */
  get privateHome(): string | undefined {
    return this.#home && this.#regions.get(this.#home)?.kind === "scratch" ? this.#home : undefined;
  }

  /** The host's folders and files that the command can see, writable or not. */
  get visible(): string[] {
    return [...this.#regions.keys()].filter((path) => this.#showsHost(path));
  }

  /** The writable tmpfs folders, whose content counts as memory. */
  get privateFolders(): string[] {
    return [...this.#regions.values()].filter(({ kind }) => kind === "scratch").map(({ path }) => path);
  }

  get pinned(): string[] {
    return [...this.#pinned];
  }

  get guarded(): string[] {
    return [...this.#guarded.keys()];
  }

  /** True if the nearest mount at or above `path` shows the host's own tree. Covers are not considered. */
  #showsHost(path: string): boolean {
    const region = [path, ...ancestors(path)].map((at) => this.#regions.get(at)).find(Boolean);
    return region !== undefined && region.argument === region.path;
  }

  /** The launcher's steps, with outer mounts before inner ones. */
  mounts(): Mount[] {
    const links = [...this.#links]
      .filter(([path]) => !this.#showsHost(path) && !this.#regions.has(path))
      .filter(([path]) => ![...this.#regions.keys()].some((region) => isWithin(region, path)))
      .map(([path, argument]): Mount => ({ kind: "link", path, argument }));
    return [
      ...[...this.#withExtendedFolders(), ...links, ...this.#locked].sort(
        (a, b) => a.path.length - b.path.length,
      ),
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
   * The regions, with each extended folder rebuilt from mounts of its entries, because a file cannot be
   * created in a read-only mount of the host's folder. It shows nothing that the folder itself would not.
   */
  #withExtendedFolders(): Mount[] {
    const mounts = new Map<string, Mount>(this.#regions);
    const folders = [...this.#extended].filter((folder) => this.shows(folder));
    for (const folder of folders)
      for (const entry of entriesIn(folder)) {
        const path = join(folder, entry.name);
        if (mounts.has(path)) continue;
        const isLink = entry.isSymbolicLink();
        mounts.set(path, {
          kind: isLink ? "link" : "read",
          path,
          argument: isLink ? readlinkSync(path) : path,
        });
      }
    for (const path of folders) mounts.set(path, { kind: "empty", path });
    return [...mounts.values()];
  }

  /**
   * The mounts that pin entries. The kernel refuses to move or remove anything that is a mount point anywhere
   * in the namespace. So each pin is made in a second mount of the parent folder, which is then covered. A
   * mount at the visible path would make renames into and out of the pinned folder fail.
   */
  #pins(): Mount[] {
    if (this.#pinned.size === 0) return [];
    const onHost = (path: string): string =>
      this.#draft && this.isDrafted(path) ? this.#draft.copyOf(path) : path;
    const pins = [...this.#pinned].flatMap((path, index): Mount[] => [
      { kind: "read", path: `${PINS}/${index}`, argument: dirname(onHost(path)) },
      { kind: "read", path: `${PINS}/${index}/${basename(path)}`, argument: onHost(path) },
    ]);
    return [...pins, { kind: "empty", path: PINS }];
  }

  /**
   * Pins the folders and links that lead to `path`, so that it cannot be swapped for another. Returns its
   * real path.
   */
  #pinPathTo(path: string): string {
    const { real, links } = tracePath(path);
    if (real === "/") throw new LoricaError("PATH_REFUSED", `${path} is the whole file system`);
    const steps = [...ancestors(real), ...links.flatMap((link) => [link.path, ...ancestors(link.path)])];
    for (const step of steps) {
      if (!this.#regions.has(step) && this.accessTo(step) === "write" && tryLstat(step))
        this.#pinned.add(step);
    }
    return real;
  }

  #scratchAt(path: string): Mount {
    const size = this.#regions.get("/dev/shm")?.argument ?? "";
    return { kind: "scratch", path, argument: size, details: ["0700"] };
  }

  /**
   * Adds the folders between a private folder and a mount below it. They are read-only, so that a file saved
   * beside the workspace is refused instead of silently lost. The home folder's dot-folders and an agent's
   * settings folders stay writable, since programs keep their state there. Those that lead to a writable mount
   * are mounts themselves, because renaming one would change the paths that the observer reports.
   */
  #fillPathTo(target: string, access: PathAccess): void {
    for (const path of ancestors(target).reverse()) {
      if (this.#regions.has(path) || this.#regions.get(dirname(path))?.kind !== "scratch") continue;
      const holdsState =
        (this.#home !== undefined && path.startsWith(`${this.#home}/.`)) ||
        this.#replaced.some((folder) => isWithin(path, folder));
      if (!holdsState) this.#regions.set(path, { kind: "empty", path, access: "none" });
      else if (access === "write")
        this.#regions.set(path, { ...this.#scratchAt(path), access: "private", isFiller: true });
    }
  }

  #coverUp(path: string): void {
    this.#covers.set(path, { kind: "cover", path, argument: UNREADABLE, access: "hidden" });
  }

  #dropBeneath(folder: string, matches: (region: Region) => boolean): void {
    // Outer mounts go first, since what is visible at an inner one may depend on them.
    for (const region of [...this.#regions.values()].sort((a, b) => a.path.length - b.path.length)) {
      if (region.path !== folder && isWithin(region.path, folder) && matches(region))
        this.#regions.delete(region.path);
    }
  }
}
