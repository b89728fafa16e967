import { useMemo } from 'preact/hooks';
import { type Answer, useApi } from '../api/client';
import type { AgentSuite, Alert, Device, Host as Reported, Routes, Straggler } from '../api/types';
import { gpuHref, hrefWith, query, runHref, update, viewHref } from '../state/location';
import { formatRelative, formatTime, MINUTE } from '../state/time';
import { Badge, type Look, statusLook } from '../ui/badges';
import { IconButton, matcher, Search } from '../ui/controls';
import {
  distinct,
  formatCount,
  formatValue,
  groupBy,
  joined,
  NONE,
  plainText,
  plural,
  shortDevice,
} from '../ui/format';
import { Card, Empty, Failure, Loaded, PageHead, Tile } from '../ui/layout';
import { type Column, Table } from '../ui/table';
import { ALERT_LOOKS, AlertItem } from './alerts';
import { Mutes, placeScopes, useMuting } from './mutes';
import { AgentCommands } from './welcome';

type Host = Reported & { alerts: Alert[] };

/** An agent reports every minute, and the page asks every five. */
export const SILENT_MS = 10 * MINUTE;

// A heartbeat is stored as it was sent, so one odd sender must not take the page down.
const mapsOf = <T,>(list: T[] | undefined): T[] =>
  Array.isArray(list) ? list.filter((item) => item && typeof item === 'object') : [];
const isTime = (text: unknown): text is string => typeof text === 'string' && Date.parse(text) >= 0;

const suitesOf = (host: Host) => mapsOf(host.agent?.suites);
const devicesOf = (host: Reported) => mapsOf(host.agent?.devices);
export const gpusOf = (host: Reported) => devicesOf(host).filter(({ vendor }) => vendor !== 'cpu');
const textOf = (text: unknown) => (typeof text === 'string' ? text : undefined);
const revisionOf = (host: Host) => textOf(host.agent?.suites_git?.revision)?.slice(0, 8);
const suitesErrorOf = (host: Host) => textOf(host.agent?.suites_git?.error);
const backlogOf = (host: Host) => host.agent?.replication?.backlog;
const overdueOf = (host: Host) => host.alerts.find(({ kind }) => kind === 'overdue');
const isSilent = (host: Host) =>
  !!host.agent &&
  (host.alerts.some(({ status }) => status === 'silent') ||
    Date.now() - Date.parse(host.last_seen ?? '') > SILENT_MS);
const driverOf = (host: Host) =>
  distinct(gpusOf(host).flatMap(({ driver }) => driver ?? [])).join(', ') ||
  host.environment.driver;

function nextOf(host: Host): AgentSuite | undefined {
  return suitesOf(host)
    .filter((suite) => isTime(suite.next_run))
    .sort((a, b) => Date.parse(a.next_run!) - Date.parse(b.next_run!))[0];
}

function hardwareOf(host: Host): string {
  const models = [...groupBy(gpusOf(host), ({ model }) => model ?? 'GPU')];
  return (
    models.map(([model, all]) => `${all.length} × ${model}`).join(', ') || host.hardware.join(', ')
  );
}

function lookOf(host: Host): Look {
  if (isSilent(host)) return { tone: 'bad', icon: 'cross', text: 'Silent' };
  for (const [kind, look] of Object.entries(ALERT_LOOKS))
    if (host.alerts.some((alert) => alert.kind === kind)) return look;
  if (!host.agent) return { tone: 'plain', text: 'No agent' };
  if (host.agent.replication?.set_aside) return { tone: 'warn', icon: 'warning', text: 'Refused' };
  return {
    tone: 'good',
    icon: 'check',
    text: suitesOf(host).some(({ state }) => state === 'running') ? 'Running' : 'Online',
  };
}

export const When = ({ time }: { time: unknown }) =>
  isTime(time) ? (
    <span title={formatTime(time)}>{formatRelative(time)}</span>
  ) : (
    <span class="muted">{NONE}</span>
  );

const HOST_COLUMNS: Column<Host>[] = [
  {
    title: 'Host',
    width: 120,
    isName: true,
    value: ({ host }) => host,
    cell: ({ host }) => <a href={hrefWith({ host })}>{host}</a>,
  },
  {
    title: 'State',
    width: 110,
    value: (host) => lookOf(host).text,
    cell: (host) => <Badge {...lookOf(host)} />,
  },
  { title: 'Hardware', width: 260, value: hardwareOf },
  { title: 'Driver', width: 110, value: driverOf, cell: (host) => driverOf(host) ?? NONE },
  {
    title: 'Last seen',
    key: 'seen',
    width: 120,
    value: (host) => host.last_seen,
    cell: (host) => <When time={host.last_seen} />,
  },
  {
    title: 'Last result',
    key: 'result',
    width: 120,
    value: (host) => host.last_date,
    cell: (host) => <When time={host.last_date} />,
  },
  {
    title: 'Backlog',
    width: 90,
    numeric: true,
    value: backlogOf,
    cell: (host) => (typeof backlogOf(host) === 'number' ? formatCount(backlogOf(host)!) : NONE),
  },
  {
    title: 'Next run',
    key: 'next',
    width: 250,
    value: (host) => nextOf(host)?.next_run,
    cell: (host) => (
      <>
        <When time={nextOf(host)?.next_run} /> <span class="muted">{nextOf(host)?.name}</span>{' '}
        {overdueOf(host) && (
          <Badge tone="warn" icon="clock" text="Overdue" title={overdueOf(host)?.text} />
        )}
      </>
    ),
  },
];

const REVISION_COLUMN: Column<Host> = {
  title: 'Suites',
  width: 170,
  value: revisionOf,
  cell: (host) => (
    <>
      <code title={textOf(host.agent?.suites_git?.revision)}>{revisionOf(host) ?? NONE}</code>{' '}
      {suitesErrorOf(host) && (
        <Badge tone="warn" icon="warning" text="Stuck" title={suitesErrorOf(host)} />
      )}
    </>
  ),
};
const COLUMNS_WITH_REVISION = [
  ...HOST_COLUMNS.slice(0, 4),
  REVISION_COLUMN,
  ...HOST_COLUMNS.slice(4),
];

type Gpu = Device & { host: string };

function reading(
  title: string,
  key: 'clock_mhz' | 'power_w' | 'temperature_c',
  unit: string,
): Column<Gpu> {
  return {
    title,
    width: 120,
    numeric: true,
    value: (gpu) => gpu[key],
    cell: (gpu) => (typeof gpu[key] === 'number' ? formatValue(Math.round(gpu[key]), unit) : NONE),
  };
}

const GPU_COLUMNS: Column<Gpu>[] = [
  { title: 'Host', width: 120, isName: true, value: ({ host }) => host },
  {
    title: 'GPU',
    width: 140,
    value: ({ id }) => id,
    cell: ({ host, id }) => (
      <a href={gpuHref(host, `${id}`)}>
        <code title={id}>{shortDevice(`${id ?? NONE}`)}</code>
      </a>
    ),
  },
  {
    title: 'Model',
    width: 260,
    value: ({ model, unusable }) => joined([model, unusable && `unusable: ${unusable}`]),
  },
  { title: 'Driver', width: 110, value: ({ driver }) => driver },
  reading('Clock', 'clock_mhz', 'MHz'),
  reading('Power', 'power_w', 'W'),
  reading('Temperature', 'temperature_c', '°C'),
];

const SUITE_COLUMNS: Column<AgentSuite>[] = [
  { title: 'Suite', width: 140, isName: true, value: ({ name }) => name },
  { title: 'Schedule', width: 120, value: ({ schedule }) => schedule },
  { title: 'State', width: 260, value: ({ state, reason }) => plainText(joined([state, reason])) },
  {
    title: 'Next run',
    key: 'next',
    width: 120,
    value: (suite) => suite.next_run,
    cell: (suite) => <When time={suite.next_run} />,
  },
  {
    title: 'Last run',
    key: 'last',
    width: 220,
    value: (suite) => suite.last_run?.date,
    cell: ({ last_run: last }) =>
      last && (
        <a href={runHref(last.id)}>
          <Badge {...statusLook(last.status)} /> <When time={last.date} />
        </a>
      ),
  },
];

function HostCard({ host }: { host: Host }) {
  const where = `host=${host.host}`;
  const suites = useMemo(() => suitesOf(host), [host]);
  const [muteButton, muteForm] = useMuting(placeScopes([host.host], []));
  const problem = host.agent?.replication?.last_error;
  return (
    <Card
      title={host.host}
      note={joined([
        hardwareOf(host),
        host.agent?.version && `benchd ${host.agent.version}`,
        host.environment.kernel && `Linux ${host.environment.kernel}`,
      ])}
      actions={
        <>
          <a class="button" href={viewHref('runs', { where })}>
            Runs
          </a>
          <a class="button" href={viewHref('explore', { where, group_by: 'name' })}>
            Results
          </a>
          {host.suites.includes('telemetry') && (
            <a
              class="button"
              href={viewHref('explore', {
                where: [where, 'suite=telemetry'],
                group_by: 'device',
                range: '1d',
              })}
            >
              Telemetry
            </a>
          )}
          {muteButton}
          <IconButton icon="cross" label="Close" onClick={() => update({ host: undefined })} />
        </>
      }
    >
      {muteForm && <div class="remark">{muteForm}</div>}
      {host.alerts.map((alert) => (
        <AlertItem key={alert.id} alert={alert} />
      ))}
      <Mutes shows={(mute) => mute.where.includes(where)} />
      {typeof problem === 'string' && <p class="reason warn">Replication: {problem}</p>}
      {suitesErrorOf(host) && <p class="reason warn">Suites from git: {suitesErrorOf(host)}</p>}
      {suites.length ? (
        <Table label="Suites" sortName="suite_sort" columns={SUITE_COLUMNS} rows={suites} />
      ) : (
        <p class="remark">No agent has reported this host’s schedule.</p>
      )}
    </Card>
  );
}

export function StragglerList({ stragglers }: { stragglers: Straggler[] }) {
  return (
    <ul class="list">
      {stragglers.map(({ host, device, hardware, slower_pct: percent, evidence }) => (
        <li>
          <div>
            <a href={viewHref('explore', { where: `hardware=${hardware}`, range: '30d' })}>
              {host}
            </a>{' '}
            <span class="muted">{joined([device && shortDevice(device), hardware])}</span>
            <small>{evidence}</small>
          </div>
          <Badge tone="bad" icon="down" text={`${percent.toFixed(1)}% slower`} />
        </li>
      ))}
    </ul>
  );
}

function Stragglers({ answer }: { answer: Answer<Routes['stragglers']> }) {
  return (
    <Card title="Slower than their peers" note="GPUs that steadily trail others of their model">
      <Loaded answer={answer} height={56}>
        {({ stragglers, summary }) =>
          stragglers.length ? (
            <StragglerList stragglers={stragglers} />
          ) : (
            <p class="remark">
              {summary.compared
                ? `None, of ${plural(summary.compared, 'GPU')} compared.`
                : 'It takes several GPUs of one model that run the same cases.'}
            </p>
          )
        }
      </Loaded>
    </Card>
  );
}

function Hosts({ reported, alerts }: { reported: Reported[]; alerts?: Alert[] }) {
  const hosts = useMemo(() => {
    const byHost = groupBy(alerts ?? [], ({ host }) => host);
    const needsLook = (host: Host) => Number(host.alerts.length > 0 || isSilent(host));
    return reported
      .map((host) => ({ ...host, alerts: byHost.get(host.host) ?? [] }))
      .sort((a, b) => needsLook(b) - needsLook(a));
  }, [reported, alerts]);
  const params = query.use();
  const search = params.get('search') ?? '';
  const stragglers = useApi('stragglers', {});
  const shown = useMemo(
    () =>
      hosts.filter((host) =>
        matcher(search)(
          joined([
            host.host,
            hardwareOf(host),
            driverOf(host),
            revisionOf(host),
            lookOf(host).text,
          ]),
        ),
      ),
    [hosts, search],
  );
  const chosen = hosts.find(({ host }) => host === params.get('host'));
  const gpus = useMemo(
    () =>
      (chosen ? [chosen] : shown).flatMap((host) =>
        gpusOf(host).map((gpu) => ({ ...gpu, host: host.host })),
      ),
    [shown, chosen],
  );
  const columns = hosts.some(({ agent }) => agent?.suites_git)
    ? COLUMNS_WITH_REVISION
    : HOST_COLUMNS;
  const drivers = distinct(hosts.flatMap((host) => driverOf(host) ?? []));
  const [silent, agents] = [
    hosts.filter(isSilent).length,
    hosts.filter(({ agent }) => agent).length,
  ];
  const backlog = hosts.reduce((sum, host) => sum + (Number(backlogOf(host)) || 0), 0);
  return (
    <>
      <div class="tiles">
        <Tile
          label="Hosts"
          value={formatCount(hosts.length)}
          note={`${formatCount(agents)} with an agent`}
        />
        <Tile
          label="GPUs"
          value={agents ? formatCount(hosts.flatMap(gpusOf).length) : NONE}
          note="that agents report"
        />
        <Tile
          label="Silent"
          value={agents ? formatCount(silent) : NONE}
          note="agents that stopped reporting"
        />
        <Tile
          label="With alerts"
          value={alerts ? formatCount(hosts.filter((host) => host.alerts.length).length) : NONE}
          note="hosts that need a look"
        />
        <Tile label="Drivers" value={formatCount(drivers.length)} note={drivers.join(', ')} />
        <Tile
          label="Backlog"
          value={agents ? formatCount(backlog) : NONE}
          note="batches still on their hosts"
        />
      </div>
      {chosen && <HostCard key={chosen.host} host={chosen} />}
      <Card title="Hosts" actions={<Search label="Search hosts" name="search" />}>
        {shown.length ? (
          <Table label="Hosts" sortName="sort" columns={columns} rows={shown} />
        ) : (
          <Empty title="No host matches" />
        )}
      </Card>
      <Stragglers answer={stragglers} />
      {gpus.length > 0 && (
        <Card title="GPUs" note={`As ${chosen ? chosen.host : 'each agent'} last reported them`}>
          <Table label="GPUs" sortName="gpu_sort" columns={GPU_COLUMNS} rows={gpus} />
        </Card>
      )}
    </>
  );
}

export function Fleet() {
  const answer = useApi('hosts', {});
  const alerts = useApi('alerts', { kind: Object.keys(ALERT_LOOKS).join(), limit: 100_000 });
  // Until its alerts are known, a host would look well.
  const data = (alerts.data || alerts.error) && answer.data;
  return (
    <>
      <PageHead title="Fleet" note="Hosts, their GPUs and their agents" />
      {alerts.error && !answer.error && <Failure error={alerts.error} />}
      <Loaded answer={{ ...answer, data, loading: answer.loading || alerts.loading }} height={420}>
        {({ hosts }) =>
          hosts.length ? (
            <Hosts reported={hosts} alerts={alerts.data?.alerts} />
          ) : (
            <div class="card">
              <Empty title="No hosts yet" icon="chart">
                <p>A host appears here once its agent has started.</p>
                <div class="steps">
                  <AgentCommands />
                </div>
              </Empty>
            </div>
          )
        }
      </Loaded>
    </>
  );
}
