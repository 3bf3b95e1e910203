// Detects changes to the system clock. The wall clock can be set but uptime cannot, so a jump changes the
// apparent boot time (now minus uptime). Storing that value lets a later process detect the jump too.

import { existsSync, readFileSync } from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { writeDurably } from "./files.js";
import { readStored, type StoredFormat } from "./stored.js";

const FORMAT: StoredFormat<ClockFile> = {
  version: 1,
  code: "FILE_UNREADABLE",
  remedy: "remove it",
  isValid: ({ bootedMs }) => Number.isFinite(bootedMs),
};
const BOOT_ID = "/proc/sys/kernel/random/boot_id";
/** Smaller differences are noise, because the two clocks are not read at the same instant. */
const JUMP_MS_MIN = 5000;
/** A forward jump of at least this size is distrusted for `DISTRUST_FOR_MS`. */
const DISTRUSTED_JUMP_MS_MIN = 7 * 86_400_000;
const DISTRUST_FOR_MS = 86_400_000;

/** The boot id and apparent boot time. Store it with any timestamp that another process will measure from. */
interface ClockSetting {
  readonly boot: string;
  readonly bootedMs: number;
}

/** The content of an agent's `clock.json`. `doubtedAtUptimeMs` is when a large jump was first noticed. */
interface ClockFile extends ClockSetting {
  readonly doubtedAtUptimeMs?: number;
}

let boot: string | undefined;

export function clockSetting(): ClockSetting {
  boot ??= existsSync(BOOT_ID) ? readFileSync(BOOT_ID, "utf8").slice(0, 8) : "";
  return { boot, bootedMs: Math.round(Date.now() - uptime() * 1000) };
}

/**
 * How far the wall clock has been set forward since `earlier`; negative if it was set back. Returns 0 after a
 * reboot and outside Linux, where a jump cannot be detected.
 */
export function clockJumpSince(earlier: ClockSetting | undefined): number {
  const now = clockSetting();
  const jumpMs = earlier?.boot && earlier.boot === now.boot ? now.bootedMs - earlier.bootedMs : 0;
  return Math.abs(jumpMs) >= JUMP_MS_MIN ? jumpMs : 0;
}

/**
 * The current time, for deciding which of an agent's data has expired. Erasure is permanent, so a forward
 * jump of a week or more is ignored for a day, which leaves time to correct the clock. Also call this when
 * storing data that will expire, because it saves the clock setting that later calls compare with.
 */
export function nowForExpiry(agentFolder: string): number {
  const path = join(agentFolder, "clock.json");
  const saved = readClockFile(path);
  const jumpMs = clockJumpSince(saved);
  if (saved && jumpMs >= DISTRUSTED_JUMP_MS_MIN) {
    const { doubtedAtUptimeMs = uptime() * 1000 } = saved;
    if (saved.doubtedAtUptimeMs === undefined) writeClockFile(path, { ...saved, doubtedAtUptimeMs });
    if (uptime() * 1000 - doubtedAtUptimeMs < DISTRUST_FOR_MS) return Date.now() - jumpMs;
  }
  const setting = clockSetting();
  if (saved?.boot !== setting.boot || jumpMs !== 0 || saved.doubtedAtUptimeMs !== undefined)
    writeClockFile(path, setting);
  return Date.now();
}

/** Returns undefined for a missing or damaged file, which the caller then rewrites. */
function readClockFile(path: string): ClockFile | undefined {
  try {
    return readStored(path, FORMAT);
  } catch {
    return undefined;
  }
}

function writeClockFile(path: string, content: ClockFile): void {
  try {
    writeDurably(path, JSON.stringify({ version: FORMAT.version, ...content }));
  } catch {
    // The next call tries again. A memory search should not fail because this file cannot be written.
  }
}
