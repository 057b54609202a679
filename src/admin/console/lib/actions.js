// Asking before an action, and telling how it went.

import { faultOf } from './api.js';
import { h, render } from './dom.js';
import { sentence } from './format.js';
import { refresh } from './shell.js';
import { button, onSubmit, problem } from './widgets.js';

/** @import { Child } from './dom.js' */
/** @typedef {Promise<{ message: string }>} Outcome */

const TOAST_MS = 6000;
let toastTimer = 0;

/** @param {string} text @param {string} tone */
function toast(text, tone) {
  const region = /** @type {Element} */ (document.querySelector('#toast'));
  render(region, h('p.toast', { class: tone }, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => render(region), TOAST_MS);
}

/** @param {Outcome} outcome */
export async function act(outcome) {
  try {
    toast((await outcome).message, 'good');
  } catch (error) {
    const { message, remedy } = faultOf(error);
    toast(`${sentence(message)} ${remedy}`, 'bad');
  }
  await refresh();
}

/**
 * Opens a form in a dialog. A refusal shows inside it, so that nothing has to be typed again.
 * @param {object} form
 * @param {string} form.title
 * @param {string} form.about
 * @param {string} form.verb
 * @param {boolean} [form.destroys]
 * @param {() => Child} [form.fields] Called again at each change.
 * @param {(values: Record<string, string>) => Outcome} form.submit
 */
export function ask({ title, about, verb, destroys, fields, submit }) {
  const dialog = document.body.appendChild(document.createElement('dialog'));
  /** @type {Child} */
  let refusal;
  let isBusy = false;
  const onsubmit = onSubmit(async (values) => {
    isBusy = true;
    draw();
    try {
      const done = await submit(values);
      dialog.close();
      await act(Promise.resolve(done));
    } catch (error) {
      [refusal, isBusy] = [problem(faultOf(error)), false];
      draw();
    }
  });
  const draw = () => {
    const confirm = h('button', { class: destroys ? 'danger' : 'primary', disabled: isBusy }, verb);
    const buttons = h(
      'div.actions',
      {},
      button('Cancel', () => dialog.close()),
      confirm,
    );
    const top = [h('h2', {}, title), h('p.hint', {}, about)];
    render(
      dialog,
      h(
        'form',
        { onsubmit, onchange: draw },
        top,
        h('div.stack', {}, fields?.()),
        h('div', { role: 'alert' }, refusal),
        buttons,
      ),
    );
  };
  dialog.setAttribute('aria-label', title);
  dialog.addEventListener('close', () => dialog.remove());
  draw();
  dialog.showModal();
}

/** Saves a document as a file. @param {string} name @param {Promise<unknown>} contents */
export function download(name, contents) {
  const save = async () => {
    const href = URL.createObjectURL(
      new Blob([JSON.stringify(await contents, null, 2)], { type: 'application/json' }),
    );
    Object.assign(document.createElement('a'), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), TOAST_MS);
    return { message: `Downloading ${name}.` };
  };
  return act(save());
}
