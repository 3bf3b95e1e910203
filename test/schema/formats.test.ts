import { describe, expect, test } from "vitest";
import { FORMAT_NAMES } from "../../src/schema/engine/languages/formats.js";
import { admits, compile, validatorOf, walk, wanderer } from "./walks.js";

const EXAMPLES: Record<string, [valid: string[], invalid: string[]]> = {
  date: [
    ["2024-02-29", "2000-02-29"],
    ["2023-02-29", "1900-02-29", "2024-04-31", "2024-1-01"],
  ],
  time: [
    ["07:15:00Z", "07:15:00.25-03:30", "23:59:60Z"],
    ["07:15:00", "24:00:00Z", "12:00:60Z"],
  ],
  "date-time": [["2031-12-31T07:15:00+01:00"], ["2031-12-31", "2031-12-31T07:15:00"]],
  "iso-time": [["07:15:00"], ["7:15"]],
  "iso-date-time": [["2031-12-31 07:15:00"], ["2031-12-32 07:15:00"]],
  duration: [
    ["P3W", "P1Y2M3DT4H", "PT90S"],
    ["P", "PT", "P1H", "P1W2D"],
  ],
  email: [
    ["ada.l+notes@example.org"],
    ["ada", "ada..l@example.org", "ada@-example.org", `${"a".repeat(65)}@example.org`],
  ],
  "idn-email": [["ada@example.org"], ["ada"]],
  hostname: [
    ["db-1.example.org", "x"],
    ["-db", "a_b", "a".repeat(64), `${"a.".repeat(127)}a`],
  ],
  "idn-hostname": [
    ["example.org", "a--b"],
    ["a b", "a.xn--a"],
  ],
  ipv4: [["192.0.2.255"], ["192.0.2.256", "192.0.2", "192.0.02.1"]],
  ipv6: [
    ["::", "2001:db8::7", "::ffff:192.0.2.1"],
    ["1::2::3", "12345::", "1:2:3:4:5:6:7"],
  ],
  uri: [
    ["https://u@example.org:8/a%20b?c#d", "urn:a:b"],
    ["/a", "https://a b", "a:%zz"],
  ],
  iri: [["https://example.org/café?北京"], ["example.org", "a:\u202e"]],
  url: [["https://example.org/a?b"], ["mailto:a@example.org"]],
  "uri-reference": [
    ["", "../a", "#b", "//example.org"],
    ["a\\b", "#a#b"],
  ],
  "iri-reference": [["../é"], ["a\\b"]],
  "uri-template": [["/users/{id}{?page,size}"], ["/users/{id"]],
  uuid: [["0a1b2c3d-4E5F-6071-8293-a4b5c6d7e8f9"], ["0a1b2c3d4e5f60718293a4b5c6d7e8f9"]],
  "json-pointer": [
    ["", "/a~1b/0"],
    ["a", "/~2"],
  ],
  "json-pointer-uri-fragment": [["#/a%20b"], ["/a", "#/a b"]],
  "relative-json-pointer": [
    ["0#", "2/a"],
    ["01", "/a"],
  ],
  regex: [
    ["^(ab|[a-z]+)\\d{2}$", "\\b[\\w%+-]{2,64}"],
    ["a{3,2}", "(", "a**", "[z-a]"],
  ],
  byte: [
    ["", "TG9yaQ=="],
    ["TG9yaQ", "===="],
  ],
};

describe.each(FORMAT_NAMES)("%s", (format) => {
  const schema = { type: "string", format };

  test("admits the valid examples and no invalid one", () => {
    const [compiled, [valid, invalid]] = [compile(schema), EXAMPLES[format]];
    expect([...valid, ...invalid].filter((value) => admits(compiled, JSON.stringify(value)))).toEqual(valid);
  });

  test("walks end in strings that Ajv accepts, and under not in strings that it rejects", () => {
    const validate = validatorOf(schema);
    const opposite = { type: "string", not: { format } };
    const canBeNegated = !/reference|template|regex|byte/.test(format);
    for (const one of canBeNegated ? [schema, opposite] : [schema]) {
      const compiled = compile(one);
      for (let seed = 0; seed < 4; seed++) {
        const { text } = walk(compiled.matcher({ maxTokens: 60 }), wanderer(seed));
        // Ajv knows no internationalised formats, and so accepts all strings for them.
        if (!/^(idn|iri)/.test(format)) expect(validate(JSON.parse(text)), text).toBe(one === schema);
      }
    }
  });
});

test.each([
  [{ format: "colour" }, '"anything"', true],
  [{ format: "date" }, "12", true],
  [{ format: "int32" }, "2147483647", true],
  [{ format: "int32" }, "2147483648", false],
  [{ format: "int64" }, "1.5", false],
  [{ format: "date", pattern: "^2030" }, '"2030-01-01"', true],
  [{ format: "date", pattern: "^2030" }, '"2031-01-01"', false],
  [{ oneOf: [{ format: "ipv4" }, { format: "ipv6" }] }, '"::1"', true],
])("%j on %s gives %s", (schema, text, isValid) => {
  expect(admits(compile(schema), text)).toBe(isValid);
});
