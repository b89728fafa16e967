// Filters are the link's `where` parameters, in the API's own syntax.
import type { Facets, Labels } from '../api/types';
import { type Mend, type Params, query } from './location';

export interface Condition {
  key: string;
  value: string;
  excludes: boolean;
}

export function parseCondition(where: string): Condition {
  const [, key = '', not, value = ''] = /^([^=]*?)(!?)=(.*)$/s.exec(where) ?? [];
  return { key, value, excludes: not === '!' };
}

export const chosenWhere = (params: URLSearchParams): string[] =>
  params.getAll('where').filter((where) => parseCondition(where).key);

export const withoutKey = (where: readonly string[], key: string): string[] =>
  where.filter((one) => parseCondition(one).key !== key);

export const valuesOf = (where: readonly string[], key: string): string[] =>
  where
    .map(parseCondition)
    .filter((condition) => condition.key === key && !condition.excludes)
    .map((condition) => condition.value);

/** The filter of one group within `where`. A key of `keys` that the group lacks must be missing. */
export function narrowed(
  where: readonly string[],
  labels: Labels,
  keys = Object.keys(labels),
): string[] {
  const others = where.filter((one) => !keys.includes(parseCondition(one).key));
  return [...others, ...keys.map((key) => `${key}=${labels[key] ?? ''}`)];
}

export function useFilter(): { where: string[]; tainted: string | undefined } {
  const params = query.use();
  const tainted = params.get('tainted') === 'exclude' ? 'exclude' : undefined;
  return { where: chosenWhere(params), tainted };
}

/** Drops wanted values that no record has. `facets` must answer this very filter. */
export function mendStale(where: readonly string[], facets: Facets | undefined): Mend | undefined {
  if (!facets?.total_records) return undefined;
  const changes: Params = {};
  const stale = where.filter((one) => {
    const { key, value, excludes } = parseCondition(one);
    const values = facets.facets.find((facet) => facet.key === key)?.values;
    // A filter may spell these in ways that their facets do not list.
    if (excludes || key === 'run' || key.startsWith('environment.') || (key === 'commit' && values))
      return false;
    if (key === 'shape' && values?.some((other) => other.selected)) return false;
    return !values?.some((other) => other.value === value);
  });
  if (!stale.length) return undefined;
  changes.where = where.filter((one) => !stale.includes(one));
  return { changes, notice: `No result has ${stale.join(' or ')}, so that filter was removed.` };
}
