// The only reader of Lorica's fields. Whoever holds a chain's key can seal a record of any shape, so all that
// is returned from here has been checked against its type, and every view gets the same answer.
import * as z from "zod/mini";
import { LoricaError } from "../base/errors.js";
import { texts } from "./activity.js";
import { SIGNED_FIELDS } from "./acts.js";
import type { Json, JsonObject } from "./capsule/canonical.js";
import { withDefaults } from "./capsule/defaults.js";
import type { SealedCapsule } from "./capsule/model.js";
import { type Envelope, ownFields, readEnvelope, versionOf } from "./envelope.js";
import { EVENTS, type Event, type EventKind, SIGNED_ACT, type SignedAct } from "./events.js";
import { fromFirstVersion } from "./first-version.js";

const OWN_DOMAIN = /^lorica\.([^/]+)$/;
const KEPT_COMMANDS = z.object({ commands: z.array(z.nullable(texts)) });
const KINDS = new Map(Object.keys(EVENTS).map((kind) => [kind, kind as EventKind]));
const DOMAINS_WITH_KINDS = new Set([...KINDS.keys()].flatMap((kind) => kind.match(/^.*(?=\/)/) ?? []));

/** A record that holds no event which this Lorica can read. */
type Unread =
  /** Another program wrote it, through the library or before an import. */
  | { readonly kind: "foreign" }
  /** A later Lorica wrote it. */
  | { readonly kind: "newer" }
  /** It is in a domain of Lorica's, but `field` is missing or of the wrong type. */
  | { readonly kind: "malformed"; readonly field: string };

interface Frame extends Envelope {
  /** A copy in which each missing or mistyped part has its default. Do not hash it. */
  readonly record: SealedCapsule;
  /** The id of its run. */
  readonly run: string | undefined;
  /** NaN if the record has no readable time. */
  readonly timeMs: number;
  /** The operator's act that it carries. The verifier checks its signature; `decode` does not. */
  readonly act?: SignedAct;
}

export type Decoded = Frame & (Event | Unread);
export type DecodedAs<Kind extends EventKind> = Frame & Event<Kind>;

export interface TextLookup {
  /** The kept text that has this salted hash. */
  text(hash: string): Promise<string | undefined>;
}

/** Never throws. `kept` is the side store's text for the record, from which the free text is restored. */
export function decode(sealed: unknown, kept?: string | null): Decoded {
  const record = withDefaults(sealed);
  const frame = {
    record,
    run: record.context.session_id ?? undefined,
    timeMs: Date.parse(record.trigger.timestamp),
    ...readEnvelope(record),
  };
  return withFreeText({ ...readEvent(frame), ...frame }, kept);
}

/** Decodes a record with as much of its free text as `store` still has. */
export async function reveal(sealed: unknown, store: TextLookup): Promise<Decoded> {
  const event = decode(sealed);
  const hash = hasFreeText(event) ? event.textHash : undefined;
  return hash === undefined ? event : withFreeText(event, await store.text(hash));
}

/** The record's event, if there is a record and it is of one of these kinds. */
export function decodeAs<Kind extends EventKind>(
  sealed: unknown,
  kinds: Kind | readonly Kind[],
  kept?: string | null,
): DecodedAs<Kind> | undefined {
  const event = decode(sealed, kept);
  return isKind(event, kinds) ? event : undefined;
}

/** For a record that state follows from. To pass over one that cannot be read would be to forget that state. */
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

function readEvent(frame: Frame): (Event | Unread) & Pick<Frame, "act"> {
  const { record, timeMs } = frame;
  const [, domain] = OWN_DOMAIN.exec(record.domain) ?? [];
  if (domain === undefined) return { kind: "foreign" };
  const fields = ownFields(record) ?? {};
  const { version } = fields;
  if (typeof version !== "number" || !Number.isInteger(version) || version < 1) return malformed("version");
  if (version > versionOf(record.domain)) return { kind: "newer" };
  const hasKinds = DOMAINS_WITH_KINDS.has(domain);
  if (hasKinds && typeof fields.kind !== "string") return malformed("kind");
  const kind = KINDS.get(hasKinds ? `${domain}/${fields.kind}` : domain);
  if (kind === undefined) return { kind: "newer" };
  if (Number.isNaN(timeMs)) return malformed("timestamp");

  const signed =
    (fields.operator !== undefined || kind === "operator") && SIGNED_ACT.safeParse(fields.operator);
  if (signed && !(signed.success && SIGNED_FIELDS.has(record.domain))) return malformed("operator");
  // Free text that stands in the ledger is none that Lorica kept.
  const { freeText: _, ...stored }: JsonObject = fields;
  const current = version === 1 ? fromFirstVersion(kind, stored, record) : stored;
  const parsed = EVENTS[kind].safeParse(current);
  if (!parsed.success) return malformed(parsed.error.issues[0]?.path.join(".") ?? "");
  return { ...({ ...parsed.data, kind } as Event), ...(signed && { act: signed.data }) };
}

function malformed(field: string): Unread {
  return { kind: "malformed", field };
}

/** The kept text of the other kinds is a result, a task or a model's prompt, and holds no part of the event. */
function hasFreeText(event: Decoded): event is Frame & Event {
  const kind = KINDS.get(event.kind);
  if (kind === undefined || ("model" in event && event.model !== undefined)) return false;
  return kind === "run/activity" || "freeText" in EVENTS[kind].shape;
}

/** A kept text of the wrong shape counts as erased. */
function withFreeText(event: Decoded, kept: string | null | undefined): Decoded {
  if (!kept || !hasFreeText(event)) return event;
  if (event.kind === "run/activity") {
    const commands = KEPT_COMMANDS.safeParse(jsonIn(kept)).data?.commands.values();
    const events = event.events.map((each) =>
      each.op === "exec" ? { ...each, argv: commands?.next().value ?? undefined } : each,
    );
    return { ...event, events };
  }
  const { shape } = EVENTS[event.kind];
  const restored = "freeText" in shape ? shape.freeText.safeParse(jsonIn(kept)).data : undefined;
  return { ...event, freeText: ("freeText" in event && event.freeText) || restored } as Decoded;
}

function jsonIn(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
