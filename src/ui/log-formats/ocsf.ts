// Formats actions as events of the Open Cybersecurity Schema Framework (OCSF), which SIEM systems ingest.
import { hostname } from "node:os";
import { printableJson } from "../../base/display.js";
import { stringifyExact } from "../../base/exact-json.js";
import { ownVersion } from "../../base/installation.js";
import { shortId } from "../../record/describe/phrases.js";
import type { LogAction } from "./actions.js";
import { asCount, classifyAction, type OcsfAttributes, type OcsfTerm, OTHER } from "./ocsf-classes.js";

const SCHEMA_VERSION = "1.9.0";
/** In the order of their ids, from 1. */
const SEVERITIES = ["Informational", "Low", "Medium", "High", "Critical"] as const;
/** The severity id for each containment level, from L0 to L5. */
const SEVERITY_OF_LEVEL = [1, 2, 3, 4, 5, 5];

/** Returns a function that formats one of this agent's actions as a line of JSON. */
export function ocsfLines(agent: string): (action: LogAction) => string {
  const product = { name: "Lorica", vendor_name: "Lorica", version: ownVersion() };
  const device = { hostname: hostname(), type_id: 0, type: "Unknown" };
  return (action) => {
    const { hash, run, rule, policy, draft } = action;
    const uid = `${hash}.${action.part}`;
    const { category, class: eventClass, activity, attributes } = classifyAction(action, agent, uid);
    const verdict = verdictOf(action);
    const event = {
      category_uid: category[0],
      category_name: category[1],
      class_uid: eventClass[0],
      class_name: eventClass[1],
      activity_id: activity[0],
      activity_name: activity[1],
      type_uid: eventClass[0] * 100 + activity[0],
      type_name: `${eventClass[1]}: ${activity[0] === OTHER ? "Other" : activity[1]}`,
      time: action.time || 0,
      count: action.times > 1 ? action.times : undefined,
      message: [
        draft && `in draft ${shortId(draft)}`,
        `${action.action} ${action.target}`.trim(),
        action.summary,
      ]
        .filter(Boolean)
        .join(": "),
      ...term("severity", severityOf(action)),
      ...term("status", statusOf(action)),
      status_detail: rule || undefined,
      ...(verdict && {
        ...term("action", verdict.action),
        ...term("disposition", verdict.disposition),
        policy: policy ? { uid: `sha3_${policy}` } : undefined,
      }),
      actor: actorOf(action, agent),
      device,
      ...attributes,
      metadata: {
        version: SCHEMA_VERSION,
        product,
        profiles: verdict ? ["host", "security_control"] : ["host"],
        uid,
        correlation_uid: run || undefined,
        log_name: agent,
        sequence: asCount(action.sequence),
      },
      unmapped: {
        uri: `capsule://sha3_${hash}`,
        hash,
        kind: action.kind,
        source: action.source,
        confined: action.confined,
        draft: draft || undefined,
        approver: action.approver || undefined,
        reason: action.reason || undefined,
        sandbox_thread: asCount(action.observed?.pid),
      },
    };
    return `${printableJson(stringifyExact(event))}\n`;
  };
}

function term(name: string, [id, caption]: OcsfTerm): OcsfAttributes {
  return { [`${name}_id`]: id, [name]: caption };
}

function actorOf({ kind, approver, run }: LogAction, agent: string): OcsfAttributes {
  return {
    user: kind === "act" ? { name: approver } : { name: agent, type_id: OTHER, type: "AI agent" },
    session: run ? { uid: run } : undefined,
  };
}

function severityOf({ kind, status, level = 0 }: LogAction): OcsfTerm {
  const least = kind === "quarantine" ? 3 : status === "blocked" ? 2 : 1;
  const id = Math.max(least, SEVERITY_OF_LEVEL[level] ?? 1);
  return [id, SEVERITIES[id - 1] ?? "Unknown"];
}

function statusOf({ kind, status }: LogAction): OcsfTerm {
  // In OCSF, the status of a finding is its triage state.
  if (kind === "finding" || kind === "quarantine") return [1, "New"];
  if (status === "success") return [1, "Success"];
  return status === "failure" || status === "blocked" ? [2, "Failure"] : [0, "Unknown"];
}

/** Lorica's decision in the terms of OCSF's Security Control profile, or undefined if it decided nothing. */
function verdictOf({
  kind,
  action,
  status,
  approver,
}: LogAction): { action: OcsfTerm; disposition: OcsfTerm } | undefined {
  if (kind === "quarantine" && action === "moved")
    return { action: [2, "Denied"], disposition: [3, "Quarantined"] };
  if (kind === "finding" || kind === "quarantine")
    return { action: [3, "Observed"], disposition: [15, "Detected"] };
  if (status === "blocked") return { action: [2, "Denied"], disposition: [2, "Blocked"] };
  // The kernel may still have refused it.
  if (status === "attempted") return { action: [3, "Observed"], disposition: [17, "Logged"] };
  if (kind === "call" && action === "held") return { action: [OTHER, "Held"], disposition: [14, "Delayed"] };
  if (kind === "event" || (kind === "call" && action === "intent"))
    return { action: [1, "Allowed"], disposition: approver ? [8, "Approved"] : [1, "Allowed"] };
  return undefined;
}
