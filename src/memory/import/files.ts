import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readText } from "../../base/text.js";
import { LABEL_CHARACTERS_MAX } from "../capture.js";
import { parseChat } from "./chat.js";
import { type PreparedMemory, prepareMemory, unreadableError } from "./importer.js";
import { dayOfNote, parseNote } from "./notes.js";

const FILE_BYTES_MAX = 256_000_000;
const NOTE = /\.(?:md|markdown|txt)$/i;
const CHAT = /\.(?:jsonl|ndjson)$/i;

/**
 * Reads and validates all files before anything is added, so one bad file cancels the import. `-` reads a
 * chat from standard input.
 */
export async function readMemories(paths: readonly string[]): Promise<PreparedMemory[]> {
  const files: PreparedMemory[][] = [];
  for (const { path, name } of paths.flatMap(listFiles)) {
    if (/\.car$/i.test(path))
      throw new LoricaError(
        "USAGE",
        `${path} holds encrypted blocks`,
        "lorica memory restore --car reads those",
      );
    const text = await readText(path, FILE_BYTES_MAX);
    const session = name.normalize().slice(-LABEL_CHARACTERS_MAX);
    const isNote = NOTE.test(name);
    const found = isNote
      ? [
          {
            session,
            isTimeGuessed: true,
            messages: parseNote(text, dayOfNote(text, name) ?? statSync(path).mtime),
          },
        ]
      : parseChat(text, path, session);
    files.push(found.flatMap((memory) => prepareMemory(memory, path)));
  }
  const all = files.flat();
  if (all.length === 0) throw unreadableError(paths.join(", "), "there is no message or note in it");
  return all;
}

/**
 * Returns the file itself, or the notes and chats under a folder. Hidden entries and symbolic links are
 * skipped.
 */
function listFiles(path: string): { path: string; name: string }[] {
  const within = (folder: string): { path: string; name: string }[] =>
    readdirSync(join(path, folder), { withFileTypes: true })
      .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .flatMap((entry) => {
        const name = folder ? `${folder}/${entry.name}` : entry.name;
        if (entry.isDirectory()) return within(name);
        return entry.isFile() && (NOTE.test(name) || CHAT.test(name)) ? { path: join(path, name), name } : [];
      });
  try {
    return path !== "-" && statSync(path).isDirectory() ? within("") : [{ path, name: basename(path) }];
  } catch (error) {
    throw unreadableError(path, errorMessage(error));
  }
}
