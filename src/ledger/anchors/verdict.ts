import { count } from "../../base/display.js";
import { type Flaw, newFlaw } from "../../record/proof/faults.js";
import type { Verification } from "../verify/verify.js";
import type { AnchorCheck, AnchorTrust } from "./model.js";
import { checkAnchor } from "./services.js";
import { readAnchorSettings } from "./settings.js";

/** The result for one anchor. `size` is the number of records in its checkpoint. */
type Checked = AnchorCheck & { readonly size: number };

export interface AnchorVerdict {
  readonly failure?: Flaw;
  readonly checks: readonly Checked[];
  /** A summary for people to read. */
  readonly lines: readonly string[];
}

/**
 * Checks the anchors of a chain that has already been verified, and summarises what they prove. With
 * `required`, a chain without a confirmed anchor fails, so that an attacker cannot get a pass by removing the
 * anchors.
 */
export async function verifyAnchors(
  verification: Verification,
  trust: AnchorTrust,
  required: boolean,
): Promise<AnchorVerdict> {
  const checks: Checked[] = [];
  for (const { checkpoint, anchors } of verification.enclosed) {
    for (const anchor of anchors) {
      const check = await checkAnchor(anchor, checkpoint.note, trust);
      if (check.status === "invalid")
        return {
          failure: newFlaw("anchor", `the anchor of ${count(checkpoint.size, "record")}: ${check.reason}`),
          checks,
          lines: [],
        };
      checks.push({ ...check, size: checkpoint.size });
    }
  }

  const confirmed = checks
    .filter((check) => check.status === "confirmed")
    .sort((a, b) => a.size - b.size || Number(b.time) - Number(a.time));
  const reasons = [...new Set(checks.flatMap((check) => ("reason" in check ? check.reason : [])))].slice(
    0,
    3,
  );
  const warnings = reasons.map((reason) => newFlaw("anchor-unconfirmed", `${reason}.`));
  const newest = confirmed.at(-1);
  if (!newest && required)
    return { failure: warnings[0] ?? newFlaw("anchor-missing", "there is none to check"), checks, lines: [] };
  if (checks.length === 0)
    return { checks, lines: ["Not anchored: only the signer's own clock says when this happened."] };

  const oldest = confirmed.findLast(({ size }) => size === confirmed[0]?.size);
  const lines = [...new Set([oldest, newest])].flatMap((check) => {
    if (!check) return [];
    const what = verification.receipt ? "it" : `the first ${count(check.size, "record")}`;
    return `Anchored: ${what} existed by ${check.time.toISOString()}, says ${check.by}.`;
  });
  if (confirmed.length > lines.length) lines.push(`In all, ${count(confirmed.length, "anchor")} held.`);
  return { checks, lines: [...lines, ...warnings.map(({ message }) => message)] };
}

/** Trusts the time-stamp authority that the agent in `folder` is configured to use. */
export function ownAnchorTrust(folder: string): AnchorTrust {
  return { ca: readAnchorSettings(folder).services.find((service) => service.type === "rfc3161")?.ca };
}
