// A log as a terminal would show it: a progress bar redraws its line, and colours are left out.

/** How far up the cursor can go. Older lines are never touched again. */
const OPEN_LINES = 100;
const MOST_CHARACTERS = 1_000_000;
/** A control sequence with its count and its letter, any other escape or control character, or plain text. */
const PIECES =
  /\x1b\[(\d*)[0-?]*[ -/]*([@-~])|\x1b\][^\x07\x1b\n]*|\x1b[ -/]*[0-~]|[\0-\x08\n-\x1f]|[^\0-\x08\n-\x1f]+/g;
/** An escape of which the rest is still to come. */
const TORN = /\x1b(\[[0-?]{0,64}|\][^\x07\x1b\n]{0,512}|[ -/]?)$/;

/**
 * Returns the function that adds a piece of the log to `output`.
 * @param {HTMLElement} output
 */
export function screen(output) {
  const [lines, open] = [[""], new Text()];
  let [row, isAtStart, torn, closedLength] = [0, true, "", 0];
  output.append(open);

  /** @param {number} rows Down, or up if negative. */
  function move(rows) {
    [row, isAtStart] = [Math.max(0, row + Math.min(rows, OPEN_LINES)), true];
    while (lines.length <= row) lines.push("");
  }

  /** @param {RegExpMatchArray} match */
  function take([piece, count, letter]) {
    if (piece === "\n") move(1);
    else if (piece === "\r" || letter === "G") move(0);
    else if (letter === "A" || letter === "F") move(-(+count || 1));
    else if (letter === "B" || letter === "E") move(+count || 1);
    else if (letter === "K" && (isAtStart || +count > 0)) lines[row] = "";
    else if (piece === "\b" && !isAtStart) lines[row] = lines[row].slice(0, -1);
    else if (piece >= " " || piece[0] === "\t")
      [lines[row], isAtStart] = [(isAtStart ? "" : lines[row]) + piece, false];
  }

  function closeOldLines() {
    const closed = lines.splice(0, Math.min(row, lines.length - OPEN_LINES));
    const text = closed.map((line) => `${line}\n`).join("");
    row -= closed.length;
    closedLength += text.length;
    if (text) open.before(text);
    while (closedLength > MOST_CHARACTERS && output.firstChild !== open.previousSibling) {
      closedLength -= output.firstChild?.textContent?.length ?? 0;
      output.firstChild?.remove();
    }
  }

  return (/** @type {string} */ added) => {
    const text = torn + added;
    torn = text.match(TORN)?.[0] ?? "";
    for (const match of text.slice(0, text.length - torn.length).matchAll(PIECES)) take(match);
    closeOldLines();
    // Only what differs is replaced, so that a selection above it survives.
    const [before, after] = [open.data, lines.join("\n").slice(-MOST_CHARACTERS)];
    let same = 0;
    while (same < before.length && before[same] === after[same]) same += 1;
    open.replaceData(same, before.length, after.slice(same));
  };
}
