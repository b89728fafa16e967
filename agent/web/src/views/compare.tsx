import { useApi } from '../api/client';
import type { Facets } from '../api/types';
import { ResetZoom } from '../chart/chart';
import { mendStale, parseCondition, useFilter } from '../state/filters';
import { query, update, useMend, usePinned } from '../state/location';
import { chosenGranularity, type Range, useRange } from '../state/range';
import { DAY, GRANULARITIES, type Granularity } from '../state/time';
import { Failure, Loaded, PageHead } from '../ui/layout';
import { Blocked, FilterSelects, GranularityPicker, RangePicker } from '../ui/pickers';
import { Cases } from './compare-cases';
import { CommitPanel, useSides } from './compare-sides';
import { SummaryPanel, useSummary } from './compare-summary';
import type { ViewProps } from './view';

const FILTERS = {
  suite: 'Suite',
  mode: 'Mode',
  quantization: 'Quantization',
  dtype: 'Dtype',
  hardware: 'Device',
  'tool.device': 'Runs on',
  host: 'Host',
};
const PREFERRED = { mode: 'inference', quantization: 'autoquant' };
const OFFERED = GRANULARITIES.filter((name) => name !== 'raw');

/** Where every result has a mode or a quantization, one is chosen until the link says `all`. */
function withPreferred(where: string[], all: string[], catalog: Facets): string[] {
  const added = Object.entries(PREFERRED).filter(([key, preferred]) => {
    const values = catalog.facets
      .find((facet) => facet.key === key)
      ?.values.map(({ value }) => value);
    const isChosen = all.includes(key) || where.some((one) => parseCondition(one).key === key);
    return !isChosen && values?.includes(preferred) && !values.includes('');
  });
  return [...where, ...added.map(([key, value]) => `${key}=${value}`)];
}

function automaticGranularity(range: Range, oldest: number, newest: number): Granularity {
  const days =
    ((range.to ?? (range.from === undefined ? newest : Date.now())) - (range.from ?? oldest)) / DAY;
  if (newest - oldest < DAY / 4) return 'minute';
  return days > 89.99 ? 'week' : days > 13.99 ? 'day' : 'hour';
}

export function Compare({ catalog, newest }: ViewProps) {
  const params = query.use();
  const range = useRange(7, newest);
  const { where: chosen, tainted } = useFilter();
  const where = withPreferred(chosen, params.getAll('all'), catalog);
  const filter = { where, tainted, ...range.params };
  const keys = [...Object.keys(FILTERS), ...where.map((one) => parseCondition(one).key)];
  const commits = useApi('commits', { ...filter, probes: 'include' });
  const facets = useApi('facets', { ...filter, keys, probes: 'include' });
  useMend(mendStale(chosen, facets.fresh));
  const sides = useSides(commits);
  usePinned({ ...range.pinned, ...sides?.pinned });

  const automatic = automaticGranularity(range, Date.parse(catalog.first_date ?? ''), newest);
  const granularity = OFFERED.find((name) => name === chosenGranularity(params)) ?? automatic;
  const error = facets.error ?? commits.error;
  const question = sides && { ...filter, ...sides.params };
  const isGuess = !!sides?.isGuess;
  const summary = useSummary({ question, isGuess, where, granularity, catalog });
  const setWhere = (next: string[], key: string) => {
    const isCleared = key in PREFERRED && !next.some((one) => parseCondition(one).key === key);
    update({
      where: next,
      all: [...params.getAll('all').filter((other) => other !== key), ...(isCleared ? [key] : [])],
    });
  };
  return (
    <>
      <PageHead title="Compare" note="What got better or worse between two commits" />
      <div class="toolbar">
        <RangePicker range={range} resets={{ base: undefined, new: undefined }} />
        <GranularityPicker offered={OFFERED} automatic={automatic} />
        <ResetZoom />
      </div>
      <div class="toolbar">
        <FilterSelects titles={FILTERS} facets={facets.data} where={where} onChange={setWhere} />
      </div>
      {error ? (
        <Failure error={error} />
      ) : facets.data?.records === 0 ? (
        <Loaded answer={facets}>
          {(data) => <Blocked facets={data} where={where} onChange={setWhere} />}
        </Loaded>
      ) : (
        <>
          <CommitPanel answer={commits} filter={filter} />
          <SummaryPanel {...{ where, range, granularity }} {...summary} />
          {/* The first summary goes first, as its graphs stand above the cases. */}
          <Cases
            question={summary.answer.data || summary.answer.error ? question : undefined}
            isGuess={isGuess}
          />
        </>
      )}
    </>
  );
}
