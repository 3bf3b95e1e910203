// Each folder imports only the folders before it in this list.
const FOLDERS = [
  "base",
  "record",
  "ledger",
  "policy",
  "schema",
  "memory",
  "sandbox",
  "warden",
  "agents",
  "fleet",
  "ui",
];

/** @param {string[]} folders @returns {string} */
const anyOf = (folders) => `^dist/(${folders.join("|")})/`;

export default {
  forbidden: [
    ...FOLDERS.slice(0, -1).map((folder, index) => ({
      name: `${folder}-imports-only-earlier-folders`,
      from: { path: anyOf([folder]) },
      to: { path: anyOf(FOLDERS.slice(index + 1)) },
    })),
    { name: "record-does-no-io", from: { path: anyOf(["record"]) }, to: { dependencyTypes: ["core"] } },
    { name: "every-folder-is-listed", from: {}, to: { path: "^dist/", pathNot: anyOf(FOLDERS) } },
    { name: "no-cycles", from: {}, to: { circular: true } },
  ].map((rule) => ({ ...rule, severity: "error" })),
  options: { exclude: "^dist/(bin|web)/|node_modules" },
};
