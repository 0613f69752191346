// Search by an image that is chosen, dropped or pasted.

import { runAction } from "./api.js";
import { addFileListener } from "./drag_and_drop.js";
import { refreshPage } from "./auto_refresh.js";

const form = document.querySelector("form[role=search]");
const preview = document.getElementById("query-preview");

function searchByImage([image]) {
  if (!image) return;
  runAction(form, async () => {
    await refreshPage({ method: "POST", body: image });
    URL.revokeObjectURL(preview.src);
    preview.src = URL.createObjectURL(image);
    preview.hidden = false;
    form.elements.q.value = "";
    history.replaceState(null, "", location.pathname);
  });
}

addFileListener(document.getElementById("query-image"), searchByImage);
document.addEventListener("paste", (event) => searchByImage(event.clipboardData.files));
