// A page opened from a file may not fetch anything. So it loads itself in a hidden frame, and the
// copy in the frame posts its content back. Swapping that in keeps the reader's place.
const PERIOD_MS = 1000, SILENCE_MS = 60000;
const main = () => document.querySelector("main");
let lastChange = main().dataset.written * 1000, frame, fallback;

function poll() {
  document.getElementById("silent").hidden = Date.now() - lastChange < SILENCE_MS;
  frame = Object.assign(document.createElement("iframe"), { hidden: true, name: "refresh" });
  frame.src = location.href.split(/[?#]/)[0] + "?" + Date.now();
  // The page of a run that has ended well has no script, and so does not answer.
  frame.onload = () => { fallback = setTimeout(() => location.reload(), PERIOD_MS); };
  document.body.append(frame);
}

function receive({ source, data }) {
  if (!frame || source !== frame.contentWindow) return;
  clearTimeout(fallback);
  frame.remove();
  const next = new DOMParser().parseFromString(data, "text/html").querySelector("main");
  const hasEnded = !next.dataset.written;
  const isSelecting = !getSelection().isCollapsed;
  if (next.dataset.written !== main().dataset.written) {
    lastChange = Date.now();
    main().dataset.written = next.dataset.written;
    if (hasEnded || !isSelecting) show(next);
  }
  if (!hasEnded) setTimeout(poll, PERIOD_MS);
}

function show(next) {
  const logs = root => [...root.querySelectorAll("details")];
  const wasOpen = new Map(logs(main()).map(log => [log.dataset.job, log.open]));
  for (const log of logs(next)) log.open = wasOpen.get(log.dataset.job) ?? log.open;
  const place = [scrollX, scrollY];
  main().replaceWith(next);
  scrollTo(...place);
}

if (window.name === "refresh" && parent !== window) {
  parent.postMessage(main().outerHTML, "*");
} else if (main().dataset.written) {
  addEventListener("message", receive);
  poll();
}
