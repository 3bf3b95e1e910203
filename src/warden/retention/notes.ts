// Each run that leaves conversations or a snapshot behind has a note, which says when they expire and which
// conversations are the run's. The expiry is in the file's name, so one listing shows whether anything is
// due.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { withDiskFullError, writeDurably } from "../../base/files.js";
import { readStored, type StoredFormat } from "../../base/stored.js";

const FILE_NAME = /^([\w-]+)\.(\d+)\.json$/;
const CONVERSATION = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const CONVERSATIONS_MAX = 1000;
const FORMAT: StoredFormat<RunSpan> = {
  version: 1,
  code: "FILE_UNREADABLE",
  remedy: "remove it",
  isValid: ({ conversations }) => Array.isArray(conversations),
};

/** How long a host may have gone on writing after the last record of a run that crashed. */
export const UNRECORDED_MS = 1500;

/** When a run took place, and which of a coding agent's conversations it took part in. */
export interface RunSpan {
  /** The coding agent whose profile applied. */
  readonly host?: string | undefined;
  readonly startedMs: number;
  /** Missing while the run is live, and if it crashed. */
  readonly endedMs?: number | undefined;
  /** The ids that the host's hooks reported. */
  readonly conversations: readonly string[];
}

export interface NoteFile {
  /** A run's id, or the name of a reminder. */
  readonly name: string;
  readonly expiresMs: number;
  /** Returns undefined if another process has just removed the note. */
  read(): RunSpan | undefined;
  remove(): void;
}

/** Lists the agent's notes. Returns undefined if none was ever written. */
export function listNotes(agentFolder: string): NoteFile[] | undefined {
  const folder = notesFolder(agentFolder);
  if (!existsSync(folder)) return undefined;
  return readdirSync(folder).flatMap((file) => {
    const [, name, expires] = FILE_NAME.exec(file) ?? [];
    const path = join(folder, file);
    if (name === undefined) return [];
    return {
      name,
      expiresMs: Number(expires),
      read: () => readStored(path, FORMAT),
      remove: () => removeNote(path),
    };
  });
}

export function notesFolder(agentFolder: string): string {
  return join(agentFolder, "retention");
}

/**
 * Writes a note and returns its path. Without a `span` it is a reminder, which only makes the expiry run at
 * that time.
 */
export function writeNote(
  agentFolder: string,
  name: string,
  expiresMs: number,
  span: RunSpan = { startedMs: 0, conversations: [] },
): string {
  const path = join(notesFolder(agentFolder), `${name}.${Math.ceil(expiresMs)}.json`);
  writeDurably(path, JSON.stringify({ version: FORMAT.version, ...span }));
  return path;
}

/** Keeps the note of a live run up to date. */
export class RetentionNote {
  readonly #startedMs = Date.now();
  readonly #conversations = new Set<string>();
  #path: string | undefined;

  constructor(
    private readonly agentFolder: string,
    private readonly run: {
      readonly id: string;
      readonly host: string | undefined;
      readonly retentionMs: number;
    },
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.#write(undefined);
  }

  /**
   * The id comes from the agent. A false one can only tie this run to a file that the agent could rewrite
   * anyway.
   */
  addConversation(id: string): void {
    if (
      !CONVERSATION.test(id) ||
      this.#conversations.has(id) ||
      this.#conversations.size >= CONVERSATIONS_MAX
    )
      return;
    this.#conversations.add(id);
    this.#write(undefined);
  }

  /** Notes the end of the run, from which the retention period counts. */
  end(): void {
    this.#write(Date.now());
  }

  /** A full disk must not stop the run. Files that no note covers expire by their own age. */
  #write(endedMs: number | undefined): void {
    const { id, host, retentionMs } = this.run;
    const span = { host, startedMs: this.#startedMs, endedMs, conversations: [...this.#conversations] };
    try {
      const path = writeNote(this.agentFolder, id, Date.now() + retentionMs, span);
      if (this.#path && this.#path !== path) removeNote(this.#path);
      this.#path = path;
    } catch (error) {
      this.onFailure(error);
    }
  }
}

function removeNote(path: string): void {
  withDiskFullError(path, () => rmSync(path, { force: true }));
}
