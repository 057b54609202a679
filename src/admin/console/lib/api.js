// Calls the relay. The types come from its OpenAPI document.

/** @import { components, paths } from '../api' */
/** @typedef {components['schemas']} Schemas */
/**
 * @template T
 * @typedef {T extends { content: { 'application/json': infer Body } } ? Body : never} Json
 */
/**
 * @template {'get' | 'post'} Method
 * @typedef {{ [P in keyof paths]: paths[P] extends Record<Method, object> ? P : never }[keyof paths]} Path
 */

const TIMEOUT_MS = 30_000;
/** One for the console and one for the portal, kept until the tab is closed. */
const TOKEN = `sfrelay.token:${location.pathname}`;

export class Refusal extends Error {
  /** @param {Schemas['Fault']} fault @param {number} status */
  constructor(fault, status) {
    super(fault.message);
    this.fault = fault;
    this.wantsToken = status === 401 || status === 403;
  }
}

/** @param {unknown} error @returns {Schemas['Fault']} */
export function faultOf(error) {
  if (error instanceof Refusal) return error.fault;
  throw error;
}

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  /** @param {string} text */
  set: (text) => sessionStorage.setItem(TOKEN, text),
  clear: () => sessionStorage.removeItem(TOKEN),
};

/**
 * @template {Path<'get'>} P
 * @param {P} path
 * @param {paths[P]['get']['parameters']['query']} [query]
 * @returns {Promise<Json<paths[P]['get']['responses'][200]>>}
 */
export function get(path, query) {
  return call(withQuery(path, query ?? {}), {});
}

/**
 * @template {Path<'post'>} P
 * @param {P} path
 * @param {Json<paths[P]['post']['requestBody']>} body
 * @returns {Promise<Json<paths[P]['post']['responses'][200]>>}
 */
export function post(path, body) {
  return call(path, { method: 'POST', body: JSON.stringify(body) });
}

/** Leaves out what is empty. @param {string} path @param {Record<string, unknown>} query */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? '') !== '');
  const text = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/** @param {string} path @param {RequestInit} request */
async function call(path, request) {
  const bearer = token.get();
  const headers = {
    'content-type': 'application/json',
    ...(bearer && { authorization: `Bearer ${bearer}` }),
  };
  let response, body;
  try {
    // Relative, so that a proxy may serve the pages under a prefix.
    response = await fetch(`.${path}`, { ...request, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    body = await response.json();
  } catch {
    const remedy = 'Check your connection, and that the relay is running.';
    throw new Refusal({ code: 'console.unreachable', message: 'the relay does not answer', remedy }, 0);
  }
  if (response.ok) return body;
  throw new Refusal(
    { code: 'console.refused', message: `HTTP ${response.status}`, remedy: '', ...body },
    response.status,
  );
}
