// What `--help` shows below the flags.

const EXAMPLES: Record<string, [command: string, does: string][]> = {
  millrace: [
    ['init', 'write a working example here'],
    ['run tickets.csv --out results.csv --simulate', 'a dry run, with no key'],
    ['run tickets.csv --out results.csv --budget 5', 'the real thing; run it again to resume'],
    ['run --help', "a command's flags, and more examples"],
  ],
  run: [
    ['run tickets.csv --out results.csv --limit 10', 'try ten rows; the full run reuses them'],
    ['run tickets.csv --out results.csv --budget 5', 'all of them; run it again to resume'],
    ['run tickets.csv --out results.csv --batch-api --deadline 12h', 'at half price'],
    ['run rows.csv --out out.jsonl --model gpt-6-luna --prompt "Summarise: {{text}}"', 'with no config'],
  ],
  submit: [['submit tickets.csv --batch march --priority 1', 'queue it ahead of other batches']],
  worker: [['worker --redis redis://localhost:6379 --metrics-port 9464', 'one of a fleet']],
  serve: [
    ['serve --simulate', 'see the page at http://127.0.0.1:8080, with no key'],
    ['serve --redis redis://localhost:6379 --no-worker', 'take tasks for a fleet'],
  ],
  estimate: [
    ['estimate tickets.csv', 'from the file alone'],
    ['estimate tickets.csv --sample 20', 'from twenty real rows'],
  ],
  compare: [
    ['compare tickets.csv --models cheap,strong', 'how often they agree, and what each costs'],
    ['compare tickets.csv --jobs old,new --no-reference', 'where two prompts differ'],
    ['compare tickets.csv --pack 20', 'packed against unpacked'],
    ['compare labelled.csv --gold category --report compare.html', 'against your own labels'],
  ],
  diff: [['diff march march-reworded --out changed.csv', 'what a new prompt changed']],
  tune: [
    ['tune tickets.csv --budget 2', 'agree with the strong model on 95% of rows'],
    ['tune labelled.csv --gold category --target 0.98', 'keep 98% of its accuracy'],
  ],
  results: [
    ['results march --wait --out results.csv', 'once the batch is finished'],
    ['results march --only failed --out -', 'the failures so far'],
  ],
  inspect: [['inspect march 17', 'row 17 of the batch march']],
  find: [
    ['find --key T-77', 'what happened to ticket T-77'],
    ['find "blue kettle" --batch march', 'the rows that hold a phrase'],
  ],
  costs: [['costs --by customer --since 7d', "a week's costs, by the job's tag customer"]],
  completion: [
    ['completion bash > ~/.millrace.bash', 'then add to ~/.bashrc: source ~/.millrace.bash'],
    ['completion zsh > ~/.millrace.zsh', 'then add to ~/.zshrc, after compinit: source ~/.millrace.zsh'],
    ['completion fish > ~/.config/fish/completions/millrace.fish', 'fish loads it from there'],
  ],
  retry: [
    ['retry march', 'every failed row of the batch'],
    ['retry --job triage --code timeout --since 2h', 'what an incident broke'],
  ],
};

/** Nothing for a command that has none. */
export function examplesOf(command: string): string {
  const examples = (EXAMPLES[command] ?? []).map(([line, does]) => `\n  # ${does}\n  millrace ${line}`);
  return examples.length > 0 ? `\nExamples:${examples.join('')}` : '';
}
