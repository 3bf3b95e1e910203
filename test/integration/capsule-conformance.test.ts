import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sha3 } from "../../src/ledger/seal.js";
import { canonicalize, type JsonObject } from "../../src/record/capsule/canonical.js";
import { completeDraft } from "../../src/record/capsule/draft.js";
import { parseJson } from "../../src/record/capsule/parse.js";
import { parseCapsuleUri } from "../../src/record/capsule/uri.js";
import { findViolation } from "../../src/record/capsule/validate.js";
import { SHARED_DATA } from "../support/peers.js";

type Vector<Text extends string> = Record<Text | "name", string> & {
  capsule_dict: JsonObject;
  expected: object;
};

function vectors<Text extends string>(file: string, list: string): Vector<Text>[] {
  const lists = parseJson(readFileSync(join(SHARED_DATA, "capsule-conformance", file), "utf8")) as JsonObject;
  return lists[list] as unknown as Vector<Text>[];
}

const golden = vectors<"canonical_json" | "sha3_256_hash">("fixtures.json", "fixtures");
const invalid = vectors<"expected_error" | "error_field" | "claimed_hash">(
  "invalid-fixtures.json",
  "fixtures",
);
const validUris = vectors<"uri">("uri-fixtures.json", "valid");
const invalidUris = vectors<"uri">("uri-fixtures.json", "invalid");

test("all the vectors are present", () => {
  expect([golden, invalid, validUris, invalidUris].map((list) => list.length)).toEqual([16, 16, 10, 11]);
});

test.each(golden)(
  "$name is read to its canonical bytes",
  ({ capsule_dict, canonical_json, sha3_256_hash }) => {
    expect(canonicalize(capsule_dict)).toBe(canonical_json);
    expect(findViolation(capsule_dict, { hash: sha3_256_hash, sha3 })).toBeUndefined();
  },
);

test.each(golden)("$name is written to its canonical bytes from ordinary values", ({ canonical_json }) => {
  const { sequence, previous_hash, spec_version, ...draft } = JSON.parse(canonical_json);
  const content = completeDraft(draft, { id: "", time: new Date(0), agentId: "", environment: {} });
  expect(canonicalize({ ...content, sequence, previous_hash })).toBe(canonical_json);
});

test.each(invalid)("$name is invalid", ({ capsule_dict, claimed_hash, expected_error, error_field }) => {
  const violation = findViolation(capsule_dict, claimed_hash ? { hash: claimed_hash, sha3 } : undefined);
  expect(violation).toMatchObject({ category: expected_error, field: error_field });
});

test.each(validUris)("the URI $name parses", ({ uri, expected }) => {
  expect(parseCapsuleUri(uri)).toEqual(expected);
});

test.each(invalidUris)("the URI $name is refused", ({ uri }) => {
  expect(() => parseCapsuleUri(uri)).toThrow("is not a capsule URI");
});
