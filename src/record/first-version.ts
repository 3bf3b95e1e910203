// Reads version 1 records, which hold free text in the ledger and state some facts only in their English
// summary. Records are permanent, so these forms must stay readable, and only this file knows them.
import type { JsonObject } from "./capsule/canonical.js";
import type { SealedCapsule } from "./capsule/model.js";
import type { EventKind } from "./events.js";

const WITHHELD = /; its result was withheld(?:, of a call that the gate never saw)?$/;
const NEVER_REPORTED = "the run ended before the result was known";

/**
 * Converts the fields of a version 1 record to the current form. It may also correct the status in `record`.
 */
export function fromFirstVersion(kind: EventKind, fields: JsonObject, record: SealedCapsule): object {
  switch (kind) {
    case "run/open": {
      const { command } = fields;
      return { ...fields, program: Array.isArray(command) && (command[0] ?? ""), freeText: { command } };
    }
    case "run/level":
      return { ...fields, freeText: { processes: fields.processes } };
    case "run/plea":
      return { freeText: { plea: fields.text } };
    case "gate/held":
    case "gate/intent":
    case "gate/refusal": {
      const reason = record.reasoning.reasoning;
      return reason ? { ...fields, freeText: { reason } } : fields;
    }
    case "gate/outcome":
      if (record.outcome.summary === NEVER_REPORTED) record.outcome.status = "unknown";
      return WITHHELD.test(record.outcome.summary) ? { ...fields, withheld: true } : fields;
    default:
      return fields;
  }
}
