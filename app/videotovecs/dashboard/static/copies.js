// Adds a video's shared footage to its page.

import { showNotice } from "./api.js";
import { fetchPage } from "./auto_refresh.js";

const placeholder = document.getElementById("copies-placeholder");

fetchPage(`${location.pathname}/copies${location.search}`)
  .then((page) => placeholder.replaceWith(page.getElementById("copies")))
  .catch((error) => showNotice(error.message));
