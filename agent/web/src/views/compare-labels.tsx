// Sides that are no two commits: two values of a label, or whatever `benchd compare` takes.
import type { Facets, Side, Sides } from '../api/types';
import { hrefWith, type Params, query, update } from '../state/location';
import { IconButton, Select } from '../ui/controls';
import { joined, plural, shortCommit } from '../ui/format';
import { Icon } from '../ui/icon';

const SIDES = { base: 'Base', new: 'New' } as const;
const SIDE_NAMES = ['base', 'new'] as const;
const TYPED = '*';

/** The labels that are offered as sides. */
export const SIDE_KEYS = {
  driver: 'Drivers',
  cuda: 'CUDA versions',
  kernel: 'Kernels',
  hardware: 'GPU models',
  host: 'Hosts',
  dtype: 'Dtypes',
  backend: 'Backends',
};

export const escapeCommas = (text: string): string => text.replaceAll(',', '\\,');

const valuesIn = (facets: Facets | undefined, key: string) =>
  facets?.facets
    .find((facet) => facet.key === key)
    ?.values.filter(({ value, count }) => value && count) ?? [];

/** The changes that compare the first and the last value of a label. */
function sidesByValues(key: string, values: string[], commit?: string): Params {
  const rest = commit ? `,commit=${escapeCommas(commit)}` : '';
  const side = (index: number) => `${key}=${escapeCommas(values.at(index) ?? '')}${rest}`;
  return {
    by: rest ? TYPED : key,
    base: side(0),
    new: side(-1),
    base_branch: undefined,
    new_branch: undefined,
  };
}

const sidesByLabel = (facets: Facets | undefined, key: string) =>
  sidesByValues(
    key,
    valuesIn(facets, key).map(({ value }) => value),
  );

/** A side whose results were made in several environments is not one measurement. */
export function Mixture({ side }: { side: Side | undefined }) {
  const mixed = side?.mixed?.[0];
  if (!mixed) return null;
  const commit = side.commits.length === 1 ? side.commits[0] : undefined;
  return (
    <p class="warn">
      <Icon name="warning" /> {SIDE_KEYS[mixed.key]} differ within this {commit ? 'commit' : 'side'}{' '}
      ({mixed.values.join(', ')}), and its values mix them.{' '}
      <a href={hrefWith(sidesByValues(mixed.key, mixed.values, commit))}>Compare them</a>
    </p>
  );
}

/** The label that the sides are values of, `TYPED`, or nothing for two commits. */
export function chosenKind(params: URLSearchParams, branches: string[]): string | undefined {
  const isTyped = (text: string | null) =>
    !!text && (/^(commit|branch|run):|=/.test(text) || ['default', ...branches].includes(text));
  return (
    params.get('by') ?? (SIDE_NAMES.some((side) => isTyped(params.get(side))) ? TYPED : undefined)
  );
}

export function KindPicker({ kind = '', facets }: { kind?: string; facets?: Facets }) {
  const keys = Object.entries(SIDE_KEYS).filter(
    ([key]) => key === kind || valuesIn(facets, key).length > 1,
  );
  const choose = (next: string) => {
    if (next === TYPED) update({ by: next });
    else
      update(
        next ? sidesByLabel(facets, next) : { by: undefined, base: undefined, new: undefined },
      );
  };
  return (
    <Select
      label="Sides"
      value={kind}
      options={[
        { value: '', label: 'Commits' },
        ...keys.map(([value, label]) => ({ value, label })),
        { value: TYPED, label: 'Anything else' },
      ]}
      onChange={choose}
    />
  );
}

interface LabelPanelProps {
  kind: string;
  facets?: Facets;
  /** What the aggregator made of each side. */
  found?: Sides;
}

function LabelSide({ side, kind, facets, found }: LabelPanelProps & { side: 'base' | 'new' }) {
  const text = query.use().get(side) ?? '';
  const options = valuesIn(facets, kind).map(({ value, label }) => ({
    value: `${kind}=${escapeCommas(value)}`,
    label,
  }));
  const choose = (value: string) => update({ [side]: value.trim() || undefined });
  const { commits = [], records } = found?.[side] ?? {};
  return (
    <section class="card side" aria-label={SIDES[side]}>
      <div class="row">
        <h2>{SIDES[side]}</h2>
        {options.some(({ value }) => value === text) ? (
          <Select label={kind} value={text} options={options} onChange={choose} />
        ) : (
          <input
            key={text}
            class="grow"
            type="text"
            aria-label="Side"
            placeholder="A commit, a branch, run:ID or key=value,key=value"
            defaultValue={text}
            onChange={(event) => choose(event.currentTarget.value)}
          />
        )}
      </div>
      <p class="row logs muted">
        {joined([
          commits.length > 3
            ? plural(commits.length, 'commit')
            : commits.map((commit) => `commit ${shortCommit(commit)}`).join(', '),
          records !== undefined && plural(records, 'record'),
        ])}
      </p>
      <Mixture side={found?.[side]} />
    </section>
  );
}

export function LabelPanel(props: LabelPanelProps) {
  const params = query.use();
  const swap = () =>
    update({ base: params.get('new') ?? undefined, new: params.get('base') ?? undefined });
  return (
    <div class="sides">
      <LabelSide side="base" {...props} />
      <IconButton icon="swap" label="Swap base and new" onClick={swap} />
      <LabelSide side="new" {...props} />
    </div>
  );
}
