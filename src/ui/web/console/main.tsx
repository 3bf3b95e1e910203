import "../shared/base.css";
import "./console.css";
import { render, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { shortId } from "../../../record/describe/phrases.js";
import type { Overview } from "../../console/model.js";
import { Text } from "../shared/parts.js";
import { Announcer } from "./acts.js";
import { AgentPage } from "./agent.js";
import { enter, type Failure, useLoaded } from "./api.js";
import { Front, needsIn } from "./front.js";
import { Empty, Trouble } from "./pieces.js";
import { linkTo, usePlace } from "./places.js";

const RELOAD_EVERY_MS = 1000;

/** `turnedAway` is why the link's token was refused, if it was. */
function Console({ turnedAway }: { turnedAway: Failure | undefined }): VNode {
  const [, name, ...place] = usePlace();
  const { value: overview, failure } = useLoaded<Overview>("api/overview", RELOAD_EVERY_MS);
  const agent = overview?.agents.find((each) => each.name === name);
  const run = place[0] === "run" ? place[1] : undefined;
  const needs = overview ? needsIn(overview) : 0;
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${needs > 0 ? `(${needs}) ` : ""}Lorica`;
  }, [needs]);
  // The link that led here has gone, and a keyboard would be left nowhere.
  useEffect(() => main.current?.focus({ preventScroll: true }), [name, run]);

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
          {run && <Text>{`run ${shortId(run)}`}</Text>}
        </nav>
        <div class="row small">
          {name && needs > 0 && (
            <a class="badge warn" href="#/">
              {needs} for you
            </a>
          )}
          <span class="quiet">{overview && <Text>{overview.place}</Text>}</span>
        </div>
      </header>
      <main ref={main} tabIndex={-1} class="stack loose">
        {failure && !overview && (
          <h1>{failure.code === "CONSOLE_LOCKED" ? "The console is locked" : "The console cannot start"}</h1>
        )}
        {failure && <Trouble failure={(failure.code === "CONSOLE_LOCKED" && turnedAway) || failure} />}
        {!overview && !failure && <Empty>Loading…</Empty>}
        {overview && !name && <Front overview={overview} />}
        {overview && agent && <AgentPage key={name} overview={overview} agent={agent} place={place} />}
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

void enter()
  .then(
    () => undefined,
    (failure: Failure) => failure,
  )
  .then((turnedAway) => render(<Console turnedAway={turnedAway} />, document.body));
