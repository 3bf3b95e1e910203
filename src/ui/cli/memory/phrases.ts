// Wording that several memory commands share.
import { formatThousands } from "../../../base/display.js";
import type { QueueStatus } from "../../../memory/backup/outbox.js";

export function countMemories(amount: number): string {
  return `${formatThousands(amount)} ${amount === 1 ? "memory" : "memories"}`;
}

export function describeQueue({ target, queued, error }: QueueStatus): string {
  return `${target}: ${queued > 0 ? `${formatThousands(queued)} queued` : error ? "not usable" : "current"}${error ? ` (${error})` : ""}`;
}
