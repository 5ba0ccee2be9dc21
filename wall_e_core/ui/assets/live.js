// Shows HTML that the server has escaped, and gives these attributes their meaning:
//   data-g      lights up with the others of its group on hover
//   data-to     a click scrolls to that group
//   data-first  is scrolled to when the markup changes
//   data-stay   keeps its scroll position when the markup changes, while this value does not
//   data-pick   a click is reported; with data-width, so is the position that was hit
const PANES = ".we-tokens, .we-reading, .we-box > .we-text, .we-pane, .we-picture";

// Scrolls only the element's own pane; scrollIntoView would move the page under the pointer.
function reveal(element, tries = 2, pane = element.closest(PANES)) {
  if (!pane) return;
  const top = element.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  const header = pane.querySelector("thead")?.offsetHeight ?? 0;
  if (top >= header && top <= pane.clientHeight - element.offsetHeight) return;
  pane.scrollTop += top - Math.max(header, pane.clientHeight / 4);
  // Blocks that come into sight take their real height, which moves what follows them.
  if (tries) setTimeout(() => reveal(element, tries - 1, pane), 80);
}

// Each of a finding's rows opens on its fault, in every pane of its own that holds it.
function revealFault(row) {
  const fault = row.querySelector("mark, ins, .fault[data-g]");
  for (let pane = fault?.closest(PANES); pane && row.contains(pane); pane = pane.parentElement.closest(PANES)) {
    reveal(fault, 2, pane);
  }
}

function pickOf(event) {
  const picked = event.target.closest("[data-pick]");
  if (!picked?.dataset.width) return picked?.dataset.pick;
  const { left, width } = picked.getBoundingClientRect();
  const position = Math.floor(((event.clientX - left) / width) * picked.dataset.width);
  return `${picked.dataset.pick}:${Math.max(position, 0)}`;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".we-live");
  if (root.shown !== data) {
    const before = root.querySelector("[data-stay]");
    const [top, left] = [before?.scrollTop, before?.scrollLeft];
    root.innerHTML = root.shown = data;
    const after = root.querySelector("[data-stay]");
    if (after && after.dataset.stay === before?.dataset.stay) after.scrollTo(left, top);
    requestAnimationFrame(() => {
      root.querySelectorAll("[data-first]").forEach((element) => reveal(element));
      root.querySelectorAll(".we-shown-row").forEach(revealFault);
    });
  }

  const members = (group) => (group ? [...root.querySelectorAll(`[data-g="${group}"]`)] : []);
  root.onmouseover = (event) => {
    const hovered = event.target.closest(".we-linked [data-g]");
    root.querySelectorAll(".lit").forEach((element) => element.classList.remove("lit"));
    for (const element of members(hovered?.dataset.g)) {
      element.classList.add("lit");
      if (element !== hovered) reveal(element);
    }
  };
  root.onclick = (event) => {
    members(event.target.closest("[data-to]")?.dataset.to).forEach((element) => reveal(element));
    const pick = pickOf(event);
    if (pick) setTriggerValue("pick", pick);
  };
}
