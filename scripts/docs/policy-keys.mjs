// The reference page of policy keys, from the table that the parser uses.
import { KEYS, sectionEntries } from "../../dist/policy/constitution/keys.js";
import { describeDefault } from "../../dist/policy/constitution/schema.js";

const INTRODUCTION = `# Policy keys

Every key of \`lorica.yaml\`, with the flag of \`lorica run\` that sets it. All sections are optional.
[The constitution](../guides/constitution.md) explains how files and flags combine, and how a file is trusted.

| Type | Written as |
|---|---|
| boolean | \`true\` or \`false\`. \`yes\`, \`no\`, \`on\` and \`off\` work too |
| integer | Digits. Counts of calls, tokens and files may contain \`_\`, as in \`2_000_000\` |
| number | Digits with an optional decimal point and no currency sign, such as \`2.50\` |
| duration | Numbers with the units \`ms\`, \`s\`, \`m\`, \`h\` or \`d\`, such as \`90s\` or \`1h30m\`. At most \`24d\`, unless the key says otherwise |
| size | A number with a unit, such as \`512M\`, \`2GB\` or \`1.5GiB\`. Every unit is a power of 1024 |
| path | An absolute path, a relative path, or one that starts with \`~/\`. See [paths](../guides/constitution.md#paths) |
| host | A name, \`*.name\` or an address, with an optional \`:PORT\`. See [hosts](../guides/constitution.md#hosts) |
| command | A list of a program and its arguments. No shell is involved |
| URL | An \`https\` URL without a login. Plain \`http\` is allowed only for a loopback address |

An empty default means that a list or a mapping is empty, or that the limit or feature is off.`;

/** The table of one section's keys, or of the keys at the top of the file. @param {string} [section] */
function tableOf(section) {
  const rows = Object.entries(KEYS)
    .filter(([, key]) => key.section === section)
    .map(([name, key]) => {
      const flag = key.flag ? `\`${key.flag}\`${key.flagSets ? ` sets \`${key.flagSets}\`` : ""}` : "";
      const meaning = key.description + (key.guide ? ` [More](../${key.guide})` : "");
      const cells = [
        `\`${name.replace("*", "NAME")}\``,
        key.type.label,
        describeDefault(key) ?? "",
        flag,
        meaning,
      ];
      return `| ${cells.join(" | ")} |`;
    });
  return ["| Key | Type | Default | Flag | Meaning |", "|---|---|---|---|---|", ...rows].join("\n");
}

/** @returns {Promise<string>} */
export async function render() {
  const sections = sectionEntries().flatMap(([name, { description, guide }]) => [
    `## \`${name}\``,
    `${description} See [the guide](../${guide}).`,
    tableOf(name),
  ]);
  return `${[INTRODUCTION, "## Top level", tableOf(), ...sections].join("\n\n")}\n`;
}
