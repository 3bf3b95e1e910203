import { shellWord } from "../../../base/display.js";
import type { RunSpec } from "../../../sandbox/boundary/model.js";
import {
  findMissingHosts,
  findMissingVariables,
  type MissingHost,
} from "../../../warden/session/missing-access.js";

const LINES_MAX = 20;

/**
 * Formats the warning that precedes an unattended run whose project seems to need more access than it has.
 */
export function formatMissingAccess(spec: RunSpec): string[] {
  const missing = [
    ...findMissingVariables(spec).map(({ name, origin }) => `--allow-env ${name}  (from ${origin})`),
    ...findMissingHosts(spec).map(formatHost),
  ];
  if (missing.length === 0) return [];
  const rest = missing.length > LINES_MAX ? [`and ${missing.length - LINES_MAX} more`] : [];
  return [
    "lorica: the project will likely need this access, which the run lacks:",
    ...[...missing.slice(0, LINES_MAX), ...rest].map((line) => `  ${line}`),
  ];
}

function formatHost({ host, origin, needsApproval, doubt }: MissingHost): string {
  if (needsApproval) return `${host}, from ${origin}, would wait for an approval`;
  // A stranger may have written the project, so there is no ready-made flag for a host that it chose itself.
  return doubt
    ? `${host}, from ${origin}, is ${doubt}; allow it only if you trust it`
    : `--allow-host ${shellWord(host)}  (from ${origin})`;
}
