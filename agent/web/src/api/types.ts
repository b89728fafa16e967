// The members of the API's answers that the dashboard reads. docs/openapi.yaml has them all.
import type { Granularity } from '../state/time';

import type { FabricCheck, HostHealth } from './health';
import type { Proof } from './proof';
import type { FleetRequest } from './requests';

export type Labels = Record<string, string>;
export type Numbers = (number | null)[];
export type Direction = 'lower' | 'higher' | null;

interface Paged {
  total: number;
}

export interface Facet {
  key: string;
  label: string;
  values: { value: string; label: string; count: number; selected: boolean }[];
  all_count: number;
  omitted: number;
}

export interface Blocker {
  parameter: 'dates' | 'metric' | 'where' | 'tainted';
  key: string | null;
  text: string;
  records_without: number;
}

export interface Facets {
  facets: Facet[];
  records: number;
  total_records: number;
  first_date: string | null;
  last_date: string | null;
  blocked_by: Blocker[];
}

export interface Measure {
  unit: string | null;
  direction: Direction;
}

export interface RollupSeries extends Measure {
  labels: Labels;
  name: string;
  t: number[];
  mean: Numbers;
  min: Numbers;
  max: Numbers;
  count: number[];
  tainted?: number[];
  run?: string[];
  commit?: (string | null)[];
}

export interface Trend extends Measure {
  labels: Labels;
  name: string;
  metric: string;
  latest: number;
  previous: number | null;
  change_pct: number | null;
  latest_date: string;
  previous_date: string | null;
  latest_commits: string[];
  previous_commits: string[];
  left_out: number;
  tainted: boolean;
}

export interface Commit {
  commit: string;
  branch: string | null;
  repo: string | null;
  commit_time: string | null;
  first_date: string;
  last_date: string;
  records: number;
  failures: number;
  probe: boolean;
  dropped: boolean;
}

export type Verdict =
  | 'now_failing'
  | 'regressed'
  | 'inconclusive'
  | 'missing'
  | 'too_noisy'
  | 'changed'
  | 'improved'
  | 'fixed'
  | 'added'
  | 'unchanged';

export interface ComparisonRow extends Measure {
  labels: Labels;
  metric: string | null;
  base: number | null;
  new: number | null;
  change_pct: number | null;
  verdict: Verdict;
  noise_pct?: number;
  base_run: string | null;
  new_run: string | null;
  base_status?: string;
  new_status?: string;
  base_reason?: string;
  new_reason?: string;
  base_age_s?: number;
  base_commit?: string | null;
}

export interface UnmatchedHardware {
  suite: string | null;
  hardware: string | null;
}

export interface Side {
  commits: string[];
  records: number;
  mixed?: { key: 'driver' | 'cuda' | 'kernel'; values: string[] }[];
}

export interface Sides {
  base: Side;
  new: Side;
}

export interface Comparison extends Paged, Sides {
  summary: Record<Verdict, number> & { compared: number; geomean_change_pct: number | null };
  rows: ComparisonRow[];
  unmatched_hardware?: UnmatchedHardware[];
}

export interface LargeChange extends Measure {
  labels: Labels;
  metric: string;
  base: number;
  new: number;
  change_pct: number | null;
  verdict: Verdict;
  new_run: string;
}

export type FigureName =
  'pass_rate' | 'speedup' | 'compile_time' | 'compression_ratio' | 'execution_time' | 'peak_memory';

export interface Figure {
  text: string;
  verdict: 'improved' | 'regressed' | 'below_floor' | 'unchanged' | 'inconclusive' | null;
}

export interface SummaryRow extends Record<FigureName, Figure | null> {
  labels: Labels;
  name: string;
  cases: { base: number; new: number };
  paired: number;
  tainted: { base: number; new: number };
  geomean_change_pct: number | null;
}

export interface SummarySeries extends Partial<Record<FigureName, Numbers>> {
  labels: Labels;
  name: string;
  t: number[];
  cases: number[];
  passed: number[];
  tainted: number[];
  geomean_change_pct: Numbers;
}

export interface Summary extends Sides {
  rows: SummaryRow[];
  unmatched_hardware?: UnmatchedHardware[];
  granularity?: Granularity;
  series?: SummarySeries[];
}

export interface Coverage {
  covered: number;
  total: number;
  worst: number | null;
  median: number | null;
  best: number | null;
  metric?: string;
  run?: string;
}

export interface SolRow extends Measure {
  labels: Labels;
  metric: string;
  value: number;
  sol: number | null;
  attainment: number | null;
  attainment_at_clock?: number | null;
  note?: string;
  run: string;
  date: string;
  failed_run: string | null;
  tainted: boolean;
}

export interface Curve {
  run: string | null;
  date: string;
  labels: Labels;
  tainted: boolean[];
  value: Numbers;
  sol: Numbers;
  attainment: Numbers;
}

export interface SolChart {
  metric: string;
  name: string;
  unit: string | null;
  labels: Labels;
  size_bytes: number[];
  size_labels: string[];
  sol: Numbers;
  curves: Curve[];
  difference?: string[];
}

export interface Sol extends Paged {
  rows: SolRow[];
  coverage: Coverage & { metrics: Coverage[]; runs: Coverage[] };
  first_date: string | null;
  last_date: string | null;
  outdated: number;
  failed_runs: string[];
  charts?: SolChart[] | null;
  charts_error?: string;
}

export interface Outcome {
  status: string;
  reason?: string | null;
  exit_status?: number;
  signal?: number;
}

export interface Deed {
  made: string;
  by: string | null;
  note: string | null;
}

/** Of curation. */
export interface Entry extends Deed {
  id: string;
  action: 'exclude' | 'rename' | 'annotate';
  run: string | null;
  date: string | null;
  where: Labels;
  set: Labels;
  undone: Deed | null;
}

export interface Run {
  id: string;
  kind: string;
  date: string;
  host: string | null;
  suite: string | null;
  hardware: string | null;
  device: string | null;
  branch: string | null;
  commit: string | null;
  repo: string | null;
  status: string;
  outcome: Outcome;
  counts: Record<
    'records' | 'ok' | 'failed' | 'timeout' | 'invalid' | 'skipped' | 'tainted',
    number
  >;
  environment: Labels;
  excluded: Entry | null;
}

/** Its other members are its labels. */
export interface Result {
  [label: string]: unknown;
  date: string;
  commit?: string;
  metrics: Record<string, number>;
  units?: Labels;
  outcome: Outcome;
  conditions?: {
    tainted?: boolean;
    taint_reasons?: unknown;
    clock_mhz?: { min?: unknown; max?: unknown };
  };
  run?: { id?: string };
}

/** The members of a run's report are stored as their sender wrote them, so they may be anything. */
export interface RunDetail extends Run {
  records: Result[];
  command?: unknown;
  workdir?: unknown;
  env?: unknown;
  env_withheld?: unknown;
  suite_file?: unknown;
  log?: unknown;
  started?: unknown;
  ended?: unknown;
  trace?: unknown;
  locked_clock_mhz?: unknown;
  expired?: unknown;
  proof?: Proof;
}

export interface Device {
  id?: string;
  vendor?: string;
  model?: string;
  driver?: string;
  unusable?: string;
  clock_mhz?: number;
  power_w?: number;
  temperature_c?: number;
}

export interface AgentSuite {
  name: string;
  schedule?: string | null;
  next_run?: string;
  state?: string;
  reason?: string;
  last_run?: { id: string; date: string; status: string };
}

export interface Host {
  host: string;
  last_seen: string | null;
  last_date: string | null;
  hardware: string[];
  suites: string[];
  environment: Labels;
  agent: {
    version?: string;
    suites?: AgentSuite[];
    suites_git?: { revision?: string; error?: string };
    devices?: Device[];
    health?: { devices?: unknown[] };
    replication?: { backlog?: number; set_aside?: number; last_error?: string | null };
  } | null;
}

export interface LevelChange extends Measure {
  labels: Labels;
  metric: string;
  before: number | null;
  after: number | null;
  change_pct: number | null;
}

export interface Mute {
  id: string;
  where: string[];
  metric?: string | null;
  incident?: string;
  until: string;
}

export interface Incident {
  id: string;
  cause: 'commit' | 'environment' | 'throttling' | 'device' | 'unknown';
  title: string;
  evidence: string;
  verdict: 'regressed' | 'inconclusive' | 'changed' | 'improved';
  confirmed: boolean;
  kind: 'step' | 'drift' | 'taint';
  /** Of a drift. */
  end_date: string | null;
  priority: number;
  undone_date: string | null;
  t: number;
  commit_before: string | null;
  commit_after: string | null;
  repo: string | null;
  hosts: string[];
  suites: string[];
  series: number;
  changes: LevelChange[];
  proof?: Proof | null;
  acknowledged?: { by?: string; note?: string } | null;
  muted?: Mute | null;
}

/** Of any kind but an incident. */
export interface Alert {
  id: string;
  kind: 'failing' | 'overdue' | 'health' | 'budget';
  host: string;
  suite?: string;
  device?: string;
  run?: string;
  status: string;
  text: string;
  muted: Mute | null;
}

/** One suite on one host. */
export interface Standing {
  host: string | null;
  suite: string | null;
  state: 'failed' | 'absent' | 'lapsed' | 'skipped' | 'tainted' | 'passed';
  run: string | null;
  date: string | null;
  text: string | null;
}

export interface Overview {
  alerts: Alert[];
  total_alerts: number;
  counts: Record<Standing['state'] | 'total', number>;
  suites: Standing[];
  total_hosts: number;
  branches: string[];
  other_branches: number;
}

export interface Straggler {
  host: string;
  device: string | null;
  hardware: string;
  slower_pct: number;
  evidence: string;
}

export interface Routes {
  incidents: Paged & { incidents: Incident[]; summary: { result: string; series: number } };
  stragglers: { stragglers: Straggler[]; summary: { result: string; compared: number } };
  alerts: { alerts: Alert[] };
  overview: Overview;
  'overview/branches': Pick<Overview, 'branches' | 'other_branches'>;
  'overview/performance': { granularity: Granularity; series: SummarySeries[] };
  'overview/changes': {
    base_commits: string[];
    new_commits: string[];
    unmatched_hardware: UnmatchedHardware[];
    compared: number;
    too_noisy: number;
    rows: LargeChange[];
  };
  mutes: { mutes: Mute[] };
  facets: Facets;
  metrics: { metrics: (Measure & { metric: string })[] };
  rollups: { granularity: Granularity; series: RollupSeries[] };
  trends: Paged & { granularity: Granularity; rows: Trend[] };
  records: Paged & { records: Result[] };
  commits: Paged & { commits: Commit[]; branches: { branch: string; default: boolean }[] };
  compare: Comparison;
  summary: Summary;
  sol: Sol;
  runs: { runs: Run[]; next: string | null };
  hosts: { hosts: Host[] };
  health: { hosts: HostHealth[] };
  fabric: { checks: FabricCheck[] };
  requests: { requests: FleetRequest[] };
  curation: { entries: Entry[] };
}
