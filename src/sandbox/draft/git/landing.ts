// Works out how a draft's commits, branches and index land in one of the user's repositories.
import { rmSync } from "node:fs";
import { LoricaError } from "../../../base/errors.js";
import { tryLstat } from "../../../base/paths.js";
import type { EntryChange } from "../../snapshot/entries.js";
import { type RawPath, rawToBytes, toRaw, toText } from "../../workspace/raw-paths.js";
import type { Checkout, Draft } from "../draft.js";
import type { Conflict, ReviewedChange } from "../model.js";
import { CommitMaker } from "./commits.js";
import { lastIdOf, listCheckedOut, newLogLines, planRefs, type RefTargets, shortRef } from "./refs.js";
import type { DraftRepository } from "./repository.js";
import { hasConflicts, mergeIndex } from "./staging.js";
import { StateWriter } from "./state-writer.js";
import type { Head } from "./version.js";
import { findWithheldInCommits, findWithheldInStashes, type WithheldTest } from "./withheld.js";

const UNFINISHED = /^(?:rebase-merge|rebase-apply|sequencer)\//;

export interface RefUpdate {
  readonly repository: string;
  /** A full name such as `refs/heads/main`, or `HEAD`. */
  readonly ref: string;
  /** An id, or `ref: NAME`. Missing for a ref that is new or is deleted. */
  readonly from?: string | undefined;
  readonly to?: string | undefined;
  /** How many commits it gains, if it is a branch. */
  readonly commits?: number | undefined;
  readonly isMerged?: boolean;
}

export interface LandingRequest {
  /** The changes to files that are to land, with their content stored. */
  readonly files: readonly ReviewedChange[];
  readonly force: boolean;
  readonly isWithheld: WithheldTest;
  /** True for a withheld file that does harm even if git writes it only for a moment. */
  readonly isHarmfulInHistory: WithheldTest;
}

export class GitLanding {
  readonly conflicts: Conflict[] = [];
  readonly notes: string[] = [];
  readonly updates: RefUpdate[] = [];
  /** The files whose committed version changes. The commits land only together with these. */
  readonly touched = new Set<RawPath>();
  /** The checkouts whose files stay as they are, because the draft's work is on another branch than the user's. */
  readonly elsewhere: CommitMaker[] = [];
  /** The commit that was made of the draft's uncommitted files. */
  assembled: { id: string; tree: string } | undefined;
  readonly #targets: RefTargets = new Map();
  readonly #merged = new Set<string | undefined>();
  readonly #heads = new Map<Checkout, Head>();

  constructor(
    private readonly draft: Draft,
    readonly repository: DraftRepository,
    private readonly request: LandingRequest,
  ) {}

  /** Plans to bring everything to the branches that the agent put it on. `all` are the draft's changes. */
  planInPlace(all: readonly ReviewedChange[]): void {
    const { repository } = this;
    this.#checkObjects();
    const pinned = listCheckedOut(repository);
    for (const checkout of repository.checkouts) {
      const own = `${repository.gitFolder}/${checkout.prefix}`;
      if (tryLstat(rawToBytes(`${own}index.lock`)))
        throw new LoricaError(
          "DRAFT_BUSY",
          `git is at work in ${toText(checkout.workTree)}`,
          `try again, or remove ${toText(own)}index.lock if no git is running`,
        );
      const isUnfinished = ({ path, after }: ReviewedChange): boolean =>
        !!after && path.startsWith(own) && UNFINISHED.test(path.slice(own.length));
      if (all.some(isUnfinished)) this.#refuse("the draft is in the middle of a rebase or a cherry-pick");
      else this.#planCheckout(checkout, pinned);
    }
    if (this.conflicts.length > 0) return;
    this.#pinTainted(pinned);
    this.notes.push(...planRefs(repository, this.#targets, pinned, this.draft.name));
    this.#withholdStash();
  }

  /** Plans a new branch with the draft's commits, if `withCommits` is set, and then its other files. */
  planBranch(checkout: Checkout, name: string, withCommits: boolean): void {
    const { work, base, ours } = this.repository;
    const ref = `refs/heads/${toRaw(name)}`;
    if (name.startsWith("-") || name === "HEAD" || work.attempt(["check-ref-format", ref]) === undefined)
      throw new LoricaError("USAGE", `${name} is not a valid name for a branch`);
    const taken = [...ours.refs.keys()].find(
      (each) => `${each}/`.startsWith(`${ref}/`) || ref.startsWith(`${each}/`),
    );
    if (taken || ours.head(checkout).branch === ref)
      throw new LoricaError(
        "USAGE",
        `there is already a branch ${shortRef(taken ?? ref)}`,
        "choose another name",
      );
    if (withCommits) this.#checkObjects();
    const maker = new CommitMaker(this.draft, this.repository, checkout);
    const started = base.head(checkout).id;
    const tip = withCommits ? this.repository.theirs.head(checkout).id : started;
    const parent = tip && this.#takeBack(maker, tip, started);
    this.assembled = maker.commitFiles(parent, this.request.files);
    const target = this.assembled?.id ?? parent;
    if (target === started)
      throw new LoricaError(
        "USAGE",
        `draft ${this.draft.name} has nothing to put on a branch`,
        "`lorica diff` shows what it has",
      );
    this.#targets.set(ref, target);
  }

  /** Carries out the plan in the scratch copy, and returns what differs from the user's git folder. */
  finish(): EntryChange[] {
    this.#describeUpdates();
    return new StateWriter(this.draft, this.repository).write(this.#targets, this.#heads);
  }

  /** The user's next `git stash pop` would write whatever the draft's stashes have. */
  #withholdStash(): void {
    const { base, theirs } = this.repository;
    const newest = this.#targets.get("refs/stash");
    if (!newest) return;
    const stashes = [
      newest,
      ...newLogLines(base, theirs, "logs/refs/stash").flatMap((line) => lastIdOf([line]) ?? []),
    ];
    const path = findWithheldInStashes(this.repository, stashes, this.request.isWithheld);
    if (path === undefined) return;
    this.#targets.delete("refs/stash");
    this.notes.push(`the draft's stashes stay behind, because one of them changes ${toText(path)}`);
  }

  /** Pins each of the user's other branches to which the agent has committed a withheld file. */
  #pinTainted(pinned: Set<string>): void {
    const { base, ours, theirs, checkouts } = this.repository;
    for (const [ref, tip] of theirs.refs) {
      const users = ours.refs.get(ref);
      if (
        !ref.startsWith("refs/heads/") ||
        !users ||
        this.#targets.has(ref) ||
        [users, base.refs.get(ref)].includes(tip) ||
        tip.startsWith("ref: ")
      )
        continue;
      if (
        checkouts.some(
          (checkout) =>
            findWithheldInCommits(this.repository, checkout, { users, tip }, this.request.isWithheld).length >
            0,
        )
      )
        pinned.add(ref);
    }
  }

  #refuse(reason: string): void {
    this.conflicts.push({ path: this.repository.gitFolder, reason });
  }

  /** Throws unless the draft's refs lead only to objects that exist. */
  #checkObjects(): void {
    const { base, ours, theirs, work, checkouts, isPartial } = this.repository;
    const [was, users, drafts] = [base, ours, theirs].map(({ files }) => files.get("shallow")?.hash);
    if (was && was === users && drafts !== was) this.#deepen(was, drafts);
    const logs = this.repository.changes.flatMap(
      ({ path }) => this.repository.nameOf(path)?.match(/^(?:.*\/)?logs\/.+/s) ?? [],
    );
    const logged = logs
      .flatMap((name) => newLogLines(base, theirs, name))
      .flatMap((line) => line.split(" ", 2).filter((id) => /[^0]/.test(id)));
    const ids = [
      ...logged,
      ...theirs.refs.values(),
      ...checkouts.map((checkout) => theirs.head(checkout).id),
    ].filter((id) => id && !id.startsWith("ref: "));
    const args = [
      "rev-list",
      "--objects",
      "--quiet",
      ...(isPartial ? ["--missing=allow-any"] : []),
      "--stdin",
      "--not",
      "--all",
    ];
    work.run(args, { input: ids.map((id) => `${id}\n`).join("") });
  }

  /** Takes the draft's list of where a shallow clone's history ends, unless that would cut off more of the user's. */
  #deepen(users: string, drafts: string | undefined): void {
    const { work } = this.repository;
    const read = (hash: string | undefined): string[] =>
      (hash && this.draft.snapshots.objects.read(hash).toString().match(/\w+/g)) || [];
    const [ends, history] = [new Set(read(users)), new Set(work.lines(["rev-list", "--all", "--reflog"]))];
    const wanted = read(drafts).filter(
      (id) => /^[\da-f]+$/.test(id) && id.length === work.zeroId.length && (ends.has(id) || !history.has(id)),
    );
    if (wanted.length > 0) work.write("shallow", wanted.map((id) => `${id}\n`).join(""));
    else rmSync(`${work.folder}/shallow`);
    work.run(["rev-list", "--quiet", "--all"]); // It fails if the history now leads to a commit that is missing.
  }

  #planCheckout(checkout: Checkout, pinned: Set<string>): void {
    const { base, ours, theirs } = this.repository;
    const [was, users, drafts] = [base, ours, theirs].map((each) => each.head(checkout)) as [
      Head,
      Head,
      Head,
    ];
    const maker = new CommitMaker(this.draft, this.repository, checkout);
    const isSame = (a: Head, b: Head): boolean => a.branch === b.branch && a.id === b.id;
    let head = users;
    if (isSame(was, drafts)) {
      if (users.branch !== was.branch) return; // The files land as a stash would, and nothing is staged.
    } else if (users.branch === drafts.branch) {
      const id = this.#combine(
        maker,
        drafts.branch ? base.refs.get(drafts.branch) : was.id,
        users.id,
        drafts.id,
      );
      if (id === false) return;
      head = { branch: users.branch, id };
    } else if (isSame(was, users) && this.#canSwitchTo(drafts, pinned)) {
      head = drafts;
      pinned.delete(users.branch ?? "");
    } else {
      const isClean =
        drafts.branch &&
        !hasConflicts(theirs.index(checkout)) &&
        !maker.commitFiles(drafts.id, this.request.files);
      const where = (each: Head): string => (each.branch ? shortRef(each.branch) : "no branch");
      if (!isClean)
        this.#refuse(`you are on ${where(users)}, and the draft has uncommitted work on ${where(drafts)}`);
      else
        this.notes.push(
          `you are on ${where(users)} and the draft's work is on ${where(drafts)}, so your files stay as they are`,
        );
      this.elsewhere.push(maker);
      return;
    }

    const isMerged = this.#merged.has(head.id);
    if (head.id && head.id !== users.id) {
      const range = { users: users.id, tip: head.id };
      for (const path of findWithheldInCommits(
        this.repository,
        checkout,
        range,
        this.request.isHarmfulInHistory,
      ))
        this.conflicts.push({
          path,
          reason:
            "the draft's commits have this held file, which a rebase would write; name it, or use --branch",
        });
      head = { ...head, id: this.#takeBack(maker, head.id, users.id) };
    }
    if (isMerged) this.#merged.add(head.id);
    if (!isSame(head, users) || newLogLines(base, theirs, `${checkout.prefix}logs/HEAD`).length > 0)
      this.#heads.set(checkout, head);
    if (head.branch && head.id) this.#targets.set(head.branch, head.id);
    for (const name of head.id === users.id ? [] : maker.trees.compare(users.id, head.id).keys())
      this.touched.add(`${checkout.workTree}/${name}`);
    const isStaged = mergeIndex(this.repository, checkout, {
      head: head.id,
      isMerged,
      isWithheld: this.request.isWithheld,
    });
    if (!isStaged) this.#refuse("you or the draft are in the middle of a merge");
  }

  /** True if the user's version of the draft's branch, if there is one, would lose nothing. */
  #canSwitchTo({ branch, id }: Head, pinned: ReadonlySet<string>): boolean {
    if (!branch) return id !== undefined;
    const [was, users] = [this.repository.base, this.repository.ours].map(({ refs }) => refs.get(branch));
    const isFree = users === was || (!!users && !!id && this.repository.work.isAncestor(users, id));
    return branch.startsWith("refs/heads/") && !pinned.has(branch) && isFree && (!!id || !users);
  }

  /** Returns where a branch that both sides are on should go, or false after adding a conflict. */
  #combine(
    maker: CommitMaker,
    was: string | undefined,
    users: string | undefined,
    drafts: string | undefined,
  ): string | undefined | false {
    const { work } = this.repository;
    if (!drafts || drafts === was || drafts === users) return users;
    if (!users || users === was || work.isAncestor(users, drafts)) return drafts;
    const isRewritten = !!was && !(work.isAncestor(was, users) && work.isAncestor(was, drafts));
    if (!isRewritten && work.isAncestor(drafts, users)) return users;
    if (isRewritten && !this.request.force) {
      this.#refuse("you and the draft both changed the branch, and one of you rewrote its history");
      return false;
    }
    const merged = maker.merge(users, drafts, this.request.force);
    if (typeof merged === "string") this.#merged.add(merged);
    else this.conflicts.push(...merged);
    return typeof merged === "string" && merged;
  }

  #takeBack(maker: CommitMaker, tip: string, users: string | undefined): string {
    const { id, paths } = maker.takeBack(tip, users, this.request.isWithheld);
    if (paths.length > 0)
      this.notes.push(
        `the draft committed ${paths.map(toText).join(", ")}; a further commit takes that back`,
      );
    return id;
  }

  #describeUpdates(): void {
    const { ours, work, gitFolder } = this.repository;
    const repository = toText(gitFolder);
    for (const [ref, to] of this.#targets) {
      const from = ours.refs.get(ref);
      if (from === to) continue;
      const isBranch = to && ref.startsWith("refs/heads/");
      const commits = isBranch
        ? Number(work.run(["rev-list", "--count", to, "--not", from ?? "--all"]))
        : undefined;
      this.updates.push({
        repository,
        ref: toText(ref),
        from,
        to,
        commits,
        ...(this.#merged.has(to) && { isMerged: true }),
      });
    }
    for (const [checkout, head] of this.#heads) {
      const [from, to] = [ours.head(checkout), head].map(({ branch, id }) =>
        branch ? `ref: ${toText(branch)}` : id,
      );
      if (from !== to) this.updates.push({ repository, ref: "HEAD", from, to });
    }
  }
}
