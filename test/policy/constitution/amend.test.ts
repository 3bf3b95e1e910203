import { expect, test } from "vitest";
import { amendPolicy } from "../../../src/policy/constitution/amend.js";
import { defaultConstitution } from "../../../src/policy/constitution/settings.js";

test("an amendment adds to lists, replaces values, puts new keys last, and leaves the original alone", () => {
  const original = amendPolicy(defaultConstitution(), { files: { deny: ["/a"] } });
  const amended = amendPolicy(original, {
    files: { repository: false, caches: undefined, deny: ["/b", "/a", "/b"] },
    limits: { timeMs: 5, processes: 7 },
  });
  expect(JSON.stringify(amended.files)).toBe('{"read":[],"write":[],"deny":["/a","/b"],"repository":false}');
  expect(JSON.stringify(amended.limits)).toBe('{"processes":7,"timeMs":5}');
  expect(Object.keys(amended)).toEqual(Object.keys(original));
  expect(original.files).toEqual({ read: [], write: [], deny: ["/a"] });
});

test("the default and an amended constitution are frozen at every depth", () => {
  const route = { kind: "openai" as const, url: "https://example.com/", key: "KEY", allow: [] };
  const amended = amendPolicy(defaultConstitution(), { credentials: { model: route } });
  for (const part of [amended, amended.credentials.model?.allow, defaultConstitution().tools.allow])
    expect(typeof part === "object" && Object.isFrozen(part)).toBe(true);
});
