// The wall clock can be set; the time since the machine started cannot. So a jump shows as a change in when the
// machine seems to have started, and that can be told from one process to the next.

import { existsSync, readFileSync } from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { writeDurably } from "./files.js";
import { readStored, type StoredFormat } from "./stored.js";

const FORMAT: StoredFormat<ClockNote> = {
  version: 1,
  code: "FILE_UNREADABLE",
  cure: "remove it",
  isWhole: ({ bootedMs }) => Number.isFinite(bootedMs),
};
const BOOT_ID = "/proc/sys/kernel/random/boot_id";
/** The two clocks are not read at the same instant. */
const JUMP_MS_MIN = 5000;
const DOUBTED_FROM_MS = 7 * 86_400_000;
const DOUBTED_FOR_MS = 86_400_000;

/** How the wall clock was set. Keep one beside a time that another process will measure from. */
export interface ClockSetting {
  readonly boot: string;
  readonly bootedMs: number;
}

interface ClockNote extends ClockSetting {
  readonly doubtedAtUptimeMs?: number;
}

let boot: string | undefined;

export function clockSetting(): ClockSetting {
  boot ??= existsSync(BOOT_ID) ? readFileSync(BOOT_ID, "utf8").slice(0, 8) : "";
  return { boot, bootedMs: Math.round(Date.now() - uptime() * 1000) };
}

/** How far the wall clock has been set forward since. It is 0 after a restart and outside Linux, where nobody can tell. */
export function jumpSince(earlier: ClockSetting | undefined): number {
  const now = clockSetting();
  const jumpMs = earlier?.boot && earlier.boot === now.boot ? now.bootedMs - earlier.bootedMs : 0;
  return Math.abs(jumpMs) >= JUMP_MS_MIN ? jumpMs : 0;
}

/**
 * The time by which to destroy what has expired in an agent's folder. A far jump forward is believed only after a day,
 * which leaves time to put the clock right. Call it also when storing what will expire: it notes the clock.
 */
export function timeToEraseBy(agentFolder: string): number {
  const path = join(agentFolder, "clock.json");
  const noted = readNote(path);
  const jumpMs = jumpSince(noted);
  if (noted && jumpMs >= DOUBTED_FROM_MS) {
    const { doubtedAtUptimeMs = uptime() * 1000 } = noted;
    if (noted.doubtedAtUptimeMs === undefined) writeNote(path, { ...noted, doubtedAtUptimeMs });
    if (uptime() * 1000 - doubtedAtUptimeMs < DOUBTED_FOR_MS) return Date.now() - jumpMs;
  }
  const setting = clockSetting();
  if (noted?.boot !== setting.boot || jumpMs !== 0 || noted.doubtedAtUptimeMs !== undefined)
    writeNote(path, setting);
  return Date.now();
}

/** A note that is missing or damaged is made anew. */
function readNote(path: string): ClockNote | undefined {
  try {
    return readStored(path, FORMAT);
  } catch {
    return undefined;
  }
}

function writeNote(path: string, note: ClockNote): void {
  try {
    writeDurably(path, JSON.stringify({ version: FORMAT.version, ...note }));
  } catch {
    // The next call tries again, and a search should not fail for want of a note.
  }
}
