const KEY = `kavach session ${location.pathname}`;

export const session = {
  get: () => localStorage.getItem(KEY) ?? "",
  set: (key) => localStorage.setItem(KEY, key),
  clear: () => localStorage.removeItem(KEY),
};

/** With a body, which is an object or JSON text, it is a POST. A refusal is thrown, with its `status`. */
export async function request(path, body, signal) {
  const headers = { "x-kavach-session": session.get(), "content-type": "application/json" };
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const response = await fetch(`api/${path}`, { method: body ? "POST" : "GET", headers, body: text, signal });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `status ${response.status}`), { status: response.status });
}

export const call = async (path, body) => (await request(path, body)).json();

export const explain = (error) =>
  error.status ? `${error.message[0].toUpperCase()}${error.message.slice(1)}.` : "Kavach does not answer. Is it still running?";
