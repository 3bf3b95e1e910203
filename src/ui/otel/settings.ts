// OpenTelemetry's standard variables. Unlike in its SDKs, there is no default endpoint.

import { validateHeaderName, validateHeaderValue } from "node:http";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { PEM_BYTES_MAX, readFileAtMost } from "../../base/streams.js";
import { takeLogin } from "../../base/urls.js";
import { type Attributes, SIGNALS, type Signal } from "./otlp.js";

const PREFIX = "OTEL_EXPORTER_OTLP_";
const DELAY_MS_MAX = 2 ** 31 - 1;

export interface Destination {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly isJson: boolean;
  readonly gzip: boolean;
  readonly timeoutMs: number;
  readonly tls: Readonly<Record<"ca" | "cert" | "key", Buffer | undefined>>;
}

export interface Settings {
  readonly signals: readonly Signal[];
  /** Empty unless the user named an endpoint. */
  readonly destinations: ReadonlyMap<Signal, Destination>;
  readonly resource: Attributes;
  readonly isDelta: boolean;
  readonly metricsEveryMs: number;
}

/** `flags.out` keeps everything on this machine, whatever the variables say. */
export function readSettings(agent: string, flags: { endpoint?: string; out?: string }): Settings {
  const wanted = SIGNALS.filter((signal) => textOf(`OTEL_${signal.toUpperCase()}_EXPORTER`) !== "none");
  if (wanted.length === 0)
    throw invalid("OTEL_TRACES_EXPORTER and OTEL_METRICS_EXPORTER are both none", "unset one of them");
  const destinations = new Map<Signal, Destination>();
  for (const signal of flags.out === undefined ? wanted : []) {
    const url = urlOf(signal, flags.endpoint);
    if (url) destinations.set(signal, destinationOf(signal, url));
  }
  const given = pairsOf("OTEL_RESOURCE_ATTRIBUTES");
  const temporality = choiceOf(`${PREFIX}METRICS_TEMPORALITY_PREFERENCE`, "cumulative", "delta", "lowmemory");
  return {
    signals: destinations.size > 0 ? [...destinations.keys()] : wanted,
    destinations,
    resource: { ...given, "service.name": textOf("OTEL_SERVICE_NAME") ?? given["service.name"] ?? agent },
    isDelta: temporality !== "cumulative",
    metricsEveryMs: millisecondsOf("OTEL_METRIC_EXPORT_INTERVAL", 60_000),
  };
}

function urlOf(signal: Signal, flag: string | undefined): URL | undefined {
  const name = flag === undefined ? nameFor(signal, "ENDPOINT") : "--endpoint";
  const text = flag ?? textOf(name);
  if (text === undefined) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw invalid(`${name} must be an http:// or https:// URL`, "such as http://localhost:4318");
  const isWhole = name.includes(signal.toUpperCase());
  if (!isWhole) url.pathname = url.pathname.replace(/\/?$/, `/v1/${signal}`);
  return url;
}

function destinationOf(signal: Signal, given: URL): Destination {
  const name = (setting: string): string => nameFor(signal, setting);
  const { url, headers: login } = takeLogin(given.href);
  return {
    url,
    headers: { ...headersOf(name("HEADERS")), ...login },
    isJson: choiceOf(name("PROTOCOL"), "http/protobuf", "http/json") === "http/json",
    gzip: choiceOf(name("COMPRESSION"), "none", "gzip") === "gzip",
    timeoutMs: millisecondsOf(name("TIMEOUT"), 10_000),
    tls: {
      ca: fileOf(name("CERTIFICATE")),
      cert: fileOf(name("CLIENT_CERTIFICATE")),
      key: fileOf(name("CLIENT_KEY")),
    },
  };
}

/** A signal's own variable comes before the common one. */
function nameFor(signal: Signal, setting: string): string {
  const own = `${PREFIX}${signal.toUpperCase()}_${setting}`;
  return textOf(own) ? own : PREFIX + setting;
}

function textOf(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

/** The first choice is the default. */
function choiceOf(name: string, ...choices: [string, ...string[]]): string {
  const choice = textOf(name)?.toLowerCase() ?? choices[0];
  if (choices.includes(choice)) return choice;
  throw invalid(`${name} is "${choice}", which Lorica does not support`, `use ${choices.join(" or ")}`);
}

function millisecondsOf(name: string, otherwise: number): number {
  const text = textOf(name) ?? String(otherwise);
  if (/^\d+$/.test(text)) return Math.min(Number(text) || DELAY_MS_MAX, DELAY_MS_MAX); // 0 means no limit.
  throw invalid(`${name} is "${text}"`, "give a whole number of milliseconds");
}

function fileOf(name: string): Buffer | undefined {
  const path = textOf(name);
  try {
    return path === undefined ? undefined : readFileAtMost(path, PEM_BYTES_MAX);
  } catch (error) {
    throw invalid(`${name}: ${errorMessage(error)}`, "name a PEM file");
  }
}

/** No error shows the text, which often holds a key. */
function pairsOf(name: string): Record<string, string> {
  const pairs = (textOf(name)?.split(",") ?? []).filter((pair) => pair.trim());
  try {
    return Object.fromEntries(
      pairs.map((pair) => {
        const [, key, value = ""] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(pair) ?? [];
        if (!key) throw new Error("no key");
        return [decodeURIComponent(key), decodeURIComponent(value.trim())];
      }),
    );
  } catch {
    throw invalid(
      `${name} cannot be read`,
      "write key=value,key=value, with %2C for a comma and %25 for a %",
    );
  }
}

function headersOf(name: string): Record<string, string> {
  const headers = pairsOf(name);
  try {
    for (const [key, value] of Object.entries(headers)) {
      validateHeaderName(key);
      validateHeaderValue(key, value);
    }
    return headers;
  } catch {
    throw invalid(`${name} holds a character that no HTTP header can`, "look for a line break or a colon");
  }
}

function invalid(message: string, hint: string): LoricaError {
  return new LoricaError("OTEL_SETTING", message, hint);
}
