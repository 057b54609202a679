// The frame around every page: navigation, signing in, and refreshing.

import { Refusal, faultOf, token, withQuery } from './api.js';
import { drawWith, h, redraw, render } from './dom.js';
import { icon } from './icons.js';
import { signIn } from './sign-in.js';
import { button, empty, onSubmit, problem } from './widgets.js';

/** @import { Child } from './dom.js' */
/** @import { Icon } from './icons.js' */
/**
 * @typedef {{ view: () => Child, load?: () => Promise<unknown>, leave?: () => void }} Page
 * @typedef {object} Route
 * @property {string} path
 * @property {string} title
 * @property {Icon} icon
 * @property {(query: Record<string, string>) => Page} open
 * @property {() => number} [alerts]
 * @typedef {object} App
 * @property {string} name
 * @property {string} tokenHelp
 * @property {Route[]} routes
 * @property {string} searchPath
 * @property {() => Promise<unknown>} load What all pages need. None is shown before it has succeeded.
 * @property {() => string} footnote
 */

const REFRESH_MS = 2000;
const THEME = 'sfrelay.theme';

/** @type {App} */
let app;
/** @type {{ key: string, route?: Route, page: Page }} */
let current;
/** @type {Refusal | undefined} */
let failure;
let hasLoaded = false;
let refreshing = Promise.resolve();

/** @param {string} path @param {Record<string, unknown>} [query] */
export const link = (path, query = {}) => `#${withQuery(path, query)}`;

/** @param {App} description */
export function start(description) {
  app = description;
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? '';
  const root = /** @type {Element} */ (document.querySelector('#app'));
  drawWith(() => render(root, view()));
  addEventListener('hashchange', () => {
    navigate();
    focus('main');
    scrollTo(0, 0);
    void refresh();
  });
  addEventListener('keydown', (event) => {
    if (event.key !== '/' || /** @type {Element} */ (event.target).closest('input, textarea, select, dialog'))
      return;
    event.preventDefault();
    focus('#search');
  });
  document.addEventListener('visibilitychange', () => document.hidden || refresh());
  navigate();
  void poll();
}

async function poll() {
  try {
    if (!failure?.wantsToken && !(hasLoaded && document.hidden)) await refresh();
  } finally {
    setTimeout(poll, REFRESH_MS);
  }
}

/** Waits for any refresh that is under way, so that an older answer never replaces a newer one. */
export function refresh() {
  const load = async () => {
    try {
      await app.load();
      hasLoaded = true;
      await current.page.load?.();
      failure = undefined;
    } catch (error) {
      faultOf(error);
      failure = /** @type {Refusal} */ (error);
    }
    const wasSigningIn = document.querySelector('#token');
    redraw();
    if (!wasSigningIn) focus('#token');
  };
  refreshing = refreshing.then(load, load);
  return refreshing;
}

function navigate() {
  const [path, query] = (location.hash.slice(1) || '/').split('?');
  const route = app.routes.find((one) => one.path === path);
  const lost = {
    view: () => empty('search', 'There is no such page', h('a', { href: link('/') }, 'Go to the start')),
  };
  current?.page.leave?.();
  current = {
    key: location.hash,
    route,
    page: route?.open(Object.fromEntries(new URLSearchParams(query))) ?? lost,
  };
  document.title = `${route?.title ?? 'Not found'} · sfrelay ${app.name}`;
  redraw();
}

/** @param {string} selector */
function focus(selector) {
  /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus({ preventScroll: true });
}

function switchTheme() {
  const isDark = getComputedStyle(document.documentElement).colorScheme === 'dark';
  localStorage.setItem(THEME, (document.documentElement.dataset.theme = isDark ? 'light' : 'dark'));
}

/** A new page, so that nothing of one token's is left for the next. @param {string} [text] */
function useToken(text) {
  if (text) token.set(text);
  else token.clear();
  location.reload();
}

function view() {
  const brand = h(
    'a.brand',
    { href: link('/') },
    icon('relay'),
    h('strong', {}, 'sfrelay'),
    h('span', {}, app.name),
  );
  if (failure instanceof Refusal && failure.wantsToken)
    return signIn(brand, app.tokenHelp, failure.fault, useToken);

  const links = app.routes.map((route) => {
    const alerts = hasLoaded && route.alerts?.();
    const here = route === current.route && 'page';
    return h(
      'a',
      { href: link(route.path), 'aria-current': here },
      icon(route.icon),
      route.title,
      Boolean(alerts) && h('b', {}, alerts),
    );
  });
  const onsubmit = onSubmit(({ id }) => (location.hash = link(app.searchPath, { id })));
  const label = 'Find an event or record ID';
  const input = h('input', {
    id: 'search',
    name: 'id',
    type: 'search',
    placeholder: label,
    'aria-label': label,
    spellcheck: 'false',
  });
  const tools = [
    h('form.search', { role: 'search', onsubmit }, icon('search'), input, h('kbd', {}, '/')),
    button('', switchTheme, { icon: 'theme', class: 'plain', 'aria-label': 'Switch between light and dark' }),
    token.get() &&
      button('', () => useToken(), {
        icon: 'leave',
        class: 'plain',
        'aria-label': 'Sign out',
        title: 'Sign out',
      }),
  ];
  const stale = failure && problem(failure.fault, { title: hasLoaded && 'What you see may be out of date' });
  return h(
    'div.shell',
    { key: 'shell' },
    button('Skip to the content', () => focus('main'), { class: 'skip' }),
    h(
      'aside',
      {},
      brand,
      h('nav', { 'aria-label': 'Pages' }, links),
      h('small', {}, hasLoaded && app.footnote()),
    ),
    h('div.tools', {}, tools),
    h(
      'main',
      { tabindex: -1 },
      h('div', { role: 'alert' }, stale),
      h('div.stack', { key: current.key }, hasLoaded && current.page.view()),
    ),
  );
}
