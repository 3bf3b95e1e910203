// The schema of what the kernel and the proxy observe in a sandbox. A `run/activity` event holds a batch of
// these observations.
import * as z from "zod/mini";

/** The type of the values that a schema accepts, with every part read-only. */
export type InferReadonly<Schema> = DeepReadonly<z.infer<Schema>>;
type DeepReadonly<Value> = Value extends object
  ? { readonly [Key in keyof Value]: DeepReadonly<Value[Key]> }
  : Value;

// Short names for common schemas, shared with events.ts.
export const text = z.string();
export const texts = z.array(text);
export const number = z.number();
export const optionalText = z.optional(text);
export const optionalNumber = z.optional(number);
export const flag = z.optional(z.literal(true));

const COMMON = {
  /** Milliseconds since the run opened. */
  at: number,
  /** How many identical attempts came in a row. */
  times: z.optional(z.int().check(z.positive())),
  /** The thread's id inside the sandbox. */
  pid: optionalNumber,
  /** Why Lorica refused it. */
  refused: optionalText,
  /** The path or host that would have to be allowed for it to succeed. */
  needs: optionalText,
  /** Why it failed, if not by a refusal: a network error, or a blocked probe that programs cope without. */
  error: optionalText,
};

const KERNEL = {
  ...COMMON,
  /** Set if the path in `needs` does not exist yet. */
  missing: z.optional(z.enum(["file", "folder"])),
};

export const ACTIVITY = z.discriminatedUnion("op", [
  /** `argv` is free text, and is absent once that is erased. */
  z.object({ ...KERNEL, op: z.literal("exec"), path: text, argv: z.optional(texts) }),
  z.object({ ...KERNEL, op: z.enum(["read", "write", "mkdir", "remove", "socket", "decoy"]), path: text }),
  z.object({ ...KERNEL, op: z.literal("move"), path: text, to: text }),
  z.object({ ...KERNEL, op: z.literal("call"), name: text }),
  z.object({ ...KERNEL, op: z.literal("stall"), ms: number }),
  z.object({
    ...COMMON,
    op: z.enum(["lookup", "connect", "accept", "request", "traffic"]),
    host: text,
    port: optionalNumber,
    /** The IP address that the host name resolved to. */
    address: optionalText,
    /** Set if the refused host is a package registry and the run lacked `files.caches`. */
    registry: flag,
    /** For a request through a credential route: its name, the method and path, and the upstream's status. */
    route: optionalText,
    request: optionalText,
    status: optionalNumber,
    /** For `traffic`, the bytes sent and received over a connection that has ended. */
    sent: optionalNumber,
    received: optionalNumber,
  }),
]);

export type RunEvent = InferReadonly<typeof ACTIVITY>;

type Untimed<Each> = Each extends unknown ? Omit<Each, "at" | "times"> : never;

/** An observation before the recorder has given it a time. */
export type UntimedRunEvent = Untimed<RunEvent>;
export type NetworkEvent = Extract<UntimedRunEvent, { host: string }>;
export type KernelEvent = Exclude<UntimedRunEvent, { host: string }>;
