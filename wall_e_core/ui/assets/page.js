// What Streamlit's widgets cannot do by themselves. A container's key becomes the class st-key-KEY.
if (!window.wallE) {
  window.wallE = true;

  // The second click of a double click would land on whichever button has taken the first one's place.
  const ignoreSecondClick = (event) => {
    if (event.detail > 1 && event.target.closest('[class*="st-key-once-"]')) event.stopImmediatePropagation();
  };
  document.addEventListener("click", ignoreSecondClick, true);

  // The answer to a click must be in sight, even if its control is at the edge of the window.
  const revealed = new WeakSet();
  const revealNotes = () => {
    for (const note of document.querySelectorAll(".we-note.reveal")) {
      if (!revealed.has(note)) note.scrollIntoView({ block: "nearest" });
      revealed.add(note);
    }
  };

  // An export that this tab asked for is downloaded when it is ready, once, even after a reload.
  const WANTED = "wall-e-download-other-than";
  const zip = () => document.querySelector('[class*="st-key-zip-"]');
  const nameOf = (element) => element?.className.match(/st-key-zip-(\w+)/)[1] ?? "none";
  document.addEventListener("click", (event) => {
    if (event.target.closest('[class*="st-key-export-now"] button')) sessionStorage.setItem(WANTED, nameOf(zip()));
  });
  const download = () => {
    const button = zip()?.querySelector("button:enabled");
    const earlier = sessionStorage.getItem(WANTED);
    // A page that is still being drawn could take the file away again before it is fetched.
    const drawn = document.querySelector('[data-test-script-state="notRunning"]');
    if (!button || !drawn || earlier === null || earlier === nameOf(zip())) return;
    sessionStorage.removeItem(WANTED);
    button.click();
  };

  const watcher = new MutationObserver(() => [revealNotes(), download()]);
  watcher.observe(document.body, { childList: true, subtree: true, attributeFilter: ["data-test-script-state"] });

  // In the code box, Tab indents and Enter keeps the indent. Shift+Tab still leaves it.
  const INDENT = "    ";
  document.addEventListener("keydown", (event) => {
    const box = event.target;
    if (!box.matches?.(".st-key-code-python textarea") || event.isComposing) return;
    if (event.shiftKey || event.ctrlKey || event.metaKey || !["Tab", "Enter"].includes(event.key)) return;
    const line = box.value.slice(0, box.selectionStart).split("\n").pop();
    const indent = line.match(/^ */)[0] + (line.trimEnd().endsWith(":") ? INDENT : "");
    event.preventDefault();
    // Unlike setting the value, this keeps the browser's undo and tells React.
    document.execCommand("insertText", false, event.key === "Tab" ? INDENT : `\n${indent}`);
  });

  // Its line numbers are a background, which scrolls with the text. Streamlit drops a script that spells out a tag.
  const [LINES, LINE_HEIGHT] = [400, 20];
  const svg = (name, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
    return element;
  };
  const font = { "font-family": "monospace", "font-size": 12, "text-anchor": "end", fill: "gray" };
  const numbers = svg("svg", { width: 36, height: (LINES + 1) * LINE_HEIGHT, ...font });
  for (let line = 1; LINES >= line; line++) {
    numbers.appendChild(svg("text", { x: 30, y: 4 + line * LINE_HEIGHT })).textContent = line;
  }
  const picture = encodeURIComponent(new XMLSerializer().serializeToString(numbers));
  document.documentElement.style.setProperty("--line-numbers", `url("data:image/svg+xml,${picture}")`);
}
