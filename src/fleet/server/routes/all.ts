import type { Credentials } from "../credentials.js";
import type { Route } from "../route.js";
import { ENROLMENT_ROUTES } from "./enrolment.js";
import { INGEST_ROUTES } from "./ingest.js";
import { ORDER_ROUTES } from "./orders.js";
import { QUERY_ROUTES } from "./queries.js";
import { REPORT_ROUTES } from "./reports.js";
import { withServiceRoutes } from "./service.js";

export function allRoutes(credentials: Credentials): Route[] {
  const routes = [ENROLMENT_ROUTES, ORDER_ROUTES, INGEST_ROUTES, REPORT_ROUTES, QUERY_ROUTES].flat();
  return withServiceRoutes(routes, credentials);
}
