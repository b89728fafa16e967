// Every GPU of the fleet at a glance, and what is wrong with those that are not well.
import { useMemo } from 'preact/hooks';
import { useApi } from '../api/client';
import type { GpuHealth, HealthVerdict } from '../api/health';
import { gpuHref, query, viewHref } from '../state/location';
import { Badge } from '../ui/badges';
import { matcher, Search, useFirst } from '../ui/controls';
import { formatCount, joined, plural, shortDevice } from '../ui/format';
import { Card, Empty, Loaded, PageHead, Tile } from '../ui/layout';
import { StragglerList } from './fleet';
import { Fabric } from './health-fabric';
import { ACTIONS, HEALTH_LOOKS, type Machine, useMachines } from './health-gpus';

const WORST_FIRST = Object.keys(HEALTH_LOOKS) as HealthVerdict[];
/** Past this many hosts, only those with a bad GPU keep their names. */
const NAMED_HOSTS = 100;
const FIRST_FINDINGS = 6;
const SIGNS = { faulty: '×', degraded: '!', unknown: '', healthy: '' };
const NOTES = {
  faulty: 'run nothing on them',
  degraded: 'slow, or in need of care',
  unknown: 'not checked, or silent',
  healthy: 'no check found a fault',
};

const rankOf = ({ verdict }: { verdict: HealthVerdict }) => WORST_FIRST.indexOf(verdict);
const isBad = ({ verdict }: { verdict: HealthVerdict }) =>
  verdict === 'faulty' || verdict === 'degraded';
const worstOf = ({ devices }: Machine) =>
  devices.length ? Math.min(...devices.map(rankOf)) : rankOf({ verdict: 'unknown' });

function HostCells({
  machine: { host, devices, doubt },
  isNamed,
}: {
  machine: Machine;
  isNamed: boolean;
}) {
  const describe = ({ id, verdict, findings }: GpuHealth) =>
    joined([
      `${shortDevice(id)} on ${host}: ${HEALTH_LOOKS[verdict].text}`,
      findings[0]?.text,
      doubt,
    ]);
  return (
    <li class={isNamed ? 'named' : undefined}>
      {isNamed && (
        <a class="subtle" href={viewHref('fleet', { host })} title={doubt}>
          {host}
        </a>
      )}
      <span>
        {devices.map((gpu) => (
          <a
            class={gpu.verdict}
            href={gpuHref(host, gpu.id)}
            title={describe(gpu)}
            aria-label={describe(gpu)}
            tabIndex={isNamed ? undefined : -1}
          >
            {SIGNS[gpu.verdict]}
          </a>
        ))}
        {!devices.length && (
          <a
            class="unlisted"
            href={viewHref('fleet', { host })}
            title={`${host}: ${doubt}`}
            aria-label={`${host}: ${doubt}`}
            tabIndex={-1}
          />
        )}
      </span>
    </li>
  );
}

function Grid({ machines }: { machines: Machine[] }) {
  const search = query.use().get('search') ?? '';
  const cells = useMemo(() => {
    const matches = matcher(search);
    const found = machines
      .filter(({ host, devices }) =>
        matches(
          joined([host, ...devices.flatMap(({ id, model, verdict }) => [id, model, verdict])]),
        ),
      )
      .sort((a, b) => worstOf(a) - worstOf(b));
    const isNamed = ({ devices }: Machine) => found.length <= NAMED_HOSTS || devices.some(isBad);
    return [true, false].map((named) =>
      found
        .filter((one) => isNamed(one) === named)
        .map((machine) => <HostCells key={machine.host} machine={machine} isNamed={named} />),
    );
  }, [machines, search]);
  const unlisted = machines.filter(({ devices }) => !devices.length).length;
  return (
    <Card
      title="GPUs by host"
      note={`${plural(machines.length, 'host')}, the worst first`}
      actions={<Search label="Search hosts and GPUs" name="search" />}
    >
      {cells.map((list) => list.length > 0 && <ul class="gpus inset">{list}</ul>)}
      {!cells.flat().length && <Empty title="No host matches" />}
      <div class="legend inset gpus">
        {WORST_FIRST.map((verdict) => (
          <span>
            <i class={verdict}>{SIGNS[verdict]}</i> {HEALTH_LOOKS[verdict].text}
          </span>
        ))}
        {unlisted > 0 && (
          <span>
            <i class="unlisted" /> No agent, and no GPU to compare: {plural(unlisted, 'host')}
          </span>
        )}
      </div>
    </Card>
  );
}

function Findings({ gpus }: { gpus: (GpuHealth & { host: string })[] }) {
  const bad = gpus.filter(isBad).sort((a, b) => rankOf(a) - rankOf(b));
  const [shown, more] = useFirst(bad, FIRST_FINDINGS, 'findings', 'GPUs');
  if (!bad.length) return null;
  return (
    <Card title="Findings" note={`${plural(bad.length, 'GPU')} to look at`}>
      <ul class="list">
        {shown.map(({ host, id, model, verdict, findings }) => (
          <li key={`${host} ${id}`}>
            <div>
              <a href={gpuHref(host, id)}>
                {shortDevice(id)} on {host}
              </a>{' '}
              <span class="muted">{model}</span>
              {findings.filter(isBad).map(({ text, action }) => (
                <small>{joined([shortDevice(text), ACTIONS[action]])}</small>
              ))}
            </div>
            <Badge {...HEALTH_LOOKS[verdict]} />
          </li>
        ))}
      </ul>
      {more}
    </Card>
  );
}

/** Fleet calls these slow, so their squares alone would contradict it. */
function OtherStragglers({ gpus }: { gpus: (GpuHealth & { host: string })[] }) {
  const { data } = useApi('stragglers', {});
  const bad = new Set(gpus.filter(isBad).map(({ host, id }) => `${host} ${id}`));
  const others = data?.stragglers.filter(({ host, device }) => !bad.has(`${host} ${device}`)) ?? [];
  const [shown, more] = useFirst(others, FIRST_FINDINGS, 'stragglers', 'GPUs');
  if (!others.length) return null;
  return (
    <Card
      title="Slow, but not degraded"
      note="Behind their peers over 30 days, but only a little, not lately, or with another driver or power limit"
    >
      <StragglerList stragglers={shown} />
      {more}
    </Card>
  );
}

function Gpus({ machines }: { machines: Machine[] }) {
  const gpus = useMemo(
    () => machines.flatMap(({ host, devices }) => devices.map((gpu) => ({ ...gpu, host }))),
    [machines],
  );
  if (!machines.length)
    return (
      <div class="card">
        <Empty title="No GPUs yet" icon="chart">
          <p>An agent looks at its host’s GPUs once a minute, and they then appear here.</p>
        </Empty>
      </div>
    );
  return (
    <>
      <div class="tiles">
        {WORST_FIRST.map((verdict) => {
          const count = gpus.filter((gpu) => gpu.verdict === verdict).length;
          const { text, icon, tone } = HEALTH_LOOKS[verdict];
          return (
            <Tile
              key={verdict}
              label={text}
              icon={icon}
              tone={count ? tone : 'plain'}
              value={formatCount(count)}
              note={NOTES[verdict]}
            />
          );
        })}
      </div>
      <Grid machines={machines} />
      <Findings gpus={gpus} />
      <OtherStragglers gpus={gpus} />
    </>
  );
}

export function Health() {
  return (
    <>
      <PageHead title="Health" note="What agents see of their GPUs, and what the results show" />
      <Loaded answer={useMachines()} height={320}>
        {(machines) => <Gpus machines={machines} />}
      </Loaded>
      <Fabric />
    </>
  );
}
