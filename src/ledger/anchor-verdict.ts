import { type AnchorCheck, type AnchorTrust, checkAnchor, readAnchorSettings } from "../anchors/index.js";
import { count } from "../words.js";
import type { Verification } from "./verify.js";

type Checked = AnchorCheck & { readonly size: number };

/**
 * Checks the anchors of a chain that has passed, and says what they show. Whoever asked for anchors to be
 * checked must not get a pass by their removal, so `required` fails a chain that has no confirmed one.
 */
export async function judgeAnchors(
  verification: Verification,
  trust: AnchorTrust,
  required: boolean,
): Promise<{ failure?: string; lines: string[] }> {
  const checks: Checked[] = [];
  for (const { checkpoint, anchors } of verification.enclosed) {
    for (const anchor of anchors) {
      const check = await checkAnchor(anchor, checkpoint.note, trust);
      if (check.status === "invalid")
        return {
          failure: `Anchor mismatch: the anchor of ${count(checkpoint.size, "record")}: ${check.reason}`,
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
  const doubts = reasons.map((reason) => `Anchor unconfirmed: ${reason}.`);
  const newest = confirmed.at(-1);
  if (!newest && required)
    return { failure: doubts[0] ?? "Anchor missing: there is none to check", lines: [] };
  if (checks.length === 0)
    return { lines: ["Not anchored: only the signer's own clock says when this happened."] };

  const oldest = confirmed.findLast(({ size }) => size === confirmed[0]?.size);
  const lines = [...new Set([oldest, newest])].flatMap((check) => {
    if (!check) return [];
    const what = verification.receipt ? "it" : `the first ${count(check.size, "record")}`;
    return `Anchored: ${what} existed by ${check.time.toISOString()}, says ${check.by}.`;
  });
  if (confirmed.length > lines.length) lines.push(`In all, ${count(confirmed.length, "anchor")} held.`);
  return { lines: [...lines, ...doubts] };
}

/** The authority that the agent in `folder` anchors with. */
export function ownAnchorTrust(folder: string): AnchorTrust {
  return { ca: readAnchorSettings(folder).services.find((service) => service.type === "rfc3161")?.ca };
}
