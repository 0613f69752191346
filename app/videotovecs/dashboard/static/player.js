// The player and its shot timeline. Keyframes replace a file that the browser cannot play.

const video = document.querySelector("video");
const fallback = document.getElementById("fallback");
const timeline = document.getElementById("timeline");
const playhead = document.getElementById("playhead");
const keyframes = [...document.querySelectorAll(".keyframes [data-time]")];
const shotStartTimes = [...timeline.querySelectorAll("[data-start]")].map((shot) => Number(shot.dataset.start));
const duration = Number(video.dataset.duration);
const STEP_S = 5;
// A seek to the very start of a shot can land on the last frame of the one before.
const SEEK_OFFSET_S = 0.01;
let currentTime = 0;

function showPosition(time) {
  currentTime = time;
  const getTimeDistance = (keyframe) => Math.abs(keyframe.dataset.time - time);
  const nearest = keyframes.reduce((best, candidate) => (getTimeDistance(candidate) < getTimeDistance(best) ? candidate : best));
  for (const keyframe of keyframes) keyframe.ariaCurrent = keyframe === nearest ? "true" : null;
  for (const end of ["x1", "x2"]) playhead.setAttribute(end, `${(100 * time) / (duration || 1)}%`);
  timeline.ariaValueNow = time.toFixed(1);
  if (!fallback.hidden) fallback.querySelector("img").src = nearest.querySelector("img").src;
}

function seekTo(time) {
  showPosition(Math.min(Math.max(time, 0), duration));
  if (fallback.hidden) video.currentTime = currentTime;
}

function showFallback() {
  video.pause();
  video.hidden = true;
  fallback.hidden = false;
  showPosition(currentTime);
}

// If it supports the audio track, a browser reports no error, only a videoWidth of 0.
function checkPlayable() {
  if (video.error || (video.readyState && !video.videoWidth)) showFallback();
}

timeline.addEventListener("click", (event) => {
  const { left, width } = timeline.getBoundingClientRect();
  seekTo((duration * (event.clientX - left)) / width);
});

timeline.addEventListener("keydown", (event) => {
  const time = {
    ArrowRight: shotStartTimes.find((startTime) => startTime > currentTime) ?? currentTime + STEP_S,
    ArrowLeft: shotStartTimes.findLast((startTime) => startTime < currentTime - 2 * SEEK_OFFSET_S) ?? 0,
    Home: 0,
    End: duration,
  }[event.key];
  if (time === undefined) return;
  event.preventDefault();
  seekTo(time + SEEK_OFFSET_S);
});

document.addEventListener("click", (event) => {
  const seekControl = event.target.closest("[data-time]");
  if (!seekControl) return;
  seekTo(Number(seekControl.dataset.time));
  video.parentElement.scrollIntoView({ block: "nearest" });
});

video.addEventListener("timeupdate", () => fallback.hidden && showPosition(video.currentTime));
video.addEventListener("error", checkPlayable);
video.addEventListener("loadedmetadata", checkPlayable);
(Number(video.dataset.start) ? seekTo : showPosition)(Number(video.dataset.start));
checkPlayable();
