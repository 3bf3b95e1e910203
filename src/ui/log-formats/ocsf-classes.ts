// Maps each action to its OCSF event class, and to the attributes that are specific to that class.
import { isIP } from "node:net";
import { posix } from "node:path";
import type { NetworkEvent } from "../../record/activity.js";
import type { LogAction } from "./actions.js";

export type OcsfAttributes = Readonly<Record<string, unknown>>;

/** An OCSF id with its caption. */
export type OcsfTerm = readonly [id: number, caption: string];

interface Classification {
  readonly category: OcsfTerm;
  readonly class: OcsfTerm;
  readonly activity: OcsfTerm;
  readonly attributes: OcsfAttributes;
}

export const OTHER = 99;

const SYSTEM: OcsfTerm = [1, "System Activity"];
const NETWORK: OcsfTerm = [4, "Network Activity"];
const CLASSES = {
  base: { category: [0, "Uncategorized"], class: [0, "Base Event"] },
  file: { category: SYSTEM, class: [1001, "File System Activity"] },
  kernel: { category: SYSTEM, class: [1003, "Kernel Activity"] },
  process: { category: SYSTEM, class: [1007, "Process Activity"] },
  finding: { category: [2, "Findings"], class: [2004, "Detection Finding"] },
  entity: { category: [3, "Identity & Access Management"], class: [3004, "Entity Management"] },
  network: { category: NETWORK, class: [4001, "Network Activity"] },
  http: { category: NETWORK, class: [4002, "HTTP Activity"] },
  dns: { category: NETWORK, class: [4003, "DNS Activity"] },
  api: { category: [6, "Application Activity"], class: [6003, "API Activity"] },
} as const;

const FILE_ACTIVITIES = new Map<string, OcsfTerm>([
  ["event mkdir", [1, "Create"]],
  ["change added", [1, "Create"]],
  ["event read", [2, "Read"]],
  ["event write", [3, "Update"]],
  ["change modified", [3, "Update"]],
  ["event remove", [4, "Delete"]],
  ["change removed", [4, "Delete"]],
  ["event move", [5, "Rename"]],
  ["event decoy", [14, "Open"]],
  ["event socket", [14, "Open"]],
]);
/** In the order of their activity ids, from 1. */
const HTTP_METHODS = ["Connect", "Delete", "Get", "Head", "Options", "Post", "Put", "Trace", "Patch"];
const IP_CHARACTERS_MAX = 40;

/** Returns the value if it is a non-negative integer, which is all that these OCSF fields accept. */
export function asCount(value: number | undefined): number | undefined {
  return value !== undefined && Number.isSafeInteger(value) && value >= 0 ? value : undefined;
}

function inClass(name: keyof typeof CLASSES, activity: OcsfTerm, attributes: OcsfAttributes): Classification {
  return { ...CLASSES[name], activity, attributes };
}

export function classifyAction(action: LogAction, agent: string, uid: string): Classification {
  const { kind, target, summary, observed } = action;
  const unlisted: OcsfTerm = [OTHER, action.action || "Other"];
  const key = `${kind} ${action.action}`;
  const fileActivity = FILE_ACTIVITIES.get(key);
  if (fileActivity) {
    const moved = observed?.op === "move" && { file_result: file(observed.to, key) };
    return inClass("file", fileActivity, { file: file(target, key), ...moved });
  }
  if (kind === "finding" || kind === "quarantine") {
    const title = kind === "finding" ? action.action : `quarantine of ${target}`;
    return inClass("finding", [1, "Create"], { finding_info: { uid, title, desc: action.rule || summary } });
  }
  if (kind === "level")
    return inClass("entity", [3, "Update"], { entity: { name: agent, data: { level: target } } });
  if (kind === "call" || kind === "act") {
    const request = action.call ? { uid: action.call } : undefined;
    return inClass("api", unlisted, {
      api: { operation: kind === "call" ? target : action.action, request },
      src_endpoint: { name: kind === "call" ? agent : action.approver },
    });
  }
  switch (key) {
    case "run open":
      return inClass("process", [1, "Launch"], { process: { uid: action.run, cmd_line: target } });
    case "run close":
      return inClass("process", [2, "Terminate"], {
        process: { uid: action.run },
        exit_code: asCount(action.exitCode),
      });
    case "event exec":
      return inClass("process", [1, "Launch"], {
        process: { uid, name: posix.basename(target), path: target, cmd_line: summary || undefined },
      });
    case "event call":
      return inClass("kernel", [4, "Invoke"], { kernel: { name: target, type_id: 2, type: "System Call" } });
    default:
      return observed && "host" in observed
        ? classifyNetwork(observed, action.status, agent)
        : inClass("base", unlisted, {});
  }
}

function classifyNetwork(event: NetworkEvent, status: string, agent: string): Classification {
  const { host, address = "", request = "" } = event;
  const port = asCount(event.port);
  const src_endpoint = { name: agent };
  const dst_endpoint = {
    hostname: isIP(host) && host.length <= IP_CHARACTERS_MAX ? undefined : host,
    ip: [address, host].find((text) => isIP(text) && text.length <= IP_CHARACTERS_MAX),
    port: port !== undefined && port <= 65_535 ? port : undefined,
  };
  const opening: OcsfTerm =
    status === "blocked" ? [5, "Refuse"] : status === "failure" ? [4, "Fail"] : [1, "Open"];
  switch (event.op) {
    case "lookup":
      return inClass("dns", [1, "Query"], { src_endpoint, query: { hostname: host } });
    case "connect":
      return inClass("network", opening, {
        src_endpoint,
        dst_endpoint,
        connection_info: { direction_id: 2, direction: "Outbound" },
      });
    case "accept":
      return inClass("network", opening, {
        dst_endpoint,
        connection_info: { direction_id: 1, direction: "Inbound" },
      });
    case "traffic":
      return inClass("network", [6, "Traffic"], {
        src_endpoint,
        dst_endpoint,
        traffic: { bytes_out: asCount(event.sent), bytes_in: asCount(event.received) },
      });
    case "request": {
      const [method = "", path = ""] = request.split(/ (.*)/s);
      const index = HTTP_METHODS.findIndex((name) => name.toUpperCase() === method);
      const [caption, code] = [HTTP_METHODS[index], asCount(event.status)];
      return inClass("http", caption ? [index + 1, caption] : [OTHER, method || "Other"], {
        src_endpoint,
        dst_endpoint,
        http_request: { http_method: caption && method, url: { hostname: host, path } },
        http_response: code === undefined ? undefined : { code },
      });
    }
  }
}

function file(path: string, key: string): OcsfAttributes {
  const [type_id, type] =
    key === "event mkdir" ? [2, "Folder"] : key === "event socket" ? [5, "Local Socket"] : [0, "Unknown"];
  return { name: posix.basename(path), path, type_id, type };
}
