// The entry point of the console's page: signs in, polls the overview and shows the view that the URL names.
import "../shared/base.css";
import "./console.css";
import { render, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { shortId } from "../../../record/describe/phrases.js";
import type { ConsoleOverview } from "../../console/api-types.js";
import { Text } from "../shared/components.js";
import { Announcer } from "./actions.js";
import { AgentPage } from "./agent.js";
import { type ApiError, signIn, useLoaded } from "./api.js";
import { Empty, ErrorNotice } from "./components.js";
import { countPending, OverviewPage } from "./overview.js";
import { linkTo, useRoute } from "./router.js";

const RELOAD_EVERY_MS = 1000;

/** `signInError` is set if the link's token was refused. */
function Console({ signInError }: { signInError: ApiError | undefined }): VNode {
  const [, name, ...route] = useRoute();
  const { value: overview, failure } = useLoaded<ConsoleOverview>("api/overview", RELOAD_EVERY_MS);
  const agent = overview?.agents.find((each) => each.name === name);
  const [kind, id] = route;
  const item = id && (kind === "run" || kind === "draft") ? `${kind} ${shortId(id)}` : undefined;
  const pending = overview ? countPending(overview) : 0;
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${pending > 0 ? `(${pending}) ` : ""}Lorica`;
  }, [pending]);
  // After navigating, the link that had the focus is gone, so move the focus for keyboard users.
  useEffect(() => main.current?.focus({ preventScroll: true }), [name, item]);

  return (
    <>
      <header class="row apart">
        <nav class="row crumbs" aria-label="Where you are">
          <a class="brand" href="#/">
            Lorica
          </a>
          {name && (
            <a href={linkTo("agent", name)}>
              <Text>{name}</Text>
            </a>
          )}
          {item && <Text>{item}</Text>}
        </nav>
        <div class="row small">
          {name && pending > 0 && (
            <a class="badge warn" href="#/">
              {pending} to review
            </a>
          )}
          <span class="quiet">{overview && <Text>{overview.place}</Text>}</span>
        </div>
      </header>
      <main ref={main} tabIndex={-1} class="stack loose">
        {failure && !overview && (
          <h1>{failure.code === "CONSOLE_LOCKED" ? "The console is locked" : "The console cannot start"}</h1>
        )}
        {failure && <ErrorNotice failure={(failure.code === "CONSOLE_LOCKED" && signInError) || failure} />}
        {!overview && !failure && <Empty>Loading…</Empty>}
        {overview && !name && <OverviewPage overview={overview} />}
        {overview && agent && <AgentPage key={name} overview={overview} agent={agent} route={route} />}
        {overview && name && !agent && (
          <h1>
            There is no agent <Text>{name}</Text>
          </h1>
        )}
      </main>
      <Announcer />
    </>
  );
}

void signIn()
  .then(
    () => undefined,
    (failure: ApiError) => failure,
  )
  .then((signInError) => render(<Console signInError={signInError} />, document.body));
