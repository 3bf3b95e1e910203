// Splits a stream of server-sent events into frames, keeping their bytes so that they can be sent on unchanged.
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { UnreadableAnswer } from "./model.js";

/** A `\r` at the end of a chunk may be half of a line ending, so it does not end a frame yet. */
const BLANK_LINE = /(?:\r\n|\n|\r(?!\n))(?:\r\n|\n|\r(?=[^\n]))/g;
const OVERLAP = 3;

export class FrameSplitter {
  /** The start of the next frame, as Latin-1. Only `#tail` is searched again, so a long frame costs no more. */
  #searched = "";
  #tail = "";

  /** The size of the frame that is not complete yet. */
  get pendingBytes(): number {
    return this.#searched.length + this.#tail.length;
  }

  /** Returns the frames that this chunk completes. */
  push(chunk: Buffer): Buffer[] {
    const text = this.#tail + chunk.toString("latin1");
    const frames: Buffer[] = [];
    let start = 0;
    for (const { 0: blank, index } of text.matchAll(BLANK_LINE)) {
      frames.push(Buffer.from(this.#searched + text.slice(start, index + blank.length), "latin1"));
      this.#searched = "";
      start = index + blank.length;
    }
    const tailStart = Math.max(start, text.length - OVERLAP);
    this.#searched += text.slice(start, tailStart);
    this.#tail = text.slice(tailStart);
    return frames;
  }

  /** Returns the last frame if it has no blank line after it. Some clients still act on such a frame. */
  end(): Buffer[] {
    return this.pendingBytes > 0 ? [Buffer.from(this.#searched + this.#tail, "latin1")] : [];
  }
}

const DECODER = new TextDecoder();

/** Returns a frame's event, or undefined if it has no data. Throws if a line is not part of the format. */
export function parseFrame(frame: Buffer): EventSourceMessage | undefined {
  let message: EventSourceMessage | undefined;
  createParser({
    onEvent: (event) => {
      message = event;
    },
    onError: () => {
      throw new UnreadableAnswer("it is not an event stream");
    },
  }).feed(`${DECODER.decode(frame)}\n\n`);
  return message?.data ? message : undefined;
}
