import { z } from "zod";
import { ownVersion } from "../../base/installation.js";
import { isText, type Route } from "./route.js";
import { FAILURE } from "./shapes.js";

function schemaOf(shape: z.ZodType, io: "input" | "output"): z.core.JSONSchema.JSONSchema {
  const { $schema: _, ...schema } = z.toJSONSchema(shape, { io });
  return schema;
}

function contentOf(shape: z.ZodType, io: "input" | "output"): object {
  return { [isText(shape) ? "text/plain" : "application/json"]: { schema: schemaOf(shape, io) } };
}

function parametersOf({ input, path }: Route): object[] {
  const { properties = {}, required = [] } = input ? schemaOf(input, "input") : {};
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    in: path.includes(`{${name}}`) ? "path" : "query",
    required: required.includes(name),
    schema,
  }));
}

export function describeRoutes(routes: readonly Route[], urls: readonly string[]): object {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const { method, path, summary, roles, body, answer } = route;
    const operation = {
      operationId: `${method.toLowerCase()}${path.replace(/\W+/g, "_").replace(/_$/, "")}`,
      summary,
      description: `Roles: ${roles.join(", ")}.`,
      parameters: parametersOf(route),
      ...(body && { requestBody: { required: true, content: contentOf(body, "input") } }),
      responses: {
        200: { description: "Done.", content: contentOf(answer, "output") },
        default: { description: "Refused, or not possible now.", content: contentOf(FAILURE, "output") },
      },
    };
    paths[path] = { ...paths[path], [method.toLowerCase()]: operation };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Lorica overseer", version: ownVersion() },
    servers: urls.map((url) => ({ url })),
    security: [{ svid: [] }],
    components: {
      securitySchemes: {
        svid: { type: "mutualTLS", description: "An X.509-SVID, which names the tenant and the role." },
      },
    },
    paths,
  };
}
