// Turns a stored record back into a typed event. Whoever holds a chain's key can seal a record of any shape,
// so everything returned here has been validated. All views read records through this file, and so they
// agree.
import * as z from "zod/mini";
import { LoricaError } from "../base/errors.js";
import { texts } from "./activity.js";
import type { Json, JsonObject } from "./capsule/canonical.js";
import { withDefaults } from "./capsule/defaults.js";
import type { SealedCapsule } from "./capsule/model.js";
import { latestRecordVersion, ownFields, type RecordEnvelope, readEnvelope } from "./envelope.js";
import { EVENTS, type Event, type EventKind, SIGNED_ACT, type SignedAct } from "./events.js";
import { fromFirstVersion } from "./first-version.js";
import { SIGNED_FIELDS } from "./operator-acts.js";

const OWN_DOMAIN = /^lorica\.([^/]+)$/;
const KEPT_COMMANDS = z.object({ commands: z.array(z.nullable(texts)) });
const KINDS = new Map(Object.keys(EVENTS).map((kind) => [kind, kind as EventKind]));
const DOMAINS_WITH_KINDS = new Set([...KINDS.keys()].flatMap((kind) => kind.match(/^.*(?=\/)/) ?? []));

/** The result for a record that contains no event that this version can read. */
type Undecodable =
  /** Another program wrote it, through the library or before an import. */
  | { readonly kind: "foreign" }
  /** A newer version of Lorica wrote it. */
  | { readonly kind: "newer" }
  /** It is in one of Lorica's domains, but `field` is missing or has the wrong type. */
  | { readonly kind: "malformed"; readonly field: string };

/** The fields that every decoded record has, whatever its kind. */
interface CommonFields extends RecordEnvelope {
  /** A copy in which each missing or mistyped part has its default. Do not hash it. */
  readonly record: SealedCapsule;
  /** The id of its run. */
  readonly run: string | undefined;
  /** NaN if the record has no readable time. */
  readonly timeMs: number;
  /** The operator's act that it carries. The verifier checks its signature; `decode` does not. */
  readonly act?: SignedAct;
}

export type Decoded = CommonFields & (Event | Undecodable);
export type DecodedAs<Kind extends EventKind> = CommonFields & Event<Kind>;

export interface TextLookup {
  /** The side store's text for this salted hash, if it still has it. */
  text(hash: string): Promise<string | undefined>;
}

/**
 * Decodes any value as a record, and never throws. `kept` is the record's text from the side store, from
 * which the event's free text is restored.
 */
export function decode(sealed: unknown, kept?: string | null): Decoded {
  const record = withDefaults(sealed);
  const common = {
    record,
    run: record.context.session_id ?? undefined,
    timeMs: Date.parse(record.trigger.timestamp),
    ...readEnvelope(record),
  };
  return withFreeText({ ...readEvent(common), ...common }, kept);
}

/** Decodes a record with as much of its free text as `store` still has. */
export async function decodeWithText(sealed: unknown, store: TextLookup): Promise<Decoded> {
  const event = decode(sealed);
  const hash = hasFreeText(event) ? event.textHash : undefined;
  return hash === undefined ? event : withFreeText(event, await store.text(hash));
}

/** Decodes a record if it is of one of these kinds. Returns undefined otherwise, or if there is no record. */
export function decodeAs<Kind extends EventKind>(
  sealed: unknown,
  kinds: Kind | readonly Kind[],
  kept?: string | null,
): DecodedAs<Kind> | undefined {
  const event = decode(sealed, kept);
  return isKind(event, kinds) ? event : undefined;
}

/**
 * Like `decodeAs`, but throws if the record is not of these kinds. Use it for records that state is derived
 * from, where skipping an unreadable one would silently lose that state.
 */
export function requireAs<Kind extends EventKind>(
  sealed: SealedCapsule,
  kinds: Kind | readonly Kind[],
): DecodedAs<Kind> {
  const event = decode(sealed);
  if (isKind(event, kinds)) return event;
  const name = `record ${event.record.sequence} (${event.record.domain})`;
  if (event.kind === "newer")
    throw new LoricaError("FORMAT_VERSION", `${name} is from a later Lorica`, "upgrade Lorica");
  const fault = event.kind === "malformed" ? `has no valid ${event.field}` : "is not of the expected kind";
  throw new LoricaError("LEDGER_DAMAGED", `${name} ${fault}`, "run lorica verify");
}

export function isKind<Kind extends EventKind>(
  event: Decoded,
  kinds: Kind | readonly Kind[],
): event is Decoded & DecodedAs<Kind> {
  return typeof kinds === "string" ? event.kind === kinds : kinds.some((kind) => kind === event.kind);
}

function readEvent(common: CommonFields): (Event | Undecodable) & Pick<CommonFields, "act"> {
  const { record, timeMs } = common;
  const [, domain] = OWN_DOMAIN.exec(record.domain) ?? [];
  if (domain === undefined) return { kind: "foreign" };
  const fields = ownFields(record) ?? {};
  const { version } = fields;
  if (typeof version !== "number" || !Number.isInteger(version) || version < 1) return malformed("version");
  if (version > latestRecordVersion(record.domain)) return { kind: "newer" };
  const hasKinds = DOMAINS_WITH_KINDS.has(domain);
  if (hasKinds && typeof fields.kind !== "string") return malformed("kind");
  const kind = KINDS.get(hasKinds ? `${domain}/${fields.kind}` : domain);
  if (kind === undefined) return { kind: "newer" };
  if (Number.isNaN(timeMs)) return malformed("timestamp");

  const signed =
    (fields.operator !== undefined || kind === "operator") && SIGNED_ACT.safeParse(fields.operator);
  if (signed && !(signed.success && SIGNED_FIELDS.has(record.domain))) return malformed("operator");
  // Ignore any `freeText` stored in the record itself. Lorica only ever puts it in the side store.
  const { freeText: _, ...stored }: JsonObject = fields;
  const current = version === 1 ? fromFirstVersion(kind, stored, record) : stored;
  const parsed = EVENTS[kind].safeParse(current);
  if (!parsed.success) return malformed(parsed.error.issues[0]?.path.join(".") ?? "");
  return { ...({ ...parsed.data, kind } as Event), ...(signed && { act: signed.data }) };
}

function malformed(field: string): Undecodable {
  return { kind: "malformed", field };
}

/**
 * True if the record's side-store text is part of its event. For other records it is a result, a task or a
 * model's prompt.
 */
function hasFreeText(event: Decoded): event is CommonFields & Event {
  const kind = KINDS.get(event.kind);
  if (kind === undefined || ("model" in event && event.model !== undefined)) return false;
  return kind === "run/activity" || "freeText" in EVENTS[kind].shape;
}

/** Merges side-store text into an event. Text of the wrong shape is treated as erased. */
function withFreeText(event: Decoded, kept: string | null | undefined): Decoded {
  if (!kept || !hasFreeText(event)) return event;
  if (event.kind === "run/activity") {
    const commands = KEPT_COMMANDS.safeParse(tryParseJson(kept)).data?.commands.values();
    const events = event.events.map((each) =>
      each.op === "exec" ? { ...each, argv: commands?.next().value ?? undefined } : each,
    );
    return { ...event, events };
  }
  const { shape } = EVENTS[event.kind];
  const restored = "freeText" in shape ? shape.freeText.safeParse(tryParseJson(kept)).data : undefined;
  return { ...event, freeText: ("freeText" in event && event.freeText) || restored } as Decoded;
}

function tryParseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
