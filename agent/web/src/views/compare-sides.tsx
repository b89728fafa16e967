// Base and New: their pickers, and each one's commit and runs.
import { type Answer, useApi } from '../api/client';
import type { Commit, Routes, Sides } from '../api/types';
import { type Params, query, runHref, update, useMend, viewHref } from '../state/location';
import { useOpened } from '../state/opening';
import { formatDay, formatTime } from '../state/time';
import { CommitLink, Outside, runLook } from '../ui/badges';
import { IconButton, Select } from '../ui/controls';
import { commitUrl, describePlace, distinct, joined, plural, shortCommit } from '../ui/format';
import { Icon } from '../ui/icon';
import { Loaded } from '../ui/layout';
import { escapeCommas as escape, Mixture } from './compare-labels';

type SideName = 'base' | 'new';
const LISTED_RUNS = 3;

const branchOf = (commit: Commit) => commit.branch ?? '';

const branchesOf = (commits: Commit[]) => distinct(commits.map(branchOf));

/** Those of the default branch first, and each branch's newest first. */
function commitsOf({ commits, branches }: Routes['commits']): Commit[] {
  const defaults = branches.filter((one) => one.default).map(({ branch }) => branch);
  const rank = (commit: Commit) => Number(!defaults.includes(branchOf(commit)));
  return [...commits].sort((a, b) => rank(a) - rank(b));
}

/**
 * By default New is the newest commit of the default branch, and Base the oldest of the same
 * repository, probes and dropped commits aside.
 */
function choose(side: SideName, commits: Commit[], params: URLSearchParams): Commit | undefined {
  const [branch, wanted] = [params.get(`${side}_branch`), params.get(side)];
  const preferring = (all: Commit[], test: (commit: Commit) => boolean) =>
    all.some(test) ? all.filter(test) : all;
  const named = preferring(
    commits.filter(({ commit }) => wanted && commit.startsWith(wanted)),
    ({ commit }) => commit === wanted,
  );
  if (named.length) return preferring(named, (commit) => branchOf(commit) === branch)[0];
  const branches = branchesOf(commits);
  const name = branches.find((one) => one === branch) ?? branches[0];
  const onBranch = preferring(
    commits.filter((commit) => branchOf(commit) === name),
    ({ probe, dropped }) => !probe && !dropped,
  );
  if (side === 'new') return onBranch[0];
  const next = choose('new', commits, params);
  return preferring(onBranch, ({ repo }) => repo === next?.repo).at(-1);
}

function selector(commit: Commit | undefined): string | undefined {
  return (
    commit &&
    (commit.branch
      ? `branch=${escape(commit.branch)},commit=${escape(commit.commit)}`
      : `commit:${commit.commit}`)
  );
}

const paramsOf = (base?: Commit, next?: Commit): Params => ({
  base: base?.commit,
  base_branch: base?.branch ?? undefined,
  new: next?.commit,
  new_branch: next?.branch ?? undefined,
});

/** The side whose commit the link names and the answer lacks. */
export function lostSide(params: URLSearchParams, commits: Commit[]): SideName | undefined {
  return (['base', 'new'] as const).find((side) => {
    const wanted = params.get(side);
    return wanted && !commits.some(({ commit }) => commit.startsWith(wanted));
  });
}

/** A new filter seldom changes the sides, so until its commits are here those of the last are a guess. */
export function useSides({
  data,
  fresh,
}: Answer<Routes['commits']>): { params: Params; pinned: Params; isGuess: boolean } | undefined {
  const params = query.use();
  const commits = data ? commitsOf(data) : [];
  const lost = commits.length ? lostSide(params, commits) : undefined;
  const notice =
    lost &&
    `Commit ${shortCommit(params.get(lost) ?? '')} has no results here, so another was chosen.`;
  useMend(fresh && lost && { changes: { [lost]: undefined }, notice });
  if (!data || lost) return undefined;
  const [base, next] = [choose('base', commits, params), choose('new', commits, params)];
  return {
    params: { base: selector(base), new: selector(next) },
    pinned: fresh ? paramsOf(base, next) : {},
    isGuess: !fresh,
  };
}

function filterOf(commit: Commit, filter: Params): Params {
  const others = (filter.where as string[]).filter((one) => !/^(commit|branch)=/.test(one));
  return { ...filter, where: [...others, `commit=${commit.commit}`, `branch=${branchOf(commit)}`] };
}

function RunLinks({ commit, filter }: { commit: Commit; filter: Params }) {
  const own = filterOf(commit, filter);
  const answer = useApi('runs', useOpened({ ...own, limit: LISTED_RUNS }));
  return (
    <Loaded answer={answer} height={24}>
      {({ runs, next }) => (
        <p class="row logs">
          <span class="muted">Run logs</span>
          {runs.map((run) => (
            <a key={run.id} href={runHref(run.id)} title={runLook(run).text}>
              <span class={runLook(run).tone}>
                <Icon name={runLook(run).icon ?? 'dash'} />
              </span>{' '}
              {joined([run.suite, describePlace(run)]) || run.id}
            </a>
          ))}
          {next && <a href={viewHref('runs', own)}>All runs</a>}
        </p>
      )}
    </Loaded>
  );
}

interface SideProps {
  side: SideName;
  commit: Commit;
  commits: Commit[];
  filter: Params;
  since?: Commit;
  found?: Sides;
}

function Side({ side, commit, commits, filter, since, found }: SideProps) {
  const title = side === 'base' ? 'Base' : 'New';
  const pick = (branch: string, id?: string) =>
    update({
      [`${side}_branch`]: branch,
      [side]: id ?? choose('new', commits, new URLSearchParams({ new_branch: branch }))?.commit,
    });
  const diff =
    since && since.commit !== commit.commit && commitUrl(commit.repo, commit.commit, since.commit);
  return (
    <section class="card side" aria-label={title}>
      <div class="row">
        <h2>{title}</h2>
        <Select
          label="Branch"
          value={branchOf(commit)}
          options={branchesOf(commits).map((value) => ({ value, label: value || '(none)' }))}
          onChange={pick}
        />
        <Select
          label="Commit"
          value={commit.commit}
          options={commits
            .filter((one) => one.branch === commit.branch)
            .map((one) => ({
              value: one.commit,
              label: `${shortCommit(one.commit, 10)} · ${formatDay(one.commit_time ?? one.first_date)}${one.probe ? ' · probe' : ''}`,
            }))}
          onChange={(id) => pick(branchOf(commit), id)}
        />
      </div>
      <p class="row">
        <CommitLink commit={commit.commit} repo={commit.repo} />
        {diff && <Outside href={diff}>Diff</Outside>}
        <span class="muted">
          {joined([
            `measured ${formatTime(commit.last_date)}`,
            plural(commit.records, 'record'),
            commit.failures > 0 && `${commit.failures} failed`,
          ])}
        </span>
      </p>
      <RunLinks commit={commit} filter={filter} />
      <Mixture side={found?.[side]} />
    </section>
  );
}

export function CommitPanel({
  answer,
  filter,
  found,
}: {
  answer: Answer<Routes['commits']>;
  filter: Params;
  found?: Sides;
}) {
  const params = query.use();
  return (
    <Loaded answer={answer} height={128}>
      {(data) => {
        const commits = commitsOf(data);
        const [base, next] = [choose('base', commits, params), choose('new', commits, params)];
        if (!base || !next)
          return (
            <p class="card remark">
              These results name no commit, so each case’s newest result is compared with the one
              before it.
            </p>
          );
        return (
          <div class="sides">
            <Side side="base" commit={base} {...{ commits, filter, found }} />
            <IconButton
              icon="swap"
              label="Swap base and new"
              onClick={() => update(paramsOf(next, base))}
            />
            <Side side="new" commit={next} since={base} {...{ commits, filter, found }} />
            {base === next && (
              <p class="card remark">
                Both sides are the same commit.{' '}
                {commits.length === 1 && 'A longer range may have others.'}
              </p>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
