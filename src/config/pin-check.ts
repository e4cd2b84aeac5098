import { UsageError } from '../core/errors.js';
import type { Job, ToolDeclaration, ToolStage } from '../core/job.js';
import { factsOf } from '../core/pipelines.js';
import { knowledgeBasesOf, retrieversOf } from '../job/retrievers.js';
import { isModelStage, stageJob, toolsNamed } from '../job/stages.js';
import { membersOf } from '../schema/index.js';
import { suggest } from '../util/suggest.js';

/** Finds the mistakes that show only once a job's tools are known. */
export function checkToolUse(job: Job): void {
  const { tools, stages, retrieval } = job;
  const complaints = [
    retrieval?.tool === undefined ? undefined : complainOfName(retrieval.tool, tools),
    ...(stages ?? []).map((stage) => {
      const complaint = isModelStage(stage) ? complainOfSearch(stageJob(job, stage)) : complainOfCall(stage, tools);
      return complaint && `Stage '${stage.name}': ${complaint}`;
    }),
    stages ? complainOfIdleTool(job) : complainOfSearch(job),
  ];
  const complaint = complaints.find(Boolean);
  if (complaint) throw new UsageError(`The job '${job.name}' cannot run. ${complaint}`);
}

function complainOfName(name: string, tools: ToolDeclaration[]): string | undefined {
  const names = tools.map((tool) => tool.name);
  return names.includes(name) ? undefined : `There is no tool '${name}'. ${suggest(name, names)}`;
}

function complainOfSearch(job: Job): string | undefined {
  const maySearch =
    [job, ...job.rules].some((choice) => factsOf(choice).searches) ||
    (factsOf(job).isOpen && knowledgeBasesOf(job).length > 0);
  const retrievers = maySearch ? retrieversOf(job) : undefined;
  return retrievers && 'complaint' in retrievers ? retrievers.complaint : undefined;
}

function complainOfCall(stage: ToolStage, tools: ToolDeclaration[]): string | undefined {
  const parameters = tools.find(({ name }) => name === stage.tool)?.parameters;
  if (!parameters) return complainOfName(stage.tool, tools);
  const [given, known] = [Object.keys(stage.arguments), Object.keys(membersOf(parameters.properties))];
  const unknown = parameters.additionalProperties ? undefined : given.find((name) => !known.includes(name));
  if (unknown !== undefined) return `'${stage.tool}' has no argument '${unknown}'. ${suggest(unknown, known)}`;
  const missing = [parameters.required ?? []].flat().find((name) => !given.includes(String(name)));
  return missing === undefined ? undefined : `'${stage.tool}' needs '${missing}'. Add it under arguments.`;
}

/** Stages do not inherit the job's tools, so one that no stage names was most likely meant to be. */
function complainOfIdleTool({ tools, stages = [] }: Job): string | undefined {
  const used = toolsNamed(
    tools,
    stages.flatMap((stage) => (isModelStage(stage) ? stage.tools : stage.tool)),
  );
  const entryOf = ({ name, source }: ToolDeclaration) => source ?? name;
  const idle = tools.map(entryOf).find((entry) => !used.map(entryOf).includes(entry));
  return idle && `No stage uses '${idle}'. List it under the tools of the stages that may call it.`;
}
