import fc from "fast-check";

const text = fc.oneof(
  fc.string({ unit: "binary", maxLength: 6 }),
  fc.string({
    unit: fc.constantFrom(...'a{}[]"\\/\n\t\b\f\r\0\x1f\x7f\u2028\uff5e\uffff🌱😀', "9", "10", "__proto__"),
    maxLength: 4,
  }),
);

const finite = fc.oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), fc.integer());

/** Numbers as people and programs spell them. */
const numberToken = fc.oneof(
  fc.bigInt().map(String),
  finite.map(String),
  finite.map((value) => value.toExponential()),
  fc.tuple(fc.integer(), fc.integer({ min: -30, max: 30 })).map(([digits, power]) => `${digits}.50E${power}`),
  fc.constantFrom("-0", "-0.0", "1e16", "9999999999999998.0", "0.0001", "0.00009999", "1e-400"),
);

/** JSON text that has a canonical form. */
export const jsonText: fc.Arbitrary<string> = fc.letrec<{ value: string }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    numberToken,
    text.map((value) => JSON.stringify(value)),
    fc.constantFrom("true", "false", "null"),
    fc.array(tie("value"), { maxLength: 4 }).map((items) => `[ ${items.join(" ,\n")}]`),
    fc
      .uniqueArray(fc.tuple(text, tie("value")), { selector: ([key]) => key, maxLength: 6 })
      .map((members) => `{${members.map(([key, value]) => `${JSON.stringify(key)}:\t${value}`).join(",")}}`),
  ),
})).value;

/** JavaScript values of every kind, lone surrogates included. */
export const anyValue: fc.Arbitrary<unknown> = fc.anything({
  key: fc.oneof(text, fc.constantFrom("\ud83d", "\udc00", "toJSON")),
  stringUnit: fc.integer({ min: 0, max: 0xffff }).map((unit) => String.fromCharCode(unit)),
  maxDepth: 3,
  withBigInt: true,
  withBoxedValues: true,
  withDate: true,
  withMap: true,
  withNullPrototype: true,
  withSet: true,
  withTypedArray: true,
});
