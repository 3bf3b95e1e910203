// One run on a draft: it makes or reopens the draft, shows it in the run's sandboxes, and keeps it afterwards.
//
// Nothing that the run does within the draft's roots can reach the project. The sandbox has no writable mount of
// the host's files there: it has the copy, overlays whose lower part the kernel never writes, and read-only mounts.
import { errorMessage, LoricaError } from "../../base/errors.js";
import { makePrivateFolder, withDiskFullError } from "../../base/files.js";
import { agentFolder } from "../../base/home.js";
import { isWithin, tracePath, tryLstat } from "../../base/paths.js";
import type { Grants } from "../boundary/grants.js";
import type { RunSpec } from "../boundary/model.js";
import type { DraftedArea, FileView, Mount } from "../boundary/view.js";
import type { GitSettings } from "../git/config/user-settings.js";
import { IgnoreRules, ignoreFilesOnDisk } from "../git/ignore-rules.js";
import type { CommitsMade } from "../git/repository/commits-made.js";
import { gitFolderOfWorkTree } from "../git/repository/layout.js";
import type { WrittenObjects } from "../git/written-objects.js";
import type { ChangeDecision, GuardedChange } from "../launcher/observation.js";
import type { RunMasks } from "../masks/plan.js";
import { flushFileSystems } from "../snapshot/folders.js";
import type { Tripwire } from "../tripwire.js";
import type { Change } from "../workspace/changes.js";
import { fromRaw, toRaw, toText } from "../workspace/raw-paths.js";
import { readDraftChanges } from "./changes.js";
import { coverSecrets } from "./covers.js";
import { borrowedObjectsPath, createDraft } from "./create.js";
import { Draft } from "./draft.js";
import { type LocatedLayer, locateLayers, noteLayers } from "./layers.js";
import type { DraftChange } from "./model.js";
import { DraftMoves } from "./moves.js";

/** What became of the draft when its run ended. */
export interface DraftOutcome {
  readonly id: string;
  /** False if it had no changes, and was removed. */
  readonly isKept: boolean;
}

export interface FinishedDraft {
  readonly outcome: DraftOutcome;
  /** Everything in the draft that has not landed, including what earlier runs did. */
  readonly changes: readonly Change[];
  readonly commits: readonly { readonly workTree: string; readonly made: CommitsMade }[];
  readonly notes: readonly string[];
}

/** What `buildBoundary` has worked out by the time that the draft is shown. */
interface BoundaryFacts {
  readonly git: string | undefined;
  readonly gitSettings: GitSettings;
  readonly masks: RunMasks;
  readonly tripwire: Tripwire;
}

export class DraftRun {
  #draft!: Draft;
  #run = "";
  #agentFolder = "";
  #unlock: (() => void) | undefined;
  #isNew = false;
  #hasBegun = false;
  #workTree = "";
  #area!: DraftedArea;
  #git: string | undefined;
  #layers: LocatedLayer[] = [];
  #moves: ((root: string) => DraftMoves) | undefined;

  /** `continued` is the start of the id of a run whose draft to continue, or `last`. */
  constructor(
    private readonly continued: string | undefined,
    private readonly onNote: (note: string) => void,
  ) {}

  get id(): string {
    return this.#draft.id;
  }

  get hasLayers(): boolean {
    return this.#layers.some(({ path }) => path);
  }

  /** Locks the draft for the run with the id `run`. Call `close` afterwards, even if this throws. */
  open({ home, agent, workspace }: RunSpec, run: string): void {
    this.#run = run;
    this.#agentFolder = agentFolder(home, agent);
    Draft.prune(this.#agentFolder);
    this.#isNew = this.continued === undefined;
    this.#draft =
      this.continued === undefined
        ? new Draft(this.#agentFolder, run)
        : Draft.find(this.#agentFolder, this.continued);
    this.#unlock = this.#draft.lock();
    if (this.#isNew) return;
    const { state, name } = this.#draft;
    if (state.workspace !== workspace)
      throw new LoricaError(
        "WORKSPACE_REFUSED",
        `draft ${name} was made in ${state.workspace}`,
        "continue it from that folder",
      );
    if (state.landings.some(({ isComplete }) => !isComplete))
      throw new LoricaError(
        "DRAFT_BUSY",
        `draft ${name} is only partly applied`,
        `finish that first: lorica apply --run ${name}`,
      );
  }

  /** Makes the project read-only in a sandbox's view. `code` is the MCP servers' code, which stays the user's. */
  reserve(view: FileView, spec: RunSpec, grants: Grants, code: readonly string[]): void {
    if (spec.server) {
      // Two overlays cannot share an upper part, so a server sees the user's version of each layer.
      const layers = this.#layers.flatMap(({ lower, path }) => (path === lower ? fromRaw(lower) : []));
      const named = spec.constitution.files.read
        .map((path) => tracePath(path).real)
        .filter((path) => tryLstat(path)?.isFile());
      // What the agent sees unmasked is not for the server, so there it gets the user's files, with its own masks.
      const revealed = this.#draft.state.revealed.map(fromRaw);
      const inArea = [...named, ...revealed].filter((path) =>
        this.#area.roots.some((root) => isWithin(path, root)),
      );
      view.reserveForDraft({ ...this.#area, exceptions: [...this.#area.exceptions, ...layers, ...inArea] });
      return;
    }
    this.#workTree = grants.showsRepository ? (grants.workTree ?? spec.workspace) : spec.workspace;
    const wanted = findRoots(view, spec, this.#workTree);
    const roots = this.#isNew ? wanted : this.#draft.state.roots;
    const differing = [...wanted, ...roots].filter(
      (path) => !(wanted.includes(path) && roots.includes(path)),
    );
    if (differing.length > 0)
      throw new LoricaError(
        "PATH_REFUSED",
        `this run and draft ${this.#draft.name} differ in whether ${differing[0]} is writable`,
        "continue the draft with the options that it was made with",
      );
    this.#area = {
      roots,
      exceptions: code
        .map((path) => tracePath(path).real)
        .filter((path) => roots.some((root) => isWithin(path, root))),
      copyOf: (path) => fromRaw(this.#draft.copyOf(toRaw(path), roots)),
    };
    view.reserveForDraft(this.#area);
  }

  /** Puts the draft in the project's place. For the agent's sandbox, it first makes the draft if it is new. */
  show(view: FileView, spec: RunSpec, facts: BoundaryFacts): void {
    const hidden = view.hidden.filter((path) => view.isDrafted(path));
    if (!spec.server) withDiskFullError(this.#draft.folder, () => this.#prepare(view, spec, hidden, facts));
    const mounts = this.#layers.flatMap(({ lower, path, folder }): Mount[] => {
      if (spec.server || !path || !view.isDrafted(fromRaw(path))) return [];
      // The user may have removed the folder since the draft was made.
      const argument =
        tryLstat(fromRaw(lower))?.isDirectory() && !view.isHiddenByRule(fromRaw(lower))
          ? fromRaw(lower)
          : `${folder}/empty`;
      makePrivateFolder(`${folder}/empty`);
      return [{ kind: "write-over", path: fromRaw(path), argument, details: [folder] }];
    });
    for (const [index, { gitFolder }] of this.#draft.state.repositories.entries()) {
      const argument = fromRaw(`${gitFolder}/objects`);
      if (view.shows(argument) && tryLstat(argument))
        view.place({ kind: "read", path: borrowedObjectsPath(index), argument }, "read");
    }
    view.showDraft(mounts);
    for (const path of hidden) if (tryLstat(path) || !view.shows(path)) facts.tripwire.forget(path);
    if (!spec.server) this.#moves = (root) => new DraftMoves(root, view, this.#area.exceptions);
  }

  /** Call it just before the command starts. From then on the draft is kept, unless it proves to be unchanged. */
  begin(): void {
    const { runs } = this.#draft.state;
    this.#draft.update({
      runs: [...runs, this.#run],
      workedMs: Date.now(),
      stage: "waiting",
      bytes: undefined,
    });
    this.#hasBegun = true;
  }

  /** Carries out a move or a removal that a layer is in the way of. `root` is the host path of the sandbox's root. */
  async decide(root: string, question: GuardedChange): Promise<ChangeDecision | undefined> {
    return this.hasLayers ? this.#moves?.(root).decide(question) : undefined;
  }

  /** Call it when all of the run's processes have ended. It never throws: in doubt, the draft stays. */
  async finish(written: WrittenObjects): Promise<FinishedDraft> {
    const draft = this.#draft;
    const kept = { id: draft.id, isKept: true };
    const release = this.#attempt(() => draft.snapshots.store.claim());
    try {
      const changes = readDraftChanges(draft);
      if (changes.length === 0 && draft.state.landings.length === 0) {
        draft.remove();
        return { outcome: { ...kept, isKept: false }, changes: [], commits: [], notes: [] };
      }
      flushFileSystems([draft.folder]);
      const commits = await this.#findCommits(changes, written);
      const ids = commits.flatMap(({ made }) => made.commits.map(({ id }) => id));
      draft.update({
        commits: [...draft.state.commits, ...ids],
        workedMs: Date.now(),
        ...noteLayers(draft, locateLayers(draft)),
        bytes: draft.measureBytes(),
      });
      return { outcome: kept, changes: changes.flatMap(toRecordedChange), commits, notes: [] };
    } catch (error) {
      const note = `the draft is kept, but its changes could not be listed: ${errorMessage(error)}`;
      return { outcome: kept, changes: [], commits: [], notes: [note] };
    } finally {
      this.#attempt(() => release?.());
    }
  }

  /** Unlocks the draft. A new one is removed if its command never started. */
  close(): void {
    if (this.#unlock && this.#isNew && !this.#hasBegun) this.#attempt(() => this.#draft.remove());
    this.#unlock?.();
  }

  #prepare(view: FileView, spec: RunSpec, hidden: readonly string[], facts: BoundaryFacts): void {
    const { git, gitSettings, masks } = facts;
    const draft = this.#draft;
    this.#git = git;
    if (this.#isNew) {
      const rules = new IgnoreRules(toRaw(this.#workTree), ignoreFilesOnDisk(gitSettings.settings));
      const source = { workspace: spec.workspace, workTree: this.#workTree, roots: this.#area.roots };
      createDraft(draft, { ...source, hidden, masks: masks.drafted, rules, git }, this.onNote);
    }
    this.#layers = locateLayers(draft);
    for (const { folder } of this.#layers) makePrivateFolder(folder);

    const guarded = [
      ...view.guarded,
      ...view.pinned.filter((path) => tryLstat(path)?.isSymbolicLink()),
      ...masks.drafted.flatMap(({ links }) => links), // The next run finds the secret only through these.
      ...spec.constitution.sources.flatMap(({ path, realPath }) => [path, realPath]),
    ].filter((path) => !hidden.includes(path) && this.#area.roots.some((root) => isWithin(path, root)));
    const { state } = draft;
    const update = {
      ...coverSecrets(draft, this.#layers, hidden.map(toRaw), masks),
      ...noteLayers(draft, this.#layers),
      guarded: [...new Set([...state.guarded, ...guarded.map(toRaw)])],
    };
    if (JSON.stringify({ ...state, ...update }) !== JSON.stringify(state)) draft.update(update);
  }

  async #findCommits(
    changes: readonly DraftChange[],
    written: WrittenObjects,
  ): Promise<FinishedDraft["commits"]> {
    const draft = this.#draft;
    const git = this.#git;
    const worked = draft.state.repositories.filter(
      ({ gitFolder }) => written.in(fromRaw(gitFolder)).size > 0,
    );
    if (!git || worked.length === 0) return [];
    const { DraftRepository } = await import("./git/repository.js");
    return worked.map((borrowed) => {
      const repository = new DraftRepository(draft, borrowed, changes, git);
      try {
        const made = repository.listCommitsMade(written.in(fromRaw(borrowed.gitFolder)), written.startMs);
        return { workTree: toText(borrowed.checkouts[0]?.workTree ?? borrowed.gitFolder), made };
      } finally {
        repository.close();
      }
    });
  }

  /** For steps whose failure, as on a full disk, must not keep the run from closing. */
  #attempt<Result>(step: () => Result): Result | undefined {
    try {
      return step();
    } catch (error) {
      this.onNote(errorMessage(error));
      return undefined;
    }
  }
}

/** Returns the outermost parts of the project that the agent or one of its servers can write. */
function findRoots(view: FileView, { workspace, constitution }: RunSpec, workTree: string): string[] {
  const ofServers = Object.values(constitution.servers).flatMap(({ write }) =>
    write.map((path) => tracePath(path).real),
  );
  const writable = [...view.writable, ...ofServers.filter((path) => tryLstat(path))];
  const project = [workTree, gitFolderOfWorkTree(workTree) ?? []].flat();
  const all = [
    workspace,
    ...project.filter((part) => writable.some((path) => isWithin(part, path))),
    ...writable.filter((path) => project.some((part) => isWithin(path, part))),
  ];
  return [...new Set(all)].filter((path) => !all.some((other) => other !== path && isWithin(path, other)));
}

/** The record lists files, and not folders. */
function toRecordedChange({ path, before, after }: DraftChange): Change | [] {
  const [was, is] = [before, after].map((entry) => !!entry && entry.kind !== "folder");
  if (!was && !is) return [];
  return { how: was && is ? "modified" : is ? "added" : "removed", path: toText(path) };
}
