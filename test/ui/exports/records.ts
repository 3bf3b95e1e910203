import { INITIAL_CONTAINMENT_STATE } from "../../../src/policy/containment/levels.js";

export const RUN = "11111111-2222-4333-8444-555555555555";
export const OPENED_AT = Date.parse("2026-05-01T09:00:00Z");

const APPROVER = "operator@machine";

export const OPENING = {
  workspace: "/project",
  writable: ["/project"],
  withheld: [],
  level: 0,
  mode: "enforce",
};
/** What the records of a call need beside its id and tool. */
export const CALL = {
  rule: "default",
  level: 0,
  text: "cd".repeat(32),
  used: { calls: 1, tokens: 0, cost: 0 },
};
export const CLOSING = { code: 0, changed: { added: 0, modified: 0, removed: 0 }, level: 0 };

function draft(domain: string, fields: object, status = "success", rest: object = {}) {
  return {
    type: "system",
    domain: `lorica.${domain}`,
    trigger: { timestamp: new Date(OPENED_AT + 60_000).toISOString(), request: "" },
    context: {
      session_id: RUN,
      environment: {
        lorica: { version: 1, source: "proxy", confined: true, policy: "ab".repeat(32), ...fields },
      },
    },
    outcome: { status, summary: "" },
    ...rest,
  };
}

/** A run with each kind of action, and then a record of a library user. Its nth event is n seconds in. */
export function chainOfEveryKind(text: string) {
  const place = { host: "a.example", port: 443 };
  const events = [
    { op: "exec", path: "/bin/echo", argv: ["echo", text], pid: 2 },
    { op: "write", path: `/project/${text}`, times: 3 },
    { op: "mkdir", path: "/project/d" },
    { op: "move", path: "/project/a", to: "/project/b" },
    { op: "read", path: "/project/b" },
    { op: "decoy", path: "/home/decoy" },
    { op: "stall", ms: 5000 },
    { op: "lookup", host: "a.example" },
    { op: "connect", ...place, address: "192.0.2.1" },
    { op: "accept", host: "127.0.0.1", port: 8080, error: "ECONNREFUSED" },
    { op: "request", ...place, route: "git", request: "GET /refs", status: 200 },
    { op: "traffic", ...place, sent: 1, received: 2 },
    { op: "call", name: "mount", refused: "forbidden" },
    { op: "connect", host: "b.example", port: 443, refused: "not an allowed host" },
  ].map((event, index) => ({ ...event, at: (index + 1) * 1000 }));
  const opening = { kind: "open", command: ["agent", text], ...OPENING };
  const call = { ...CALL, call: "c", tool: "deploy", rule: "tools.ask: deploy" };
  const approved = { authority: { type: "human_approved", approver: APPROVER } };
  const statement = { act: "approve", who: APPROVER, key: "", agent: "helper", at_ms: OPENED_AT };
  const quarantined = [{ path: "/project/hook", reason: "a hook", movedTo: "/project/kept" }];
  const finding = { kind: "decoy-read", detail: text };
  return [
    draft("run", opening, "pending", {
      id: RUN,
      type: "workflow",
      trigger: { timestamp: new Date(OPENED_AT).toISOString() },
    }),
    draft("run", { kind: "activity", events: events.slice(0, -2) }),
    draft("run", { kind: "activity", events: events.slice(-2) }, "blocked"),
    draft("run", { kind: "changes", changes: [{ path: "/project/a", how: "removed" }] }),
    draft("run", { kind: "quarantine", quarantined }, "blocked"),
    draft("gate", { ...call, kind: "held", expiresMs: OPENED_AT, redacted: false }, "pending"),
    draft("operator", { operator: { statement, signature: "" } }, "success", approved),
    draft("gate", { ...call, kind: "intent" }, "pending", approved),
    draft("gate", { ...call, kind: "refusal", rule: "default" }, "blocked"),
    draft("containment", { standing: { ...INITIAL_CONTAINMENT_STATE, level: 2 }, finding }, "blocked"),
    draft("run", { kind: "level", level: 2, cause: text, processes: [] }),
    draft("run", { kind: "close", ...CLOSING }),
    { type: "tool", outcome: { status: "success", summary: text } },
  ];
}
