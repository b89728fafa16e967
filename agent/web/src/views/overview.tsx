import { useMemo } from 'preact/hooks';
import { type Answer, useApi } from '../api/client';
import type { LargeChange, Routes } from '../api/types';
import { Chart, ResetZoom } from '../chart/chart';
import { courseLine } from '../chart/lines';
import { type Events, marksOf, useNotes } from '../chart/marks';
import { query, runHref, update, usePinned, viewHref } from '../state/location';
import { useOpened } from '../state/opening';
import { chosenZoom } from '../state/range';
import { DAY, formatBucket, formatTime, iso, parseTime } from '../state/time';
import { CaseName, Change } from '../ui/badges';
import {
  describePlace,
  formatCount,
  formatValues,
  joined,
  NONE,
  plural,
  shortCommit,
} from '../ui/format';
import { useFirst } from '../ui/controls';
import { Icon } from '../ui/icon';
import { Card, Empty, Loaded, PageHead, Tile } from '../ui/layout';
import { AlertItem } from './alerts';
import { Incidents, needsAttention } from './incidents';
import { NightGrid } from './night';
import { Unmatched } from './unmatched';
import type { ViewProps } from './view';

const TREND_DAYS = 30;
const LARGEST = 5;
const MOST_INCIDENTS = 1000;
const FIRST_HOSTS = 50;
const FIRST_ALERTS = 4;

function Tiles({
  counts,
  open,
}: {
  counts?: Routes['overview']['counts'];
  open?: Routes['incidents'];
}) {
  const waiting = open?.incidents.filter(needsAttention).length;
  const atLeast = open && open.total > open.incidents.length ? 'at least ' : '';
  const tiles = [
    [
      'Open incidents',
      open?.total,
      'flag',
      waiting ? 'bad' : 'plain',
      waiting === undefined ? '' : `${atLeast}${formatCount(waiting)} to look at`,
    ],
    [
      'Passed',
      counts && counts.passed + counts.tainted,
      'check',
      'good',
      counts && `of ${formatCount(counts.total)} suites by host`,
    ],
    ['Failed', counts?.failed, 'cross', 'bad', 'or cannot run'],
    ['Never arrived', counts?.absent, 'clock', 'warn', 'expected, but not here'],
    ['Tainted', counts?.tainted, 'warning', 'warn', 'on a hot or shared GPU'],
  ] as const;
  return (
    <div class="tiles">
      {tiles.map(([label, value, icon, tone, note]) => (
        <Tile
          key={label}
          {...{ label, icon, note }}
          tone={value ? tone : 'plain'}
          value={value === undefined ? NONE : formatCount(value)}
        />
      ))}
    </div>
  );
}

function Alerts({ overview }: { overview: Routes['overview'] }) {
  const { alerts, total_alerts: total } = overview;
  const [shown, more] = useFirst(alerts, FIRST_ALERTS, 'alerts', 'alerts');
  const cut = total > alerts.length ? `The first ${alerts.length} of ` : '';
  return (
    <Card
      title="Alerts"
      note={`${cut}${plural(total, 'alert')} of failing suites, overdue runs, bad GPUs and broken budgets`}
      actions={cut && <a href={viewHref('fleet')}>By host</a>}
    >
      {shown.map((alert) => (
        <AlertItem key={alert.id} alert={alert} />
      ))}
      {more}
    </Card>
  );
}

function Suites({
  overview,
  limit,
  newest,
}: {
  overview: Routes['overview'];
  limit: number;
  newest: number;
}) {
  const { suites, total_hosts: hosts, other_branches: others } = overview;
  return (
    <>
      {suites.length ? (
        <NightGrid standings={suites} />
      ) : (
        <Empty title="No scheduled or imported run in these 24 hours" icon="clock">
          <p>The newest result is from {formatTime(newest)}.</p>
          <button onClick={() => update({ to: iso(Math.floor(newest / 1000) * 1000 + 1000) })}>
            Show that night
          </button>
        </Empty>
      )}
      {others > 0 && (
        <p class="remark">
          Left out: {formatCount(others)} of the branches, which <code>alerts.branches</code> does
          not name.
        </p>
      )}
      {hosts > limit && (
        <button class="more" onClick={() => update({ hosts: limit * 5 })}>
          Show more hosts ({formatCount(hosts - limit)} left)
        </button>
      )}
    </>
  );
}

function Trend({
  summary,
  where,
  incidents,
  notes,
}: Events & {
  summary: Routes['overview/performance'];
  where: string[];
}) {
  const zoom = chosenZoom(query.use());
  const { granularity } = summary;
  const lines = useMemo(() => {
    const scope = { where, groupBy: ['suite'], granularity };
    return summary.series.map((series, slot) => courseLine(series, 'performance', scope, slot));
  }, [summary, where.join()]);
  const figure = useMemo(() => {
    const marks = marksOf(
      { incidents: incidents?.filter(({ confirmed }) => confirmed), notes },
      lines,
      granularity,
    );
    return { lines, marks, unit: '%', xRange: zoom, yIncludes: [-1, 1] };
  }, [lines, incidents, notes, zoom?.join()]);
  if (!lines.length) return <Empty title={`No results in these ${TREND_DAYS} days`} icon="chart" />;
  return (
    <Chart
      label="Performance by suite"
      figure={figure}
      formatX={(x) => formatBucket(x, granularity)}
    />
  );
}

/** Regressions first, but with room for the rest. */
function largest(rows: LargeChange[]): LargeChange[] {
  const worse = rows.filter(({ verdict }) => verdict === 'regressed');
  const others = rows.filter(({ verdict }) => verdict !== 'regressed');
  return [...worse.slice(0, LARGEST - Math.min(others.length, 2)), ...others].slice(0, LARGEST);
}

function LargestChanges({
  answer,
  end,
}: {
  answer: Answer<Routes['overview/changes']>;
  end?: string;
}) {
  const [base, next] = [answer.data?.base_commits, answer.data?.new_commits];
  const pair =
    base?.length === 1 && next?.length === 1 ? { base: base[0]!, new: next[0]! } : undefined;
  return (
    <Card
      title="Largest changes"
      note={
        pair
          ? `From commit ${shortCommit(pair.base)} to ${shortCommit(pair.new)}`
          : 'Each suite’s latest results against those before'
      }
      actions={
        <a href={viewHref('compare', pair && { ...pair, range: 'all', to: end })}>Compare</a>
      }
    >
      <Loaded answer={answer} height={250}>
        {({ rows, compared, too_noisy: noisy }) =>
          rows.length ? (
            <ul class="list">
              {largest(rows).map((row) => (
                <li>
                  <div>
                    <CaseName labels={row.labels} href={runHref(row.new_run)} />
                    <small>
                      {joined([row.metric, row.labels.suite, describePlace(row.labels)])}
                    </small>
                  </div>
                  <div class="number">
                    <Change percent={row.change_pct} direction={row.direction} notable={0} />
                    <small>{formatValues([row.base, row.new], row.unit, ' → ')}</small>
                  </div>
                </li>
              ))}
            </ul>
          ) : (
            <Empty
              title={
                noisy
                  ? 'Nothing moved clearly'
                  : compared
                    ? 'Nothing moved'
                    : 'Nothing to compare yet'
              }
              icon="check"
            >
              <p>
                {noisy
                  ? `Too noisy to tell: ${plural(noisy, 'value')}. The rest are within the threshold.`
                  : compared
                    ? `All ${plural(compared, 'value')} are within the threshold.`
                    : 'It takes two runs of a suite.'}
              </p>
            </Empty>
          )
        }
      </Loaded>
      <Unmatched list={answer.fresh?.unmatched_hardware} />
    </Card>
  );
}

export function Overview({ newest, catalog }: ViewProps) {
  const chosen = parseTime(query.use().get('to'), true);
  const end = chosen ?? Date.now();
  const to = chosen === undefined ? undefined : iso(chosen);
  usePinned({ to: iso(Math.ceil(end / 1000) * 1000) });

  const limit = Math.min(
    Math.max(Math.floor(Number(query.use().get('hosts'))) || 0, FIRST_HOSTS),
    100_000,
  );
  const overview = useApi('overview', { to, limit });
  // Incidents and notes keep to the branches that raise alerts, which are quicker to ask for alone.
  const hasBranches = catalog.facets.some(
    ({ key, values }) => key === 'branch' && values.length > 1,
  );
  const watched = useApi('overview/branches', hasBranches ? {} : undefined);
  const { branches = [], other_branches: others } = watched.data ?? overview.data ?? {};
  const where = others ? ['', ...branches].map((branch) => `branch=${branch}`) : [];
  const lacksBranches = hasBranches && !watched.data && !watched.error;

  const trend = useApi('overview/performance', { to });
  // While the page opens, these two let the chart go first.
  const changes = useApi('overview/changes', useOpened({ to }));
  const open = useOpened({ status: 'open', order: 'priority', limit: MOST_INCIDENTS, where, to });
  const incidents = useApi('incidents', lacksBranches ? undefined : open);
  const notes = useNotes({ where, to });

  const step = (days: number) => {
    const next = Math.max(end + days * DAY, 0);
    update({
      to: next > Date.now() - 60_000 ? undefined : iso(Math.floor(next / 1000) * 1000),
      zoom: undefined,
    });
  };
  return (
    <>
      <PageHead
        title="Overview"
        note={chosen === undefined ? 'The last 24 hours' : `The 24 hours up to ${formatTime(end)}`}
      >
        <button onClick={() => step(-1)}>
          <Icon name="previous" /> Day before
        </button>
        <button disabled={chosen === undefined} onClick={() => step(1)}>
          Day after <Icon name="next" />
        </button>
        {chosen !== undefined && (
          <button onClick={() => update({ to: undefined, zoom: undefined })}>Now</button>
        )}
      </PageHead>
      <Tiles counts={overview.fresh?.counts} open={incidents.fresh} />
      <div class="columns">
        <div>
          {!!overview.fresh?.total_alerts && <Alerts overview={overview.fresh} />}
          <Incidents answer={incidents} />
          <Card
            title="Performance by suite"
            note="Geometric mean of all metrics, since the first point. Higher is better."
            actions={<ResetZoom />}
          >
            <Loaded answer={trend} height={256}>
              {(summary) => (
                <Trend
                  summary={summary}
                  where={where}
                  incidents={incidents.data?.incidents}
                  notes={notes.data?.entries}
                />
              )}
            </Loaded>
          </Card>
        </div>
        <div>
          <Card
            title="Suites by host"
            note="The last scheduled or imported run of each"
            actions={
              <a href={viewHref('runs', { from: iso(Math.max(end - DAY, 0)), to })}>All runs</a>
            }
          >
            <Loaded answer={overview} height={280}>
              {(data) => <Suites overview={data} {...{ limit, newest }} />}
            </Loaded>
          </Card>
          <LargestChanges answer={changes} end={to} />
        </div>
      </div>
    </>
  );
}
