import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { encode, type Params } from '../state/location';
import { remembered, Store } from '../state/store';
import { together } from './together';
import type { Routes, Run } from './types';

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const lasting = remembered('token');
const passing = remembered('token', 'sessionStorage');

export const token = new Store(passing.get() ?? lasting.get());
/** Set once the aggregator has answered 401. */
export const needsToken = new Store(false);
/** Counts up whenever everything on the page should be asked for again. */
const generation = new Store(0);

export const refresh = (): void => generation.set(generation.value + 1);

export function keepToken(secret: string | null, remember = false): void {
  lasting.set(remember ? secret : null);
  passing.set(remember ? null : secret);
  token.set(secret);
  needsToken.set(secret === null);
}

/** Relative to the page, so that it holds behind a path prefix. */
export const apiUrl = (route: string, params: Params = {}): string =>
  `api/v1/${route}${encode(params)}`;

export async function request(
  url: string,
  init: RequestInit = {},
  secret = token.value,
): Promise<Response> {
  const headers = secret ? { Authorization: `Bearer ${secret}` } : undefined;
  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new ApiError(0, 'The aggregator does not answer. Is it running?');
  });
  if (response.ok) return response;
  if (response.status === 401) needsToken.set(true);
  const body = (await response.json().catch(() => null)) as { error?: string } | null;
  throw new ApiError(
    response.status,
    body?.error ?? `The answer had HTTP status ${response.status}.`,
  );
}

export async function get<R extends keyof Routes>(route: R, params: Params): Promise<Routes[R]> {
  return (await request(apiUrl(route, params))).json() as Promise<Routes[R]>;
}

export interface Answer<T> {
  /** While loading, that of the question before. */
  data?: T;
  /** Only if it answers the present question. */
  fresh?: T;
  error?: Error;
  loading: boolean;
}

type Reader<T> = (url: string, signal: AbortSignal) => Promise<T>;

const readJson = async <T>(url: string, signal: AbortSignal): Promise<T> =>
  (await request(url, { signal })).json() as Promise<T>;

/** A guess at the question is asked at once, but its answer is kept back until it is no longer one. */
export function useUrl<T>(
  url: string | undefined,
  isGuess = false,
  read: Reader<T> = readJson,
): Answer<T> {
  const [last, setLast] = useState<{ url?: string; asked?: number; data?: T; error?: Error }>({});
  const asked = generation.use();
  useLayoutEffect(() => {
    if (url === undefined) return;
    const abort = new AbortController();
    const answer = read(url, abort.signal)
      .then((data) => ({ url, data }))
      .catch((error: Error) => ({ url, asked, error }));
    void together(answer).then((next) => abort.signal.aborted || setLast(next));
    return () => abort.abort();
  }, [url, asked]);
  const isRetrying = last.error && last.asked !== asked;
  const shown = useRef<T>();
  if (url === undefined || last.url !== url || isRetrying || isGuess)
    return { data: shown.current, loading: true };
  shown.current = last.data;
  return { data: last.data, fresh: last.data, error: last.error, loading: false };
}

/** Without `params` the question is not ready yet, and the answer stays loading. */
export function useApi<R extends keyof Routes>(
  route: R,
  params: Params | undefined,
  isGuess = false,
): Answer<Routes[R]> {
  return useUrl(params && apiUrl(route, params), isGuess);
}

async function readEveryRun(url: string, signal: AbortSignal): Promise<Run[]> {
  let { runs, next } = await readJson<Routes['runs']>(url, signal);
  while (next) {
    const page = await readJson<Routes['runs']>(`${url}&after=${encodeURIComponent(next)}`, signal);
    [runs, next] = [runs.concat(page.runs), page.next];
  }
  return runs;
}

export const useEveryRun = (params: Params): Answer<Run[]> =>
  useUrl(apiUrl('runs', { ...params, limit: 10_000 }), false, readEveryRun);

/** A plain link streams to disk, but cannot carry a token. */
export async function download(url: string, name: string): Promise<void> {
  const link = document.createElement('a');
  link.download = name;
  link.href = token.value ? URL.createObjectURL(await (await request(url)).blob()) : url;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
