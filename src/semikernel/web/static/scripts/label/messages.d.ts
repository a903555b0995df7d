// Do not edit: `npm run types` writes this from semikernel.web.labeling.messages.

export type Actions = {
  about: { request: Record<string, never>; reply: SessionInfo };
  status: { request: TabRequest; reply: SessionStatus };
  progress: { request: Record<string, never>; reply: ProgressReply };
  leave: { request: TabRequest; reply: null };
  sample: { request: SampleRequest; reply: SampleReply };
  unskip: { request: UnskipRequest; reply: SessionStatus };
  cards: { request: CardsRequest; reply: Array<Card> };
  search: { request: SearchRequest; reply: SearchReply };
  tally: { request: Hits; reply: TallyReply };
  labeled: { request: LabeledRequest; reply: Array<number> };
  label: { request: LabelRequest; reply: ChangeReply };
  label_all: { request: LabelAllRequest; reply: ChangeReply };
  rename: { request: RenameRequest; reply: ChangeReply };
  retire: { request: RetireRequest; reply: ChangeReply };
  undo: { request: UndoRequest; reply: UndoReply };
  choose_guarantee: { request: GuaranteeRequest; reply: SessionStatus };
  start_audit: { request: AuditRequest; reply: SessionStatus };
  find_groups: { request: Record<string, never>; reply: null };
  groups: { request: Record<string, never>; reply: GroupsReply };
  draw_map: { request: MapRequest; reply: null };
  export: { request: ExportRequest; reply: null };
  explain: { request: ExplainRequest; reply: null };
  describe: { request: DescribeRequest; reply: null };
  forecast: { request: ForecastRequest; reply: null };
  answer: { request: AnswerRequest; reply: AnswerReply };
};

export type AcceptanceLevel = {
  maxError: number;
  share: number;
  rows: number;
  counts: Array<[string, number]>;
  audited: number;
  needed: number;
  lowest: number | null;
  text: string;
};

export type Activity = "" | "answering" | "assessing" | "exporting" | "grouping" | "learning" | "mapping" | "reading";

export type Advice = {
  title: string;
  text: string;
  step: Strategy | "embed" | "export" | "groups";
  name: string | null;
};

export type AnswerReply = {
  explain: ExplainAnswer | null;
  describe: Array<string> | null;
  forecast: ForecastAnswer | null;
};

export type AnswerRequest = {
  tab: string;
  question: QuestionName;
};

export type AuditCount = {
  drawn: number;
  done: number;
  waiting: number;
  skipped: number;
};

export type AuditRequest = {
  tab: string;
  n: number;
};

export type Card = {
  row: number;
  number: number;
  hasPicture: boolean;
  texts: Array<[string, string]>;
  fields: Array<[string, string]>;
  omitted: number;
  label: string | null;
  origin: string;
  annotator: string | null;
  former: string | null;
  rejected: Array<string>;
  isAudit: boolean;
  guesses: Array<[string, number]>;
};

export type CardsRequest = {
  rows: Array<number>;
  columns?: Array<string>;
};

export type ChangeReply = {
  change: number;
  name: string | null;
  saved: number;
  rejected: number;
  status: SessionStatus;
};

export type ChosenGuarantee = {
  maxError: number;
  isRequired: boolean;
};

export type ClassInfo = {
  name: string;
  count: number;
  id: number;
  color: string;
  key: string | null;
};

export type CurvePoint = {
  value: number;
  low: number;
  high: number;
  labels: number;
  measure: string;
};

export type DescribeRequest = {
  tab: string;
  rows: Array<number>;
};

export type EstimatedValue = {
  value: number;
  low: number;
  high: number;
};

export type ExplainAnswer = {
  name: string;
  words: Array<[string, number]>;
  columns: Array<[string, number]>;
  neighbors: Array<number>;
};

export type ExplainRequest = {
  tab: string;
  row: number;
};

export type ExportRequest = {
  maxError?: number | null;
};

export type ExportResult = {
  files: Array<string>;
  notes: Array<string>;
  summary: string;
};

export type ForecastAnswer = {
  rows: number;
  text: string;
  isAdvised: boolean;
};

export type ForecastRequest = {
  tab: string;
  maxError: number;
};

export type GroupInfo = {
  size: number;
  traits: Array<string>;
  isNew: boolean;
  labels: Array<[string, number]>;
  typical: Array<number>;
  unlabeled: Array<number>;
};

export type GroupsReply = {
  groups: Array<GroupInfo>;
  isWaiting: boolean;
  problem: string;
};

export type GuaranteeRequest = {
  tab: string;
  maxError: number;
  isRequired: boolean;
};

export type Hits = {
  query?: string | null;
  rows?: Array<number>;
};

export type LabelAllRequest = {
  tab: string;
  name: string;
  hits: Hits;
  nReplaced?: number;
  isKnown?: boolean;
};

export type LabelRequest = {
  tab: string;
  rows: Array<number>;
  name: string | null;
  seen: Array<string | null>;
  strategy: Strategy;
  rejected?: Array<number>;
  isKnown?: boolean;
};

export type LabeledRequest = {
  name?: string | null;
};

export type MapRequest = {
  anew?: boolean;
};

export type ProgressReply = {
  history: Array<CurvePoint>;
  counts: Record<string, EstimatedValue>;
  acceptance: Array<AcceptanceLevel>;
  isExporting: boolean;
  exportProblem: string;
  exported: ExportResult | null;
};

export type QuestionName = "describe" | "explain" | "forecast";

export type RemainingRows = {
  name: string;
  value: number | null;
  low: number;
  high: number;
  caveat: string | null;
};

export type RenameRequest = {
  tab: string;
  old: string;
  name: string;
};

export type RetireRequest = {
  tab: string;
  name: string;
};

export type SampleReply = {
  cards: Array<Card>;
  upcoming: Array<number>;
  isWaiting: boolean;
};

export type SampleRequest = {
  tab: string;
  strategy: Strategy;
  name?: string | null;
  rows?: Array<number>;
  skipped?: Array<number>;
  first?: Array<number>;
};

export type SearchReply = {
  rows: Array<number>;
  total: number;
  words: Array<string>;
  columns: Array<string>;
};

export type SearchRequest = {
  query: string;
};

export type SessionInfo = {
  name: string;
  target: string;
  store: string;
  rows: number;
  example: string;
  title: string | null;
  leaks: Array<string>;
};

export type SessionStatus = {
  serial: number;
  version: number;
  fitted: number;
  labeled: number;
  classes: Array<ClassInfo>;
  activity: Activity;
  problem: string;
  mapProblem: string;
  maps: number;
  others: number;
  accuracy: EstimatedValue | null;
  measure: string;
  basis: string;
  suspects: number;
  queued: number;
  audit: AuditCount;
  left: RemainingRows | null;
  guarantee: ChosenGuarantee;
  errors: Array<number>;
  advice: Array<Advice>;
};

export type Strategy = "audit" | "chosen" | "class" | "grid" | "informative" | "queue" | "wrong";

export type TabRequest = {
  tab: string;
};

export type TallyReply = {
  unlabeled: number;
  labels: Array<[string, number]>;
};

export type UndoReply = {
  rows: Array<number>;
  status: SessionStatus;
};

export type UndoRequest = {
  tab: string;
  change: number;
};

export type UnskipRequest = {
  tab: string;
  strategy: Strategy;
  rows?: Array<number> | null;
};
