import { z } from "zod";
import { ownVersion } from "../../base/installation.js";
import { isText, type Route } from "./route.js";
import { ERROR_RESPONSE } from "./schemas.js";

function schemaOf(zodSchema: z.ZodType, io: "input" | "output"): z.core.JSONSchema.JSONSchema {
  const { $schema: _, ...schema } = z.toJSONSchema(zodSchema, { io });
  return schema;
}

function contentOf(zodSchema: z.ZodType, io: "input" | "output"): object {
  return { [isText(zodSchema) ? "text/plain" : "application/json"]: { schema: schemaOf(zodSchema, io) } };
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

/** Builds the OpenAPI 3.1 document from the route table. */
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
        200: { description: "Success.", content: contentOf(answer, "output") },
        default: {
          description: "The request was refused, or cannot be served now.",
          content: contentOf(ERROR_RESPONSE, "output"),
        },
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
