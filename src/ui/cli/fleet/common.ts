// Helpers shared by the `fleet` and `serve` commands.
import { errorCode, LoricaError, messageWithHint } from "../../../base/errors.js";
import { resolveHome } from "../../../base/home.js";
import { FleetLink } from "../../../fleet/member/link.js";
import type { MembershipKind } from "../../../policy/orders/fleet-files.js";
import { type FleetMember, memberId } from "../../../policy/orders/names.js";
import { print, printNote } from "../terminal/output.js";

/**
 * Connects to the overseer, runs `use`, and disconnects. A certificate that is due for renewal is renewed
 * first, because operators and auditors have no background process to do that.
 */
export async function withLink<Result>(
  kind: MembershipKind,
  use: (link: FleetLink) => Promise<Result>,
): Promise<Result> {
  const link = new FleetLink(resolveHome(), kind);
  try {
    await link.renewIfDue().catch((error) => {
      if (!errorCode(error)?.startsWith("FLEET_"))
        printNote(`lorica: the certificate was not renewed: ${messageWithHint(error)}`);
    });
    return await use(link);
  } finally {
    link.close();
  }
}

export function parseOverseerUrl(text: string): string {
  const given = text.includes("://") ? text : `https://${text}`;
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url?.protocol === "https:" && url.href === `${url.origin}/`) return url.origin;
  throw new LoricaError(
    "USAGE",
    `${JSON.stringify(text)} is not an overseer's URL`,
    "write https://HOST:PORT, with no path",
  );
}

export function printInvitation(member: FleetMember, token: string | null, life: string): void {
  if (token === null) {
    printNote(
      `Have SPIRE issue ${memberId(member)}, then on that machine: lorica fleet join --svid FOLDER --url URL`,
    );
    return;
  }
  print(token);
  printNote(
    `It is a secret, and works once within ${life}. For ${member.role} ${member.name} to run: lorica fleet join TOKEN`,
  );
}

export function logLine(note: string): void {
  printNote(`${new Date().toISOString()} ${note}`);
}

/** Aligns rows into columns, each as wide as its widest cell. */
export function alignColumns(rows: readonly (readonly string[])[]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

export function formatTimeAgo(time: string | null): string {
  if (time === null) return "never";
  const seconds = Math.max(0, Math.round((Date.now() - Date.parse(time)) / 1000));
  const [size, unit] = (
    [
      [86_400, "d"],
      [3600, "h"],
      [60, "min"],
    ] as const
  ).find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit} ago`;
}
