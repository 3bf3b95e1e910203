import { printableJson } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { resolveAgent } from "../../../base/home.js";
import { findRecord, type Reference } from "../../../ledger/find.js";
import { findOwnRecord } from "../../../ledger/own-chain.js";
import { canonicalize, isObject, type Json, type JsonObject } from "../../../record/capsule/canonical.js";
import { parseCapsuleUri, resolveFragment } from "../../../record/capsule/uri.js";
import { parseChainSource, type SourceFlags } from "../arguments/chain-source.js";
import { print } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";

const HEADER = [
  "id",
  "type",
  "domain",
  "parent_id",
  "sequence",
  "previous_hash",
  "hash",
  "signed_by",
  "signed_at",
];
const SECTIONS = ["trigger", "context", "reasoning", "authority", "execution", "outcome"];
const ITEMS_SHOWN = 20;
const VALUE_CHARACTERS_SHOWN = 200;

interface Flags extends SourceFlags {
  readonly seq?: string;
  readonly id?: string;
  readonly uri?: string;
  readonly json?: boolean;
}

export async function inspect(argument: string | undefined, flags: Flags): Promise<void> {
  const isUri = argument?.startsWith("capsule://") ?? false;
  if (isUri && (flags.uri ?? flags.seq ?? flags.id) !== undefined)
    throw new LoricaError("USAGE", "give only one of a URI, --seq and --id");
  const [file, uriText] = isUri ? [undefined, argument] : [argument, flags.uri];
  const uri = uriText === undefined ? undefined : parseCapsuleUri(uriText);
  const reference = uri ?? referenceOf(flags);
  const source = parseChainSource(file, flags);
  const record = source
    ? await withProgress(true, () => findRecord(source, reference), "looking for the record")
    : await findOwnRecord(resolveAgent(flags.agent ?? uri?.chain ?? undefined), reference);

  const value = resolveFragment(record, uri?.fragment ?? null) as Json | undefined;
  if (value === undefined)
    throw new LoricaError(
      "RECORD_UNKNOWN",
      `that record has no #${uri?.fragment}`,
      "leave that out, and add --json, to see what it has",
    );
  if (flags.json || uri?.fragment) print(printableJson(canonicalize(value)));
  else print(...summary(record));
}

function referenceOf({ seq, id }: Flags): Reference {
  if (seq !== undefined && !/^\d{1,15}$/.test(seq))
    throw new LoricaError("USAGE", "--seq takes a whole number from 0");
  return { sequence: seq === undefined ? null : Number(seq), id: id?.toLowerCase() ?? null };
}

function summary(record: JsonObject): string[] {
  return [
    ...fieldLines(record, HEADER),
    `${"signatures".padEnd(21)}${record.signature ? "Ed25519" : "none"}${record.signature_pq ? ", ML-DSA-65" : ""} (not verified)`,
    ...SECTIONS.flatMap((name) => {
      const section = record[name];
      const lines = isObject(section)
        ? fieldLines(section, Object.keys(section).slice(0, ITEMS_SHOWN), "  ")
        : ["  (missing)"];
      return ["", name, ...lines];
    }),
  ];
}

/** Formats the given fields, with one line for each list item. Empty fields are left out. */
function fieldLines(object: JsonObject, keys: readonly string[], indent: string = ""): string[] {
  return keys.flatMap((key) =>
    [object[key] ?? []]
      .flat()
      .slice(0, ITEMS_SHOWN + 1)
      .map((value, at) => (at < ITEMS_SHOWN ? value : "… (all of it: --json)"))
      .map((value) => (typeof value === "string" ? value : canonicalize(value)))
      .filter((text) => text !== "" && text !== "{}")
      .map((text, at) => `${`${indent}${at === 0 ? key : ""}`.padEnd(20)} ${shorten(text)}`),
  );
}

function shorten(text: string): string {
  return text.length <= VALUE_CHARACTERS_SHOWN
    ? text
    : `${text.slice(0, VALUE_CHARACTERS_SHOWN)}… (all of it: --json)`;
}
