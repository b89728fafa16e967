import assert from 'node:assert/strict';
import {
  assertFits,
  card,
  check,
  click,
  resultOf,
  serve,
  shows,
  textOf,
  textsOf,
  tile,
  walk,
} from './check.mjs';
import { fabricCheck, wideFleet } from './site.mjs';

check('health: 1,000 hosts fit on a screen, the worst first', async ({ page, open, own }) => {
  const server = await serve(own, [resultOf(1, { host: 'imported' }), fabricCheck(200)]);
  await wideFleet(server, 1000);
  await page.setViewportSize({ width: 1440, height: 900 });
  await open('view=health', server);
  const counts = await Promise.all(
    ['Faulty', 'Degraded', 'Unknown', 'Healthy'].map((name) => tile(page, name)),
  );
  assert.deepEqual(counts, ['1', '1', '8', '7,990']);
  const grid = card(page, 'GPUs by host');
  assert.deepEqual(await textsOf(grid.locator('.named > a')), ['wide-0997', 'wide-0005']);
  assert.ok((await grid.boundingBox()).height < 700);
  await shows(grid, 'No agent, and no GPU to compare: 2 hosts');

  const fabric = card(page, 'Fabric');
  await shows(fabric, 'These are 24 of 200 nodes');
  assert.equal(
    await fabric.getByLabel('node-5 with node-200, round 1: Failed · it <b>hung</b>').count(),
    2,
  );
  await assertFits(page);

  await page.getByRole('searchbox').fill('wide-0500');
  await click(page, grid.getByLabel('GPU-500-3 on wide-0500: Unknown'));
  await shows(card(page, 'Findings'), 'Its agent has reported no health');
});

check(
  'health: a GPU’s readings are its own, and silence is not health',
  async ({ page, open, own }) => {
    const reading = (device, temperature_c) =>
      resultOf(1, { host: 'wide-0001', suite: 'telemetry', device, metrics: { temperature_c } });
    const server = await serve(own, [reading('GPU-1-0', 61), reading('GPU-1-1', 80)]);
    await wideFleet(server, 5);
    await open('view=gpu&host=wide-0001&device=GPU-1-0', server);
    assert.match(await textOf(await walk(card(page, 'temperature_c'))), /GPU-1-0 61\b/);
    await shows(card(page, 'Findings'), 'No check found a fault');

    await page.route('**/api/v1/hosts?', async (route) => {
      const { hosts } = await server.ask('hosts');
      const last_seen = new Date(Date.now() - 3_600_000).toISOString();
      await route.fulfill({ json: { hosts: hosts.map((host) => ({ ...host, last_seen })) } });
    });
    await open('view=health', server);
    assert.deepEqual(
      [await tile(page, 'Healthy'), await tile(page, 'Unknown'), await tile(page, 'Degraded')],
      ['0', '39', '1'],
    );
  },
);

check(
  'health: a straggler that is not degraded is named all the same',
  async ({ page, open, own }) => {
    const speeds = { a: 1, b: 1, c: 1, d: 1, e: 1, little: 1.04, much: 1.3 };
    const results = [1, 2, 3, 4, 5, 6].flatMap((night) =>
      Object.entries(speeds).map(([host, factor]) =>
        resultOf(24 * night, {
          ...{ host, device: `GPU-${host}`, hardware: 'H100', commit: `c${night}` },
          ...{ metrics: { latency: 100 * factor }, units: { latency: 'us' } },
        }),
      ),
    );
    await open('view=health', await serve(own, results));
    await shows(card(page, 'Findings'), 'GPU-much on much');
    const others = card(page, 'Slow, but not degraded');
    await shows(others, '4.0% slower');
    assert.deepEqual(await textsOf(others.getByRole('link')), ['little']);
  },
);
