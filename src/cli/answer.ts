/** Prints the value under --json, and otherwise the text, on standard output. */
export type Answer = (value: unknown, text: string) => void;

export function answerer({ json }: { json?: boolean }): Answer {
  return (value, text) => {
    if (json || text) process.stdout.write(`${json ? JSON.stringify(value) : text}\n`);
  };
}
