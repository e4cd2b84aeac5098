import { MAX_ROW_BYTES, MAX_ROW_DEPTH, rowTooDeep, rowTooLarge } from '../limits.js';
import { excerpt, fault, type PlaceOf } from '../place.js';
import type { SizedRow } from '../types.js';
import { parseRow } from './row.js';

const WAY_OUT = 'Correct the row that starts there.';

/** For each place between rows: what it expects in words, and where each character that may come next leads. */
const GRAMMAR = {
  start: { expects: "'[', to open an array of rows", next: { '[': 'first' } },
  first: { expects: 'a row, which is an object in { }', next: { '{': 'row', ']': 'end' } },
  afterRow: { expects: "',' or ']' after a row", next: { ',': 'afterComma', ']': 'end' } },
  afterComma: { expects: 'a row, which is an object in { }', next: { '{': 'row' } },
  end: { expects: 'nothing after the array', next: {} },
} as const;
type State = keyof typeof GRAMMAR | 'row';

export async function* arrayRows(chunks: AsyncIterable<string>, placeOf: PlaceOf): AsyncGenerator<SizedRow[]> {
  const splitter = new ArraySplitter(placeOf);
  for await (const chunk of chunks) yield splitter.rowsEndingIn(chunk);
  splitter.finish();
}

/** Finds only where each row starts and ends, and on which line. JSON.parse does the rest. */
class ArraySplitter {
  private state: State = 'start';
  private line = 1;
  private rowLine = 1;
  private unfinished = '';
  private depth = 0;
  private inString = false;
  private escaped = false;

  constructor(private readonly placeOf: PlaceOf) {}

  rowsEndingIn(chunk: string): SizedRow[] {
    const rows: SizedRow[] = [];
    let rowStart = 0;
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk.charAt(at);
      if (character === '\n') this.line++;
      if (this.state !== 'row') {
        if (character.trim() === '') continue;
        this.state = this.stateAfter(this.state, chunk, at);
        this.rowLine = this.line;
        rowStart = at;
      }
      if (this.state === 'row' && this.closesRow(character)) {
        rows.push(parseRow(this.unfinished + chunk.slice(rowStart, at + 1), this.rowLine, this.placeOf, WAY_OUT));
        this.unfinished = '';
        this.state = 'afterRow';
      }
    }
    if (this.state === 'row') this.unfinished += chunk.slice(rowStart);
    if (this.unfinished.length > MAX_ROW_BYTES) {
      throw rowTooLarge(this.placeOf(this.rowLine), 'Shorten it, or close a quote or a brace that is left open.');
    }
    return rows;
  }

  finish(): void {
    if (this.state === 'end') return;
    const open = this.state === 'row' ? 'the row that starts here' : 'the array';
    throw fault(
      this.placeOf(this.rowLine),
      `the JSON ends before ${open} is closed. Add the missing quote or bracket, or export the file again.`,
    );
  }

  private stateAfter(state: keyof typeof GRAMMAR, chunk: string, at: number): State {
    const { expects, next }: { expects: string; next: Record<string, State> } = GRAMMAR[state];
    const following = next[chunk.charAt(at)];
    if (following) return following;
    throw fault(
      this.placeOf(this.line),
      `expected ${expects}, but found ${excerpt(chunk.slice(at))}. Write the JSON as [{"text": "…"}, {"text": "…"}].`,
    );
  }

  private closesRow(character: string): boolean {
    if (this.escaped) this.escaped = false;
    else if (character === '"') this.inString = !this.inString;
    else if (this.inString) this.escaped = character === '\\';
    else if (character === '}' || character === ']') return --this.depth === 0;
    else if ((character === '{' || character === '[') && ++this.depth > MAX_ROW_DEPTH) {
      throw rowTooDeep(this.placeOf(this.rowLine));
    }
    return false;
  }
}
