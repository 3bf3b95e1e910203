// Records from the first release hold free text in the ledger, and say some things only in their summary.
// They are permanent, so this is the one place that knows those forms.
import type { JsonObject } from "./capsule/canonical.js";
import type { SealedCapsule } from "./capsule/model.js";
import type { EventKind } from "./events.js";

const WITHHELD = /; its result was withheld(?:, of a call that the gate never saw)?$/;
const NEVER_REPORTED = "the run ended before the result was known";

/** The fields of a version 1 record in today's form. It may also correct the status in `record`. */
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
