// Wording that several memory commands share.
import { grouped } from "../../../base/words.js";
import type { QueueStatus } from "../../../memory/backup/outbox.js";

export function memories(amount: number): string {
  return `${grouped(amount)} ${amount === 1 ? "memory" : "memories"}`;
}

export function describeQueue({ target, queued, error }: QueueStatus): string {
  return `${target}: ${queued > 0 ? `${grouped(queued)} queued` : error ? "not usable" : "current"}${error ? ` (${error})` : ""}`;
}
