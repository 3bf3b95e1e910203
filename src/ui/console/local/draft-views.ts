// Answers the console's requests about drafts. It blocks for seconds on a large one, so it runs in its own process.
import { messageWithHint } from "../../../base/errors.js";
import { shortPath } from "../../../record/describe/phrases.js";
import type { ReviewedChange } from "../../../sandbox/draft/model.js";
import { fromRaw, toText } from "../../../sandbox/workspace/raw-paths.js";
import type { ApplyResult } from "../../../warden/drafts/apply-result.js";
import { findDraft, listDrafts } from "../../../warden/drafts/find.js";
import {
  type DraftListing,
  type FileGroup,
  fileAt,
  isFolderChange,
  stampDraft,
} from "../../../warden/drafts/listing.js";
import { describeRefUpdate, outlineHistory } from "../../../warden/drafts/phrases.js";
import { DraftReviewer, type ReviewedApply } from "../../../warden/drafts/reviewer.js";
import type { OpenAgent } from "../../../warden/operator/open-agent.js";
import { changeVerb } from "../../../warden/operator/patch.js";
import type { ApplyView, DraftFile, DraftFilesView, DraftView, Excerpt, UndoView } from "../api-types.js";
import { toShownPatch, toUndoView } from "../changes.js";

const FILES_PER_PAGE = 100;
const ITEMS_SHOWN = 100;

interface ListingRequest {
  readonly id: string;
  readonly fingerprint: string;
  readonly group: FileGroup;
  readonly position: number;
}

const reviewer = new DraftReviewer();

export const DRAFT_VIEWS = {
  list: async (agent: OpenAgent, _request: object) => listDrafts(agent),

  async open(agent: OpenAgent, { id }: { id: string }): Promise<DraftView> {
    const draft = findDraft(agent, id);
    const { workspace, runs, landings } = draft.state;
    const status = listDrafts(agent, (each) => (each.id === draft.id ? each.measureBytes() : null)).find(
      (each) => each.id === draft.id,
    );
    const view: DraftView = {
      id: draft.id,
      workspace,
      runs,
      state: status?.state ?? "finished",
      bytes: status?.bytes ?? null,
      stamp: stampDraft(draft),
      canUndo: landings.length > 0,
      files: null,
      problem: null,
    };
    if (view.state === "running") return view;
    try {
      return { ...view, files: toFilesView(await reviewer.list(agent, draft), workspace) };
    } catch (error) {
      // A draft that cannot be listed, as when its project is gone, can still be discarded.
      return { ...view, problem: messageWithHint(error) };
    }
  },

  /** Returns the page of a group's files that starts at `position`. */
  async files(agent: OpenAgent, { id, fingerprint, group, position }: ListingRequest): Promise<DraftFile[]> {
    const draft = findDraft(agent, id);
    return toPage(
      (await reviewer.recall(agent, draft, fingerprint)).groups[group],
      position,
      draft.state.workspace,
    );
  },

  async patch(agent: OpenAgent, { id, fingerprint, group, position }: ListingRequest): Promise<string[]> {
    const draft = findDraft(agent, id);
    const change = fileAt(await reviewer.recall(agent, draft, fingerprint), group, position);
    return toShownPatch(reviewer.readPatch(draft, change, nameOf(change, draft.state.workspace)));
  },

  async apply(agent: OpenAgent, { id, ...request }: ReviewedApply & { id: string }): Promise<ApplyView> {
    const draft = findDraft(agent, id);
    const listing = await reviewer.recall(agent, draft, request.fingerprint);
    return toApplyView(await reviewer.apply(agent, draft, request), listing);
  },

  async undo(
    agent: OpenAgent,
    { id, stamp, dryRun }: { id: string; stamp: string; dryRun: boolean },
  ): Promise<UndoView> {
    return toUndoView(await reviewer.undo(agent, findDraft(agent, id), stamp, dryRun));
  },

  discard: async (agent: OpenAgent, { id, stamp }: { id: string; stamp: string }) =>
    reviewer.discard(agent, findDraft(agent, id), stamp),
};

/** A byte that is not UTF-8 becomes a lone surrogate, which the page escapes. So no two names look alike. */
function nameOf(change: ReviewedChange, workspace: string): string {
  return shortPath(fromRaw(change.path), workspace) + (isFolderChange(change) ? "/" : "");
}

function toPage(changes: readonly ReviewedChange[], from: number, workspace: string): DraftFile[] {
  return changes.slice(from, from + FILES_PER_PAGE).map((change) => ({
    name: nameOf(change, workspace),
    how: changeVerb(change),
    protection: change.protection?.reason ?? null,
  }));
}

function toExcerpt<Item>(items: readonly Item[]): Excerpt<Item> {
  return { first: items.slice(0, ITEMS_SHOWN), total: items.length };
}

function toFilesView(
  { fingerprint, groups, histories, notes }: DraftListing,
  workspace: string,
): DraftFilesView {
  const start = (group: FileGroup): Excerpt<DraftFile> => ({
    first: toPage(groups[group], 0, workspace),
    total: groups[group].length,
  });
  return {
    fingerprint,
    groups: { changed: start("changed"), protected: start("protected"), ignored: start("ignored") },
    history: toExcerpt(histories.flatMap((history) => outlineHistory(history, workspace))),
    notes: toExcerpt(notes),
  };
}

function toApplyView(result: ApplyResult, { groups }: DraftListing): ApplyView {
  const { workspace, conflicts, added, modified, removed, merged } = result;
  const withReason = ({ path, reason }: ApplyResult["left"][number]): string =>
    `${shortPath(path, workspace)} (${reason})`;
  const shown = conflicts.slice(0, ITEMS_SHOWN);
  // A result's paths have lost the bytes that are not UTF-8, so one of them may match several files.
  const matches = new Map(shown.map(({ path }) => [path, [] as { group: FileGroup; position: number }[]]));
  if (shown.length > 0)
    for (const group of ["changed", "protected", "ignored"] as const)
      for (const [position, { path }] of groups[group].entries())
        matches.get(toText(path))?.push({ group, position });
  const first = shown.map(({ path, reason }) => {
    const [only, other] = matches.get(path) ?? [];
    const file = only && !other ? only : null;
    const change = file && groups[file.group][file.position];
    return { name: change ? nameOf(change, workspace) : shortPath(path, workspace), reason, file };
  });
  return {
    counts: {
      added: added.length,
      modified: modified.length,
      removed: removed.length,
      merged: merged.length,
    },
    refs: toExcerpt(result.refs.flatMap((update) => describeRefUpdate(update, workspace) ?? [])),
    conflicts: { first, total: conflicts.length },
    isBlocked: result.blocked,
    left: toExcerpt(result.left.map(withReason)),
    notes: toExcerpt(result.notes),
  };
}
