// Work that can wait, so that what is on the screen is answered and painted first.
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Params } from '../state/location';

const DELAY_MS = 400;

/** The question, once it has stayed the same for a moment. */
export function useRested(question: Params | undefined): Params | undefined {
  const key = JSON.stringify(question);
  const [rested, setRested] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setRested(key), DELAY_MS);
    return () => clearTimeout(timer);
  }, [key]);
  return rested === key ? question : undefined;
}

/** The question at once while the element of the returned ref is on the screen, and else a moment later. */
export function useWhenSeen(question: Params | undefined) {
  const ref = useRef<HTMLElement>(null);
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) =>
      setSeen(!!entries.at(-1)?.isIntersecting),
    );
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);
  const rested = useRested(question);
  return [seen ? question : rested, ref] as const;
}

let isFrameTaken = false;

function takeFrame(): boolean {
  if (isFrameTaken) return false;
  requestAnimationFrame(() => (isFrameTaken = false));
  return (isFrameTaken = true);
}

/** Of the parts that appear at once, the first is painted before the others are built. */
export function useTurn(): boolean {
  const [isDue, setDue] = useState(takeFrame);
  useEffect(() => setDue(true), []);
  return isDue;
}
