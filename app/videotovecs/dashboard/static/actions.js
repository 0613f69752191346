// Buttons and forms that invoke the API, as their attributes say:
//   data-request  the method and path
//   data-body     JSON to send; a form adds its fields, and appends to a list of the same name
//   data-confirm  a question to ask first
//   data-wait     the work runs in the background: wait for its end
//   data-redirect a page to go to, instead of refreshing this one

import { runAction, callApi } from "./api.js";
import { refreshPage } from "./auto_refresh.js";

function buildRequestBody(control) {
  const body = JSON.parse(control.dataset.body ?? "{}");
  for (const { name, type, value, checked } of control.elements ?? []) {
    if (!name) continue;
    if (Array.isArray(body[name])) body[name].push(value);
    else if (type === "checkbox") body[name] = checked;
    else if (value === "") body[name] = null;
    else body[name] = type === "number" ? Number(value) : value;
  }
  return body;
}

async function submitControl(control) {
  const { confirm: question, wait, redirect } = control.dataset;
  if (question && !confirm(question)) return;
  const [method, path] = control.dataset.request.split(" ");
  let result = await callApi(method, path, buildRequestBody(control));
  while (wait !== undefined && ["queued", "processing"].includes(result.status)) {
    result = await callApi("GET", `${path}/${result.id}?wait=1`);
  }
  if (wait !== undefined && result.error) throw new Error(result.error.detail);
  if (redirect) return location.assign(redirect);
  if (control.popover) control.hidePopover();
  await refreshPage();
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-request]");
  if (button) runAction(button, () => submitControl(button));

  const link = event.target.closest("a[data-in-place]");
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    history.replaceState(null, "", link.href);
    runAction(link, refreshPage);
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.request) return;
  event.preventDefault();
  runAction(form, () => submitControl(form));
});
