// Reads OpenTelemetry's standard environment variables. Unlike its SDKs, Lorica has no default endpoint, so
// nothing is sent unless the user names one.

import { validateHeaderName, validateHeaderValue } from "node:http";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { PEM_BYTES_MAX, readFileAtMost } from "../../base/streams.js";
import { moveCredentialsToHeader } from "../../base/urls.js";
import { type Attributes, type OtelSignal, SIGNALS } from "./otlp.js";

const PREFIX = "OTEL_EXPORTER_OTLP_";
const DELAY_MS_MAX = 2 ** 31 - 1;

export interface OtelDestination {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly isJson: boolean;
  readonly gzip: boolean;
  readonly timeoutMs: number;
  readonly tls: Readonly<Record<"ca" | "cert" | "key", Buffer | undefined>>;
}

export interface OtelSettings {
  readonly signals: readonly OtelSignal[];
  /** Empty unless the user named an endpoint. */
  readonly destinations: ReadonlyMap<OtelSignal, OtelDestination>;
  readonly resource: Attributes;
  /** True for delta temporality, and false for cumulative. */
  readonly isDelta: boolean;
  readonly metricsEveryMs: number;
}

/** With `flags.out` there are no destinations, whatever the variables say, so nothing leaves this machine. */
export function readOtelSettings(agent: string, flags: { endpoint?: string; out?: string }): OtelSettings {
  const wanted = SIGNALS.filter((signal) => readVariable(`OTEL_${signal.toUpperCase()}_EXPORTER`) !== "none");
  if (wanted.length === 0)
    throw settingError("OTEL_TRACES_EXPORTER and OTEL_METRICS_EXPORTER are both none", "unset one of them");
  const destinations = new Map<OtelSignal, OtelDestination>();
  for (const signal of flags.out === undefined ? wanted : []) {
    const url = readEndpoint(signal, flags.endpoint);
    if (url) destinations.set(signal, readDestination(signal, url));
  }
  const given = readPairs("OTEL_RESOURCE_ATTRIBUTES");
  const temporality = readChoice(
    `${PREFIX}METRICS_TEMPORALITY_PREFERENCE`,
    "cumulative",
    "delta",
    "lowmemory",
  );
  return {
    signals: destinations.size > 0 ? [...destinations.keys()] : wanted,
    destinations,
    resource: {
      ...given,
      "service.name": readVariable("OTEL_SERVICE_NAME") ?? given["service.name"] ?? agent,
    },
    isDelta: temporality !== "cumulative",
    metricsEveryMs: readMilliseconds("OTEL_METRIC_EXPORT_INTERVAL", 60_000),
  };
}

function readEndpoint(signal: OtelSignal, flag: string | undefined): URL | undefined {
  const name = flag === undefined ? variableName(signal, "ENDPOINT") : "--endpoint";
  const text = flag ?? readVariable(name);
  if (text === undefined) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw settingError(`${name} must be an http:// or https:// URL`, "such as http://localhost:4318");
  // A signal's own endpoint variable holds the full URL. The shared one, like the flag, is only a base.
  const isFullUrl = name.includes(signal.toUpperCase());
  if (!isFullUrl) url.pathname = url.pathname.replace(/\/?$/, `/v1/${signal}`);
  return url;
}

function readDestination(signal: OtelSignal, given: URL): OtelDestination {
  const name = (setting: string): string => variableName(signal, setting);
  const { url, headers: login } = moveCredentialsToHeader(given.href);
  return {
    url,
    headers: { ...readHeaders(name("HEADERS")), ...login },
    isJson: readChoice(name("PROTOCOL"), "http/protobuf", "http/json") === "http/json",
    gzip: readChoice(name("COMPRESSION"), "none", "gzip") === "gzip",
    timeoutMs: readMilliseconds(name("TIMEOUT"), 10_000),
    tls: {
      ca: readPemFile(name("CERTIFICATE")),
      cert: readPemFile(name("CLIENT_CERTIFICATE")),
      key: readPemFile(name("CLIENT_KEY")),
    },
  };
}

/** Returns the name of the signal's own variable if that is set, and otherwise the name of the shared one. */
function variableName(signal: OtelSignal, setting: string): string {
  const signalVariable = `${PREFIX}${signal.toUpperCase()}_${setting}`;
  return readVariable(signalVariable) ? signalVariable : PREFIX + setting;
}

function readVariable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

/** Reads a variable that must be one of `choices`. The first is the default. */
function readChoice(name: string, ...choices: [string, ...string[]]): string {
  const choice = readVariable(name)?.toLowerCase() ?? choices[0];
  if (choices.includes(choice)) return choice;
  throw settingError(`${name} is "${choice}", which Lorica does not support`, `use ${choices.join(" or ")}`);
}

function readMilliseconds(name: string, defaultMs: number): number {
  const text = readVariable(name) ?? String(defaultMs);
  if (/^\d+$/.test(text)) return Math.min(Number(text) || DELAY_MS_MAX, DELAY_MS_MAX); // 0 means no limit.
  throw settingError(`${name} is "${text}"`, "give a whole number of milliseconds");
}

function readPemFile(name: string): Buffer | undefined {
  const path = readVariable(name);
  try {
    return path === undefined ? undefined : readFileAtMost(path, PEM_BYTES_MAX);
  } catch (error) {
    throw settingError(`${name}: ${errorMessage(error)}`, "name a PEM file");
  }
}

/** Reads a `key=value,key=value` list. Errors never quote the value, because it often contains an API key. */
function readPairs(name: string): Record<string, string> {
  const pairs = (readVariable(name)?.split(",") ?? []).filter((pair) => pair.trim());
  try {
    return Object.fromEntries(
      pairs.map((pair) => {
        const [, key, value = ""] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(pair) ?? [];
        if (!key) throw new Error("no key");
        return [decodeURIComponent(key), decodeURIComponent(value.trim())];
      }),
    );
  } catch {
    throw settingError(
      `${name} cannot be read`,
      "write key=value,key=value, with %2C for a comma and %25 for a %",
    );
  }
}

function readHeaders(name: string): Record<string, string> {
  const headers = readPairs(name);
  try {
    for (const [key, value] of Object.entries(headers)) {
      validateHeaderName(key);
      validateHeaderValue(key, value);
    }
    return headers;
  } catch {
    throw settingError(
      `${name} contains a character that is not allowed in an HTTP header`,
      "look for a line break or a colon",
    );
  }
}

function settingError(message: string, hint: string): LoricaError {
  return new LoricaError("OTEL_SETTING", message, hint);
}
