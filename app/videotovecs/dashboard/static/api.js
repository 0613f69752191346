// Calling the API, and reporting the result to the user.

const ERROR_NOTICE_MS = 10000;
const SUCCESS_NOTICE_MS = 3000;
const notice = document.getElementById("notice");
let noticeTimer;

export const NETWORK_ERROR_MESSAGE = "The server is unreachable.";

export function showNotice(text, kind = "failure") {
  notice.textContent = text;
  notice.className = kind;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), kind === "failure" ? ERROR_NOTICE_MS : SUCCESS_NOTICE_MS);
}

export async function sendRequest(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error(NETWORK_ERROR_MESSAGE);
  });
  if (response.status === 401) location.assign(location.pathname + location.search);
  return response;
}

// A file is sent as it is, and anything else as JSON. An error response throws with its `detail`.
export async function callApi(method, path, body) {
  const isFile = body instanceof Blob;
  const response = await sendRequest(path, {
    method,
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
    body: isFile ? body : JSON.stringify(body),
  });
  const responseBody = await response.json().catch(() => null);
  if (!response.ok) throw new Error(responseBody?.detail ?? `The server returned status ${response.status}.`);
  return responseBody;
}

// Runs `action` unless `control` is already busy, and shows its error.
export async function runAction(control, action) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    showNotice(error.message);
  } finally {
    control.ariaBusy = null;
  }
}
