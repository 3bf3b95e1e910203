import { expect, test } from "vitest";
import {
  applyKeyChanges,
  firstLeaseKey,
  keysOnJoining,
  signKeyChange,
} from "../../src/fleet/member/key-changes.js";
import { OverseerSecrets } from "../../src/fleet/server/secrets.js";
import { createWorld } from "../support/world.js";

async function createHistory() {
  const founding = { domain: "fleet.test", urls: [], isSpire: false };
  const first = await OverseerSecrets.create(createWorld().home, founding);
  const second = await first.prepareNext();
  const third = await second.prepareNext();
  const known = {
    keys: first.publicKeys,
    svid: { certificate: "", key: "", bundle: first.authority.certificate },
  };
  return { first, second, third, known, published: { ...third.publicKeys, changes: third.changes } };
}

test("a member gets from any earlier keys to the current ones, and never back", async () => {
  const { first, second, third, known, published } = await createHistory();
  const halfway = applyKeyChanges(known, { ...second.publicKeys, changes: second.changes });
  const current = applyKeyChanges(known, published);
  expect(current).toMatchObject({ keys: third.publicKeys, svid: { bundle: third.authority.certificate } });
  expect(current.formerKeys.map(({ witness }) => witness)).toEqual(
    [first, second].map((each) => each.publicKeys.witness),
  );
  expect(applyKeyChanges(halfway, published)).toEqual(current);
  expect(keysOnJoining(known.svid, published)).toEqual(current);
  expect(applyKeyChanges(current, { ...second.publicKeys, changes: second.changes })).toEqual(current);
  expect(firstLeaseKey(current)).toBe(firstLeaseKey(known));
});

test("keys that the pinned ones did not hand over to are not taken", async () => {
  const { second, known, published } = await createHistory();
  const [change, later] = published.changes;
  const forgeries = [
    signKeyChange(JSON.parse(change.text), second.leaseKey),
    { ...change, signatures: { ...change.signatures, ml_dsa_65: later.signatures.ml_dsa_65 } },
    { ...change, signatures: { ...change.signatures, ed25519: later.signatures.ed25519 } },
    { ...change, text: change.text.replace("BEGIN", "begin") },
    { ...change, text: "{" },
  ];
  for (const forged of forgeries)
    expect(() => applyKeyChanges(known, { ...published, changes: [forged, later] })).toThrow("was refused");
  expect(applyKeyChanges(known, { ...published, changes: [later] })).toEqual(known);
});
