// Which suites ran, failed or never arrived, on which hosts.
import type { Standing } from '../api/types';
import { runHref, viewHref } from '../state/location';
import { formatTime } from '../state/time';
import { type Look, statusLook } from '../ui/badges';
import { compareText, groupBy, joined, plainText } from '../ui/format';
import { Icon } from '../ui/icon';

const LOOKS: Record<Standing['state'], Look> = {
  failed: statusLook('failed'),
  absent: { tone: 'warn', icon: 'clock', text: 'Never arrived' },
  lapsed: { tone: 'plain', icon: 'clock', text: 'Not imported again' },
  skipped: statusLook('skipped'),
  tainted: statusLook('ok', true),
  passed: statusLook('ok'),
};
const WORST_FIRST = Object.keys(LOOKS);

function Cell({ standing }: { standing: Standing | undefined }) {
  if (!standing) return <span class="cell" role="img" aria-label="Not expected" />;
  const { host, suite, state, run, date, text } = standing;
  const { tone, icon = 'dash' } = LOOKS[state];
  const when =
    date &&
    `${state === 'absent' || state === 'lapsed' ? 'it last came on ' : ''}${formatTime(date)}`;
  const title = joined([LOOKS[state].text, text ? plainText(text) : when]);
  return (
    <a
      class={`cell ${tone} ${state}`}
      href={run ? runHref(run) : viewHref('fleet', { host: host ?? undefined })}
      title={title}
      aria-label={`${suite ?? ''} on ${host ?? ''}: ${title}`}
    >
      <Icon name={icon} />
    </a>
  );
}

/** The worst hosts and suites come first, so that what is wrong is on the screen. */
export function NightGrid({ standings }: { standings: Standing[] }) {
  const rank = (own: Standing[]) =>
    own.reduce((worst, { state }) => Math.min(worst, WORST_FIRST.indexOf(state)), Infinity);
  const suites = [...groupBy(standings, ({ suite }) => suite ?? '')]
    .sort(([a, ofA], [b, ofB]) => rank(ofA) - rank(ofB) || compareText(a, b))
    .map(([suite]) => suite);
  return (
    <>
      <div class="scroller night" tabIndex={0}>
        <table>
          <thead>
            <tr>
              <th scope="col">Host</th>
              {suites.map((suite) => (
                <th scope="col" style={{ width: `${99 / suites.length}%` }}>
                  {suite || '(none)'}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {[...groupBy(standings, ({ host }) => host ?? '')].map(([host, own]) => (
              <tr key={host}>
                <th scope="row">
                  <span>{host || '(none)'}</span>
                </th>
                {suites.map((suite) => (
                  <td>
                    <Cell standing={own.find((one) => (one.suite ?? '') === suite)} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <div class="legend inset">
        {Object.entries(LOOKS)
          .filter(([state]) => standings.some((one) => one.state === state))
          .map(([, { tone, icon = 'dash', text }]) => (
            <span>
              <span class={tone}>
                <Icon name={icon} />
              </span>
              {text}
            </span>
          ))}
      </div>
    </>
  );
}
