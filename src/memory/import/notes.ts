import type { Message } from "../model.js";

/**
 * Roughly the input limit of an embedding model. Longer passages are split between paragraphs, or else
 * between lines.
 */
const PASSAGE_CHARACTERS = 1000;

/**
 * Splits a Markdown or text note into passages that together contain every line. Each heading starts a new
 * passage.
 */
export function parseNote(text: string, time: Date | string): Message[] {
  const passages: string[] = [];
  let passage = "";
  let hasBody = false;
  let fence = "";
  for (const line of text.split("\n")) {
    const isHeading = !fence && /^#{1,6}\s/.test(line);
    const isBreak = !fence && line.trim() === "" && passage.length > PASSAGE_CHARACTERS / 2;
    if (hasBody && (isHeading || isBreak || passage.length > PASSAGE_CHARACTERS * (fence ? 4 : 1))) {
      passages.push(passage);
      [passage, hasBody] = ["", false];
    }
    passage += `${line}\n`;
    hasBody ||= !isHeading && line.trim() !== "";
    const marks = /^ {0,3}(`{3,}|~{3,})/.exec(line)?.[1];
    if (marks && !fence) fence = marks;
    else if (marks?.startsWith(fence)) fence = "";
  }
  return [...passages, passage]
    .filter((each) => each.trim() !== "")
    .map((each) => ({ role: "note", time, content: each.replace(/^\s*\n/, "").trimEnd() }));
}

/** Returns the date in a note's front matter or, as with daily notes, in its file name. */
export function dayOfNote(text: string, name: string): string | undefined {
  const frontMatter = /^\s*--- *\n(.{0,4000}?)\n---/s.exec(text)?.[1] ?? "";
  const day = /^date: *["']?(\d{4}-\d\d-\d\d)/m.exec(frontMatter)?.[1] ?? /\d{4}-\d\d-\d\d/.exec(name)?.[0];
  return day && new Date(day).toJSON()?.startsWith(day) ? day : undefined;
}
