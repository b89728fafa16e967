import type { UnmatchedHardware } from '../api/types';
import { joined } from '../ui/format';

const MOST_NAMED = 4;

/** What a comparison left out, so that a model without new results does not pass unseen. */
export function Unmatched({ list }: { list: UnmatchedHardware[] | undefined }) {
  if (!list?.length) return null;
  const names = list.slice(0, MOST_NAMED).map(({ suite, hardware }) => joined([suite, hardware]));
  if (list.length > MOST_NAMED) names.push(`${list.length - MOST_NAMED} more`);
  return <p class="remark">Left out, as only the base ran there: {names.join(', ')}.</p>;
}
