// OTLP's binary encoding. The field numbers are those of opentelemetry-proto, version 1.
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

const { Varint, Bit64, LengthDelimited } = WireType;

type Write = (writer: BinaryWriter, value: never) => unknown;
type Type = readonly [wireType: WireType, write: Write];

const STRING: Type = [LengthDelimited, (writer, text: string) => writer.string(text)];
const ID: Type = [LengthDelimited, (writer, hex: string) => writer.bytes(Buffer.from(hex, "hex"))];
const BOOL: Type = [Varint, (writer, value: boolean) => writer.bool(value)];
const INT: Type = [Varint, (writer, value: string | number) => writer.int64(value)];
const FIXED: Type = [Bit64, (writer, value: string) => writer.fixed64(value)];
const DOUBLE: Type = [Bit64, (writer, value: number) => writer.double(value)];

/**
 * Defines a message type from its fields. An array is written as a repeated field, and undefined is skipped.
 */
function message(fields: Readonly<Record<string, readonly [number: number, type: Type]>>): Type {
  const entries = Object.entries(fields);
  const writeFields = (writer: BinaryWriter, value: Record<string, unknown>): void => {
    writer.fork();
    for (const [name, [number, [wireType, write]]] of entries)
      for (const item of [value[name] ?? []].flat()) write(writer.tag(number, wireType), item as never);
    writer.join();
  };
  return [LengthDelimited, writeFields];
}

const VALUE = message({ stringValue: [1, STRING], boolValue: [2, BOOL], intValue: [3, INT] });
const KEY_VALUE = message({ key: [1, STRING], value: [2, VALUE] });
const RESOURCE = message({ attributes: [1, KEY_VALUE] });
const SCOPE = message({ name: [1, STRING], version: [2, STRING] });
const CONTEXT = { traceId: [1, ID], spanId: [2, ID] } as const;
const SPAN = message({
  ...CONTEXT,
  parentSpanId: [4, ID],
  name: [5, STRING],
  kind: [6, INT],
  startTimeUnixNano: [7, FIXED],
  endTimeUnixNano: [8, FIXED],
  attributes: [9, KEY_VALUE],
  events: [11, message({ timeUnixNano: [1, FIXED], name: [2, STRING], attributes: [3, KEY_VALUE] })],
  droppedEventsCount: [12, INT],
  links: [13, message(CONTEXT)],
  status: [15, message({ code: [3, INT] })],
});
const PERIOD = { startTimeUnixNano: [2, FIXED], timeUnixNano: [3, FIXED] } as const;
const SUM_POINT = message({ ...PERIOD, asInt: [6, FIXED], attributes: [7, KEY_VALUE] });
const HISTOGRAM_POINT = message({
  ...PERIOD,
  count: [4, FIXED],
  sum: [5, DOUBLE],
  bucketCounts: [6, FIXED],
  explicitBounds: [7, DOUBLE],
  attributes: [9, KEY_VALUE],
  min: [11, DOUBLE],
  max: [12, DOUBLE],
});
const METRIC = message({
  name: [1, STRING],
  unit: [3, STRING],
  sum: [7, message({ dataPoints: [1, SUM_POINT], aggregationTemporality: [2, INT], isMonotonic: [3, BOOL] })],
  histogram: [9, message({ dataPoints: [1, HISTOGRAM_POINT], aggregationTemporality: [2, INT] })],
});
const SCOPE_SPANS = message({ scope: [1, SCOPE], spans: [2, SPAN] });
const SCOPE_METRICS = message({ scope: [1, SCOPE], metrics: [2, METRIC] });
const [, writeRequest] = message({
  resourceSpans: [1, message({ resource: [1, RESOURCE], scopeSpans: [2, SCOPE_SPANS] })],
  resourceMetrics: [1, message({ resource: [1, RESOURCE], scopeMetrics: [2, SCOPE_METRICS] })],
});

/** Encodes a traces or metrics request, given in OTLP's JSON shape. */
export function encodeRequest(request: object): Uint8Array {
  const writer = new BinaryWriter();
  writeRequest(writer, request as never);
  return new BinaryReader(writer.finish()).bytes(); // Strips the length prefix, which the outermost message must not have.
}

/** How many items a collector rejected, and its reason. */
export interface Rejection {
  readonly count: number;
  readonly message: string;
}

/** Decodes the `partial_success` field of a successful response. */
export function decodeResponse(response: Uint8Array): Rejection {
  const partialSuccess = decodeFields(response).get(1);
  return decodeStatus(partialSuccess instanceof Uint8Array ? partialSuccess : new Uint8Array());
}

/** Decodes a partial success or an error `Status`. Both have a number in field 1 and a message in field 2. */
export function decodeStatus(status: Uint8Array): Rejection {
  const fields = decodeFields(status);
  const [count, text] = [fields.get(1), fields.get(2)];
  return {
    count: typeof count === "number" ? count : 0,
    message: text instanceof Uint8Array ? Buffer.from(text).toString() : "",
  };
}

function decodeFields(bytes: Uint8Array): Map<number, Uint8Array | number> {
  const fields = new Map<number, Uint8Array | number>();
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len; ) {
    const [number, wireType] = reader.tag();
    if (wireType === Varint) fields.set(number, Number(reader.int64()));
    else if (wireType === LengthDelimited) fields.set(number, reader.bytes());
    else reader.skip(wireType);
  }
  return fields;
}
