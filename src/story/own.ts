import type { SealedCapsule } from "../capsule/index.js";
import type { Finding, Standing } from "../containment/index.js";
import type { GateEntry } from "../gate/index.js";
import type { RunEntry } from "../warden/index.js";

/** What Lorica itself put into a record. Any writer can put anything there, so expect parts to be missing. */
export interface Own {
  readonly source: string;
  readonly confined: boolean;
  readonly policy: string | undefined;
  readonly run: RunEntry | undefined;
  readonly call: GateEntry | undefined;
  readonly level: { readonly standing: Standing; readonly finding?: Finding } | undefined;
  /** An operator's act, unchecked. */
  readonly act: { readonly act: string; readonly who: string } | undefined;
}

export function ownOf({ context, domain }: SealedCapsule): Own {
  const found = context?.environment?.lorica as Record<string, unknown> | undefined;
  const fields = found?.version === 1 ? found : {};
  const within = <Fields>(...domains: string[]): Fields | undefined =>
    found?.version === 1 && domains.includes(domain) ? (fields as Fields) : undefined;
  return {
    source: typeof fields.source === "string" ? fields.source : "claim",
    confined: fields.confined === true,
    policy: typeof fields.policy === "string" ? fields.policy : undefined,
    run: within("lorica.run"),
    call: within("lorica.gate"),
    level: within("lorica.containment", "lorica.containment.report"),
    act: (fields.operator as { statement?: Own["act"] } | undefined)?.statement,
  };
}
