import fc from "fast-check";
import { expect, test } from "vitest";
import {
  allowsAddress,
  allowsName,
  formatHostRule,
  parseHostRule,
} from "../../../src/policy/constitution/hosts.js";
import { refusal } from "./support.js";

test.each([
  ["Example.COM.", "example.com"],
  ["*.Example.com.:443", "*.example.com:443"],
  ["bücher.example", "xn--bcher-kva.example"],
  ["2001:DB8:0:0::01", "2001:db8::1"],
  ["[0:0:0:0:0:0:0:1]:80", "[::1]:80"],
  ["[::ffff:192.0.2.1]:80", "192.0.2.1:80"],
  ["::ffff:c000:201", "192.0.2.1"],
  ["*.localhost:3000", "*.localhost:3000"],
])("%s is %s", (text, spelling) => {
  expect(formatHostRule(parseHostRule(text))).toBe(spelling);
});

test.each([
  ["https://me:hunter2@example.com/v1", 'write "example.com:443"'],
  ["http://example.com:8080", 'write "example.com:8080"'],
  ["git@example.com:team/a.git", 'write "example.com:22"'],
  ["me:hunter2@example.com", 'write "example.com"'],
  ["example.com/v1", 'write "example.com"'],
  ["a.example,b.example", "not one host"],
  ["192.0.2.0/24", "range"],
  [".example.com", '"*.example.com"'],
  ["::1:8080", '"[::1]:8080"'],
  ["*", "every host"],
  ...["*.com", "*.co.uk"].map((text) => [text, "anyone can register"]),
  ...["0.0.0.0:80", "[::]:80", "[::ffff:0:0]:80"].map((text) => [text, "not the address of one host"]),
  ...["127.1:80", "0x7f000001:80", "2130706433", "0177.0.0.1:80", "１２７.０.０.１:80", "*.192.0.2.1"].map(
    (text) => [text, "not a host"],
  ),
  ...["", "a..b", "a*.example.com", "a%2eb.com", "-a.com", "fe80::1%eth0"].map((text) => [
    text,
    "not a host",
  ]),
  ...["localhost", "A.localhost.", "*.localhost", "127.0.0.9", "::1", "::ffff:127.0.0.1"].map((text) => [
    text,
    "needs a port",
  ]),
  ...["a.com:", "a.com:0", "a.com:65536", "a.com:https", "a.com:80-90"].map((text) => [text, "not a port"]),
])("%j is refused", async (text = "", cause) => {
  const message = await refusal(Promise.resolve(text).then(parseHostRule));
  expect(message).toContain(cause);
  expect(message).not.toContain("hunter2");
});

test("names match by label and port", () => {
  const rules = ["*.example.com:443", "example.org"].map(parseHostRule);
  expect(allowsName(rules, "A.b.Example.com.", 443)).toBe(true);
  expect(allowsName(rules, "a.example.com")).toBe(true);
  expect(allowsName(rules, "a.example.com", 80)).toBe(false);
  expect(allowsName(rules, "example.org", 22)).toBe(true);
  const others = [
    "example.com",
    "badexample.com",
    ".example.com",
    "a.example.org",
    "x.test/.example.com",
    "x\0.example.com",
  ];
  expect(others.filter((name) => allowsName(rules, name))).toEqual([]);
});

test("addresses match in any spelling, and a localhost rule covers both loopbacks", () => {
  const rules = ["app.localhost:3000", "192.0.2.1", "example.com"].map(parseHostRule);
  const asked = ["127.0.0.1", "0::1", "::ffff:192.0.2.1", "127.0.0.2", "192.0.2.2", "example.com"];
  expect(asked.filter((address) => allowsAddress(rules, address, 3000))).toEqual(asked.slice(0, 3));
  expect(allowsAddress(rules, "127.0.0.1", 3001)).toBe(false);
  expect(allowsName(rules, "192.0.2.1")).toBe(false);
});

test("a rule reads back from its own spelling, and allows its own host", () => {
  const host = fc.oneof(
    fc.domain(),
    fc.ipV4().filter((address) => !address.startsWith("0.")),
    fc
      .ipV6()
      .filter((address) => !address.startsWith(":"))
      .map((address) => `[${address}]`),
  );
  fc.assert(
    fc.property(host, fc.integer({ min: 1, max: 65534 }), (text, port) => {
      const rule = parseHostRule(`${text}:${port}`);
      const allows = rule.kind === "address" ? allowsAddress : allowsName;
      expect(parseHostRule(formatHostRule(rule))).toEqual(rule);
      expect([allows([rule], rule.host, port), allows([rule], rule.host, port + 1)]).toEqual([true, false]);
    }),
    { seed: 2 },
  );
});
