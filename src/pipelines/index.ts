export { chain } from './chain.js';
export { direct } from './direct.js';
export type { Assignment, Check, Exchange, Expectation, Question, Rejection, Respondent } from './pipeline.js';
export { plan } from './plan/plan.js';
export { checked, expecting, formatOf } from './questions.js';
export { rag } from './rag.js';
export { react } from './react.js';
