// Reviews a draft over several requests, and acts on it only if it is still what was reviewed.
import { LoricaError } from "../../base/errors.js";
import { withDiskFullError } from "../../base/files.js";
import { storeContent } from "../../sandbox/draft/changes.js";
import type { Draft } from "../../sandbox/draft/draft.js";
import type { ReviewedChange } from "../../sandbox/draft/model.js";
import type { OpenAgent } from "../operator/open-agent.js";
import { formatPatch } from "../operator/patch.js";
import type { UndoRunResult } from "../operator/undo.js";
import { type ApplyRequest, applyDraft, discardDraft, undoApply } from "./apply.js";
import type { ApplyResult } from "./apply-result.js";
import {
  type DraftListing,
  fingerprintReview,
  listDraftFiles,
  type PickedFiles,
  selectPicked,
  stampDraft,
} from "./listing.js";
import { withReview } from "./review.js";

export interface ReviewedApply extends Pick<ApplyRequest, "branch" | "ignored" | "force" | "dryRun"> {
  /** The fingerprint of the listing that the operator saw. */
  readonly fingerprint: string;
  /** Without it, the whole draft is applied. */
  readonly picked?: PickedFiles | undefined;
}

/** Keeps the latest listing, so that a page of it or one diff does not cost another pass over the draft. */
export class DraftReviewer {
  #latest: { id: string; stamp: string; listing: DraftListing } | undefined;

  /** Lists the draft as it is now. */
  async list({ home }: OpenAgent, draft: Draft): Promise<DraftListing> {
    this.#latest = undefined;
    const stamp = stampDraft(draft);
    const listing = await withReview(home, draft, listDraftFiles);
    requireStamp(draft, stamp);
    this.#latest = { id: draft.id, stamp, listing };
    return listing;
  }

  /** Returns the listing that has this fingerprint. Throws if the draft has moved on from it. */
  async recall(agent: OpenAgent, draft: Draft, fingerprint: string): Promise<DraftListing> {
    const latest = this.#latest;
    const isCurrent = latest?.id === draft.id && latest.stamp === stampDraft(draft);
    const listing = isCurrent ? latest.listing : await this.list(agent, draft);
    if (listing.fingerprint !== fingerprint) throw draftChanged(draft);
    return listing;
  }

  /** Returns the lines of one listed file's diff. */
  readPatch(draft: Draft, change: ReviewedChange, name: string): string[] {
    const { store, objects } = draft.snapshots;
    const stamp = stampDraft(draft);
    const release = store.claim();
    try {
      const stored = withDiskFullError(draft.folder, () => storeContent(change, objects));
      requireStamp(draft, stamp); // Otherwise the content could be that of a run which has just started.
      return formatPatch(stored, name, { objects });
    } finally {
      release();
    }
  }

  /** What lands is what was listed: the fingerprint is compared under the draft's lock, which a run also needs. */
  async apply(
    agent: OpenAgent,
    draft: Draft,
    { fingerprint, picked, ...options }: ReviewedApply,
  ): Promise<ApplyResult> {
    const selection = picked && selectPicked(await this.recall(agent, draft, fingerprint), picked);
    return applyDraft(agent, {
      ...options,
      ...(selection && { selection }),
      run: draft.id,
      check(review) {
        if (fingerprintReview(review) !== fingerprint) throw draftChanged(draft);
      },
    });
  }

  /** Undoes the newest apply, if it is the one that the operator saw. */
  undo(agent: OpenAgent, draft: Draft, stamp: string, dryRun: boolean): Promise<UndoRunResult> {
    return undoApply(agent, draft, { dryRun, check: () => requireStamp(draft, stamp) });
  }

  /** Deletes the draft, unless a run has continued it since the operator saw it. */
  discard(agent: OpenAgent, draft: Draft, stamp: string): ReturnType<typeof discardDraft> {
    requireStamp(draft, stamp);
    this.#latest = undefined;
    return discardDraft(agent, draft.id);
  }
}

function requireStamp(draft: Draft, stamp: string): void {
  draft.reload();
  if (stampDraft(draft) !== stamp) throw draftChanged(draft);
}

function draftChanged({ name }: Draft): LoricaError {
  return new LoricaError(
    "DRAFT_CHANGED",
    `draft ${name} has changed since this page was loaded`,
    "nothing was done; reload the draft, and review it again",
  );
}
