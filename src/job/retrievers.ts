import type { Job, ToolDeclaration } from '../core/job.js';
import { membersOf, type Reading } from '../schema/index.js';

/** What a search of documents says when it finds nothing, which `rag` must not take for a passage. */
export const NO_MATCH = 'No passages match.';

/** Names a `docs` tool's vectors in the store. */
export const knowledgeBaseId = ({ name, folder }: { name: string; folder: string }): string => `${name} ${folder}`;

export interface Retriever {
  tool: string;
  /** The argument that takes the query. */
  argument: string;
}

type Searcher = Pick<Job, 'tools' | 'retrieval'>;

/** The tool that the job names for retrieval, or else those that say that they retrieve. */
export function knowledgeBasesOf({ tools, retrieval }: Searcher): ToolDeclaration[] {
  const named = tools.filter(({ name }) => name === retrieval?.tool);
  return named.length > 0 ? named : tools.filter(({ retrieves }) => retrieves);
}

/** What `rag` searches: the job's knowledge bases, or else its only tool. */
export function retrieversOf(job: Searcher): Reading<Retriever[]> {
  const bases = knowledgeBasesOf(job);
  if (bases.length === 0 && job.tools.length !== 1) {
    return {
      complaint: "'rag' needs a knowledge base. Add a docs tool, or name the tool to search in retrieval.tool.",
    };
  }
  const retrievers: Retriever[] = [];
  for (const tool of bases.length > 0 ? bases : job.tools) {
    if (tool.acts) {
      return {
        complaint: `'rag' cannot search with '${tool.name}', which has side effects. If it has none, give it sideEffects: false.`,
      };
    }
    const argument = job.retrieval?.argument ?? queryArgumentOf(tool);
    if (argument === undefined || !Object.hasOwn(membersOf(tool.parameters.properties), argument)) {
      return {
        complaint: `'rag' cannot tell which argument of '${tool.name}' takes the query. Name it in retrieval.argument.`,
      };
    }
    retrievers.push({ tool: tool.name, argument });
  }
  return { value: retrievers };
}

function queryArgumentOf({ parameters }: ToolDeclaration): string | undefined {
  const properties = membersOf(parameters.properties);
  const required = Array.isArray(parameters.required) ? parameters.required.map(String) : [];
  if (required.length === 0 && properties.query) return 'query';
  const [only, another] = required.length > 0 ? required : Object.keys(properties);
  const isText = only !== undefined && [membersOf(properties[only]).type].flat().includes('string');
  return isText && another === undefined ? only : undefined;
}
