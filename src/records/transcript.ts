// What a call sent, in a form that does not repeat what the store holds already: the job's system prompt, the row's
// prompt, the earlier turns of a conversation, and the replies and tool results that are in the journal.
import { isDeepStrictEqual } from 'node:util';
import type { Message } from '../core/run.js';
import type { JournalEntry, Reply, ToolOutcome } from './journal.js';

/** The texts that can be told from the job and the row. */
export interface Known {
  system?: string;
  prompt?: string;
}

export interface Sent {
  /** The job that the known texts come from. */
  definition: string;
  /** It starts with all the messages of the call that had this hash. */
  after?: string;
  /** Absent where they are the known texts and nothing else, as in most first calls. */
  messages?: Abridged[];
  /** The hashes of those of the task that went with it. */
  attachments?: string[];
}

/**
 * One with `starts` has lost that known text from its front, and one with `ends` the result of that tool step from its
 * end. One with `is` is the reply of that step.
 */
type Abridged = Message & { starts?: keyof Known; ends?: string; is?: string };

/** A shorter result costs less than the name of its step. */
const LEAST_CHARS_TO_REFER = 40;

export interface EarlierCall {
  hash: string;
  messages: Message[];
}

function openingOf({ system, prompt = '' }: Known): Message[] {
  const user: Message = { role: 'user', content: prompt };
  return system ? [{ role: 'system', content: system }, user] : [user];
}

/** `entries` are those before the call. */
export function abridge(
  messages: Message[],
  known: Known,
  entries: JournalEntry[],
  earlier?: EarlierCall,
): Omit<Sent, 'definition'> {
  const usual = openingOf(known);
  const isUsual = ({ role, content }: Message, at: number) => role === usual[at]?.role && content === usual[at].content;
  if (known.prompt && messages.length === usual.length && messages.every(isUsual)) return {};
  const continues = earlier?.messages.every((message, index) => isDeepStrictEqual(message, messages[index]));
  const own = (continues ? messages.slice(earlier?.messages.length) : messages).map((message): Abridged => {
    if (message.role === 'assistant') return asReply(message, entries);
    if (message.role === 'tool') return withoutResult(message, entries);
    const starts: keyof Known = message.role === 'system' ? 'system' : 'prompt';
    const text = known[starts];
    return text && message.content.startsWith(text)
      ? { role: message.role, starts, content: message.content.slice(text.length) }
      : message;
  });
  return continues ? { after: earlier?.hash, messages: own } : { messages: own };
}

function asReply(message: Message, entries: JournalEntry[]): Abridged {
  const last = entries.findLast((entry) => entry.type === 'reply');
  return last && isDeepStrictEqual(last.reply.message, message)
    ? { role: 'assistant', content: null, is: last.step }
    : message;
}

function withoutResult(message: Message & { role: 'tool' }, entries: JournalEntry[]): Abridged {
  const { content } = message;
  const source = entries.findLast(
    (entry): entry is ToolOutcome =>
      entry.type === 'tool' && entry.result.text.length >= LEAST_CHARS_TO_REFER && content.endsWith(entry.result.text),
  );
  return source && source === latest<ToolOutcome>(entries, 'tool', source.step)
    ? { ...message, content: content.slice(0, -source.result.text.length), ends: source.step }
    : message;
}

const latest = <Entry extends Reply | ToolOutcome>(entries: JournalEntry[], type: Entry['type'], step: string) =>
  entries.findLast((entry): entry is Entry => entry.type === type && entry.step === step);

/** The messages that a call added to the conversation, whole. `entries` are those before the call. */
export function restore({ messages }: Sent, known: Known, entries: JournalEntry[]): Message[] {
  if (!messages) return openingOf(known);
  return messages.map(({ starts, ends, is, ...message }) => {
    if (is !== undefined) return latest<Reply>(entries, 'reply', is)?.reply.message ?? message;
    if (!starts && ends === undefined) return message;
    const result = ends === undefined ? undefined : latest<ToolOutcome>(entries, 'tool', ends)?.result.text;
    return { ...message, content: `${(starts && known[starts]) ?? ''}${message.content}${result ?? ''}` };
  });
}
