// uPlot makes two Intl objects as it loads, and the first in a page costs tens of milliseconds.
// The build gives it these instead: every label is formatted here, and every time is in UTC.
class PlainNumbers {
  format = String;
}

class UtcDates {
  resolvedOptions = () => ({ timeZone: 'UTC' });
}

export { PlainNumbers as 'Intl.NumberFormat', UtcDates as 'Intl.DateTimeFormat' };
