// Line icons on a 24-unit grid.

import { h } from './dom.js';

const PATHS = {
  relay: 'M2 12h8m0 0c5 0 4-7 9-7h3m-12 7h12m-12 0c5 0 4 7 9 7h3',
  overview: 'M4 4h6v9H4zM14 4h6v5h-6zM4 17h6v3H4zM14 13h6v7h-6z',
  cloud: 'M7 18a4 4 0 0 1-.5-8 6 6 0 0 1 11.5 1A3.5 3.5 0 0 1 17.5 18z',
  send: 'M20 4 3 11l7 3 3 7zM10 14l5-5',
  letter: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5',
  search: 'M4 11a7 7 0 1 0 14 0 7 7 0 0 0-14 0M16 16l5 5',
  pulse: 'M3 12h4l3-8 4 16 3-8h4',
  schema: 'M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6',
  theme: 'M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5',
  leave: 'M10 4H5v16h5M10 12h11m-4-4 4 4-4 4',
  check: 'M3 12a9 9 0 1 0 18 0 9 9 0 0 0-18 0M8 12.5l3 3 5-6',
  alert: 'M12 4 2.5 20h19zM12 10v4M12 17v.1',
  pause: 'M8 5v14M16 5v14',
  play: 'M7 5v14l12-7z',
  again: 'M4 5v5h5M4.5 10a8 8 0 1 1 .5 5.5',
  download: 'M12 4v11m-4-4 4 4 4-4M5 20h14',
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  h('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': 'true' }, h('path', { d: PATHS[name] }));
