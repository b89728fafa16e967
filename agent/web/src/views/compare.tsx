import { useApi } from '../api/client';
import { ResetZoom } from '../chart/chart';
import { mendStale, parseCondition, useFilter } from '../state/filters';
import { query, useMend, usePinned } from '../state/location';
import { useOpened } from '../state/opening';
import { chosenGranularity, fixedRange, type Range, useRange } from '../state/range';
import { DAY, GRANULARITIES, type Granularity } from '../state/time';
import { Failure, Loaded, PageHead } from '../ui/layout';
import { Blocked, FilterSelects, GranularityPicker, RangePicker } from '../ui/pickers';
import { Cases } from './compare-cases';
import { chosenKind, KindPicker, LabelPanel, SIDE_KEYS } from './compare-labels';
import { CommitPanel, lostSide, useSides } from './compare-sides';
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
const OFFERED = GRANULARITIES.filter((name) => name !== 'raw');

function automaticGranularity(range: Range, oldest: number, newest: number): Granularity {
  const days =
    ((range.to ?? (range.from === undefined ? newest : Date.now())) - (range.from ?? oldest)) / DAY;
  if (newest - oldest < DAY / 4) return 'minute';
  return days > 89.99 ? 'week' : days > 13.99 ? 'day' : 'hour';
}

export function Compare({ catalog, newest }: ViewProps) {
  const params = query.use();
  const chosenRange = useRange(7, newest);
  const { where, tainted } = useFilter();
  const branches = catalog.facets.find(({ key }) => key === 'branch')?.values ?? [];
  const kind = chosenKind(
    params,
    branches.map(({ value }) => value),
  );

  // A commit that was chosen stays, also where the range no longer holds it.
  const listCommits = (range: Range) => ({ where, tainted, ...range.params, probes: 'include' });
  const inRange = useApi('commits', kind ? undefined : listCommits(chosenRange));
  const isOutside = !kind && !!inRange.data && !!lostSide(params, inRange.data.commits);
  const range = isOutside ? fixedRange(undefined, undefined) : chosenRange;
  const ever = useApi('commits', isOutside ? listCommits(range) : undefined);
  const commits = isOutside ? ever : inRange;

  const filter = { where, tainted, ...range.params };
  const keys = [
    ...Object.keys({ ...FILTERS, ...SIDE_KEYS }),
    ...where.map((one) => parseCondition(one).key),
  ];
  const facets = useApi('facets', { ...filter, keys, probes: 'include' });
  useMend(mendStale(where, facets.fresh));
  const ofCommits = useSides(kind ? { loading: false } : commits);
  const typed = { base: params.get('base') ?? undefined, new: params.get('new') ?? undefined };
  const sides = kind ? { params: typed, pinned: {}, isGuess: false } : ofCommits;
  usePinned({ ...chosenRange.pinned, ...sides?.pinned });

  const automatic = automaticGranularity(range, Date.parse(catalog.first_date ?? ''), newest);
  const granularity = OFFERED.find((name) => name === chosenGranularity(params)) ?? automatic;
  const error = facets.error ?? commits.error;
  const question = sides && { ...filter, ...sides.params };
  const opened = useOpened(question);
  const isGuess = !!sides?.isGuess;
  const summary = useSummary({ question, isGuess, where, granularity, catalog });
  return (
    <>
      <PageHead title="Compare" note="What got better or worse between two sides" />
      <div class="toolbar">
        <KindPicker kind={kind} facets={facets.data} />
        <RangePicker range={chosenRange} />
        <GranularityPicker offered={OFFERED} automatic={automatic} />
        <ResetZoom />
      </div>
      <div class="toolbar">
        <FilterSelects titles={FILTERS} facets={facets.data} where={where} />
      </div>
      {error ? (
        <Failure error={error} />
      ) : facets.data?.records === 0 ? (
        <Loaded answer={facets}>{(data) => <Blocked facets={data} where={where} />}</Loaded>
      ) : (
        <>
          {kind ? (
            <LabelPanel kind={kind} facets={facets.data} found={summary.answer.fresh} />
          ) : (
            <CommitPanel answer={commits} filter={filter} found={summary.answer.fresh} />
          )}
          {isOutside && ever.fresh && (
            <p class="card remark">
              A chosen commit lies outside the range, so the range is not applied.
            </p>
          )}
          <SummaryPanel {...{ where, range, granularity }} {...summary} />
          {/* The first summary goes first, as its graphs stand above the cases. */}
          <Cases
            question={summary.answer.data || summary.answer.error ? opened : undefined}
            isGuess={isGuess}
          />
        </>
      )}
    </>
  );
}
