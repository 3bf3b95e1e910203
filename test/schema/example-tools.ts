import { createWorld } from "../support/world.js";

export const TOOLS = [
  { name: "status", description: "Tells how things stand", inputSchema: { type: "object", properties: {} } },
  {
    name: "deploy",
    description: "Ships the build",
    inputSchema: {
      type: "object",
      properties: { to: { $ref: "#/$defs/Place" }, force: { type: "boolean" } },
      required: ["to"],
      additionalProperties: false,
      $defs: { Place: { type: "string", enum: ["live", "staging"] } },
    },
  },
  {
    name: "wait",
    description: "Waits for some seconds",
    inputSchema: {
      $schema: "http://json-schema.org/draft-04/schema#",
      type: "object",
      properties: { seconds: { $ref: "#/definitions/Place" } },
      required: ["seconds"],
      additionalProperties: false,
      definitions: { Place: { type: "integer", minimum: 0, exclusiveMinimum: true, maximum: 9 } },
    },
  },
  { name: "wipe", description: "Removes everything", inputSchema: { type: "object" } },
];

export const TOOL_POLICY = {
  allow: ["status", "w*"],
  ask: ["deploy"],
  deny: ["wipe"],
  schemas: { deploy: { properties: { to: { enum: ["staging"] }, force: false } } },
};

/** Options for `actionSchema`, with a constitution stored where no agent can write, so it need not be trusted first. */
export function underPolicy(constitution: object, world = createWorld()) {
  const policy = world.write(`${world.root}/policy.yaml`, JSON.stringify(constitution));
  return { policy, home: world.home, agent: "ada" };
}
