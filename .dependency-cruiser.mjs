// A folder imports only those before it in this list, and only through their index. `record` has none, so that
// a writer or a verifier need not load its schemas.
const ROOMS = [
  "capsule",
  "record",
  "proof",
  "tpm",
  "keys",
  "anchors",
  "ledger",
  "memory",
  "constitution",
  "containment",
  "workspace",
  "snapshot",
  "sandbox",
  "egress",
  "gate",
  "client",
  "orders",
  "schema",
  "rules",
  "warden",
  "story",
  "operator",
  "fleet",
  "liaison",
  "society",
  "agent",
  "adapters",
  "report",
  "console",
  "server",
  "cli",
];

/** @param {string[]} rooms @returns {string} */
const anyOf = (rooms) => `^dist/(${rooms.join("|")})/`;

export default {
  forbidden: [
    { name: "ground-imports-no-room", from: { path: "^dist/[^/]+$" }, to: { path: "^dist/[^/]+/" } },
    ...ROOMS.slice(0, -1).map((room, index) => ({
      name: `${room}-imports-only-earlier-rooms`,
      from: { path: anyOf([room]) },
      to: { path: anyOf(ROOMS.slice(index + 1)) },
    })),
    {
      name: "only-through-the-index",
      from: { path: "^dist/([^/]+)/" },
      to: {
        path: "^dist/[^/]+/",
        pathNot: ["^dist/$1/", "^dist/record/", "^dist/[^/]+/index\\.(js|d\\.ts)$"],
      },
    },
    {
      name: "no-io-in-what-a-browser-runs",
      from: { path: anyOf(["capsule", "record", "proof", "story"]) },
      to: { dependencyTypes: ["core"] },
    },
    { name: "every-room-is-listed", from: {}, to: { path: "^dist/[^/]+/", pathNot: anyOf(ROOMS) } },
    { name: "no-cycles", from: {}, to: { circular: true } },
  ].map((rule) => ({ ...rule, severity: "error" })),
  options: { exclude: "^dist/(bin|web)/|node_modules" },
};
