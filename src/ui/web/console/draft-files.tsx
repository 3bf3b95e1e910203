// One group of a draft's files: a page at a time, each with a tick box, and a diff that is loaded when it is opened.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { formatThousands, printable } from "../../../base/display.js";
import type { FileGroup } from "../../../warden/drafts/listing.js";
import type { DraftFile, Excerpt } from "../../console/api-types.js";
import { Text } from "../shared/components.js";
import { get, useRequest } from "./api.js";
import { FileTitle, Patch } from "./changes.js";
import { Panel, WhenLoaded } from "./components.js";
import { countTicked, isTicked, type Ticks, withTick } from "./ticks.js";

/** In a group of at most this many files, the diffs start out expanded. */
const OPEN_FILES = 8;

interface GroupProps {
  /** The draft's path in the API. */
  readonly path: string;
  readonly fingerprint: string;
  readonly group: FileGroup;
  readonly files: Excerpt<DraftFile>;
  readonly title: string;
  readonly children?: ComponentChildren;
  readonly ticks: Ticks;
  /** Undefined if nothing can be ticked now. */
  readonly onTicks: ((ticks: Ticks) => void) | undefined;
}

export function DraftFiles({
  path,
  fingerprint,
  group,
  files,
  title,
  children,
  ticks,
  onTicks,
}: GroupProps): VNode | null {
  const { first, total } = files;
  const [from, setFrom] = useState(0);
  const query = (position: number): string =>
    new URLSearchParams({ fingerprint, group, position: String(position) }).toString();
  const page = useRequest(
    async () => (from === 0 ? first : get<DraftFile[]>(`${path}/files?${query(from)}`)),
    from,
  );
  if (total === 0) return null;
  const isAllTicked = countTicked(ticks) === total;
  const tickAll = onTicks && group !== "protected" && total > 1 && (
    <label class="check">
      <input
        type="checkbox"
        checked={isAllTicked}
        onChange={() => onTicks(isAllTicked ? [] : [[0, total - 1]])}
      />
      {`Tick all ${formatThousands(total)} ${group}`}
    </label>
  );
  const to = Math.min(total, from + first.length);
  return (
    <Panel title={title} aside={tickAll}>
      {children && <p class="quiet">{children}</p>}
      {total > first.length && (
        <nav class="row" aria-label={`Pages of ${group} files`}>
          <button type="button" disabled={from === 0} onClick={() => setFrom(from - first.length)}>
            Previous
          </button>
          <button type="button" disabled={to === total} onClick={() => setFrom(to)}>
            Next
          </button>
          <span class="quiet">{`${formatThousands(from + 1)} to ${formatThousands(to)} of ${formatThousands(total)}`}</span>
        </nav>
      )}
      <WhenLoaded of={page}>
        {(shown) => (
          <ul class="lines files">
            {shown.map((file, at) => (
              <li key={from + at} class="check">
                {onTicks && (
                  <input
                    type="checkbox"
                    aria-label={`Tick ${printable(file.name)}`}
                    checked={isTicked(ticks, from + at)}
                    onChange={({ currentTarget }) =>
                      onTicks(withTick(ticks, from + at, currentTarget.checked))
                    }
                  />
                )}
                <FileDiff
                  file={file}
                  path={`${path}/patch?${query(from + at)}`}
                  startsOpen={group !== "ignored" && total <= OPEN_FILES}
                />
              </li>
            ))}
          </ul>
        )}
      </WhenLoaded>
    </Panel>
  );
}

function FileDiff({ file, path, startsOpen }: { file: DraftFile; path: string; startsOpen: boolean }): VNode {
  const [isOpen, setOpen] = useState(startsOpen);
  return (
    <details class="grow" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <FileTitle name={file.name} how={file.how} />{" "}
        {file.protection && (
          <span class="quiet small">
            <Text>{`(${file.protection})`}</Text>
          </span>
        )}
      </summary>
      {isOpen && <LoadedPatch path={path} />}
    </details>
  );
}

function LoadedPatch({ path }: { path: string }): VNode {
  return (
    <WhenLoaded of={useRequest(() => get<string[]>(path), path)}>
      {(lines) => <Patch lines={lines} />}
    </WhenLoaded>
  );
}
