import assert from 'node:assert/strict';
import {
  back,
  button,
  card,
  check,
  click,
  copied,
  group,
  legendOf,
  paramsOf,
  pixels,
  shows,
  TAINT,
  textOf,
  textsOf,
  tile,
} from './check.mjs';
import { commitOf, DAY, HOUR, LAST, runId, SLOWER_ATTENTION } from './sample_data.mjs';
import { settled, startAggregator } from './server.mjs';

const tallies = (page) =>
  Promise.all(['Passed', 'Failed', 'Never arrived', 'Tainted'].map((name) => tile(page, name)));

check('overview: what ran, failed and never arrived', async ({ page, open }) => {
  await open('');
  assert.deepEqual(await tallies(page), ['20', '3', '3', '3']);
  assert.equal(await page.getByRole('link', { name: /on gpu-08: Never arrived/ }).count(), 3);
  const [worst] = await textsOf(card(page, 'Largest changes').locator('li'));
  assert.match(worst, /^all_reduce .* gpu-06 · GPU-\w{8} \+[789]\.\d% worse/);
  const trend = card(page, 'Performance by suite');
  assert.deepEqual(await legendOf(trend), [
    'allreduce',
    'attention',
    'gemm',
    'torchbench',
    'Tainted',
    'Incident',
    'Improvement',
  ]);
  assert.ok((await pixels(trend, TAINT)) > 100);

  await click(
    page,
    page.getByRole('link', { name: /attention on gpu-02: Failed · attention on gpu-02 failed/ }),
  );
  assert.equal(paramsOf(page).get('id'), runId(LAST, 'gpu-02', 'attention'));
  await back(page);
  const link = await copied(page, button(page, 'Copy link'));
  await open(new URL(link).search.slice(1));
  assert.deepEqual(await tallies(page), ['20', '3', '3', '3']);
  await click(page, button(page, 'Day before'));
  assert.deepEqual(await tallies(page), ['24', '2', '0', '3']);
});

check('overview: no card waits for the graph', async ({ page, open }) => {
  await open('view=runs');
  await page.route(/api\/v1\/overview\/performance/, () => {});
  await page.getByRole('link', { name: 'Overview' }).click();
  await card(page, 'Largest changes').locator('li').first().waitFor();
  await page.getByText(/\d+ to look at/).waitFor();
  await card(page, 'Performance by suite').getByRole('status', { name: 'Loading' }).waitFor();
});

check('overview: a count that is not known is not a number', async ({ page, open }) => {
  const unknown = ['–', '–', '–', '–'];
  const hold = async (route) => {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.unrouteAll({ behavior: 'wait' });
    await page.route(`**/api/v1/${route}?*`, (one) => released.then(() => one.continue()));
    return () => (release(), settled(page));
  };
  await page.route('**/api/v1/overview?*', (route) => route.abort());
  await open('');
  assert.deepEqual(await tallies(page), unknown);

  const night = card(page, 'Suites by host');
  let finish = await hold('overview');
  await button(night, 'Try again').click();
  await night.getByRole('status', { name: 'Loading' }).waitFor();
  await finish();
  assert.deepEqual(await tallies(page), ['20', '3', '3', '3']);

  finish = await hold('overview');
  await button(page, 'Day before').click();
  assert.deepEqual(await tallies(page), unknown);
  await finish();
});

check(
  'overview: incidents are explained, acknowledged and muted',
  async ({ page, server, open }) => {
    await open('incidents=20');
    const incident = page.getByRole('article', {
      name: new RegExp(`${commitOf(SLOWER_ATTENTION).slice(0, 7)}.* regressed`),
    });
    const stored = async () =>
      (await server.ask('incidents?cause=commit&verdict=regressed&where=suite=attention'))
        .incidents[0];
    assert.ok((await textOf(incident)).includes((await stored()).evidence));
    assert.match(
      await textOf(page.getByRole('article', { name: /580\.65\.06.* 3 hosts/ })),
      /570\.86\.15.* Environment/,
    );
    const toLookAt = async () =>
      Number(/(\d+) to look at/.exec(await textOf(group(page, 'Open incidents')))[1]);
    const waiting = await toLookAt();

    await button(incident, 'Acknowledge').click();
    await shows(incident, 'Acknowledged');
    assert.ok((await stored()).acknowledged);
    assert.equal(await toLookAt(), waiting - 1);
    await button(incident, 'Reopen').click();
    await button(incident, 'Acknowledge').waitFor();

    await button(incident, 'Mute…').click();
    await incident.getByRole('combobox').selectOption({ label: 'attention everywhere' });
    await incident.getByLabel('Until').fill('2099-01-31');
    await button(incident, 'Mute').click();
    await shows(incident, 'Muted until 31 Jan 2099');
    assert.deepEqual((await stored()).muted.where, ['suite=attention']);
    await button(page, 'Unmute').click();
    await button(incident, 'Mute…').waitFor();

    await click(page, incident.getByRole('link', { name: 'Details' }));
    assert.match(
      await textOf(card(page, 'No proof yet')),
      /benchd bisect attention --server \S+ --good \w+ --bad \w+ --metric/,
    );
    await click(page, page.getByRole('link', { name: 'Compare the two commits' }));
    assert.match(await textOf(card(page, 'Cases').getByRole('group')), /^Regressed 32 /);
  },
);

check(
  'overview: imported results are expected again, and old ones are found',
  async ({ page, open, own }) => {
    const server = await own(startAggregator());
    const end = Date.now() - 40 * DAY;
    const result = (host, ago) => ({
      date: new Date(end - ago).toISOString(),
      host,
      suite: 's',
      metrics: { t_ms: 1 },
    });
    await server.load([result('a', 0), result('a', DAY + HOUR), result('b', DAY + HOUR)]);
    await open('', server);
    await click(page, button(page, 'Show that night'));
    assert.deepEqual(await tallies(page), ['1', '0', '0', '0']);
    assert.equal(await page.getByRole('link', { name: /on b: Not imported again/ }).count(), 1);
    await click(page, page.getByRole('link', { name: 'Compare' }).first());
    assert.match(await textOf(page.locator('main')), /name no commit.* Unchanged/);
  },
);

check('overview: a failure beyond the first page of runs is seen', async ({ page, open, own }) => {
  const server = await own(startAggregator());
  const now = Date.now();
  const result = (host, ago, rest) => ({
    date: new Date(now - ago).toISOString(),
    run: { id: `${host}-${ago}` },
    host,
    suite: 's',
    ...rest,
  });
  const passes = Array.from({ length: 10_001 }, (_, i) =>
    result('busy', 1000 * (i + 1), { metrics: { t_ms: 1 } }),
  );
  await server.load([...passes, result('broken', 20 * HOUR, { status: 'failed' })]);
  await open('', server);
  assert.deepEqual(await tallies(page), ['1', '1', '0', '0']);
});

check(
  'overview: a drift has its span, and the worst incident is first',
  async ({ page, open, own }) => {
    const server = await own(startAggregator());
    const now = Date.now();
    const nights = (suite, level) =>
      Array.from({ length: 50 }, (_, night) => ({
        date: new Date(now - (49 - night) * DAY - HOUR).toISOString(),
        host: 'a',
        suite,
        metrics: { latency_ms: level(night) },
      }));
    await server.load([
      ...nights('creeping', (night) => 100 * 1.005 ** night),
      ...nights('stepping', (night) => (night < 40 ? 100 : 105)),
    ]);
    await open('', server);
    await shows(card(page, 'Incidents'), 'It drifted over 50 runs in 49 days');
    const [drift, step] = await textsOf(card(page, 'Incidents').getByRole('article'));
    assert.match(drift, /^Drift: .* \d+ \w{3} to \d+ \w{3}/);
    assert.match(step, /since \d+ \w{3}/);
  },
);
