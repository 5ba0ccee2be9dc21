// Shows HTML that the server has escaped, links pieces on hover, and reports clicks on [data-pick].
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".we-live");
  if (root.shown !== data) root.innerHTML = root.shown = data;

  const members = (group) => (group ? [...root.querySelectorAll(`[data-g="${group}"]`)] : []);
  // Scrolls only the element's own pane; scrollIntoView would move the page under the pointer.
  const reveal = (element, tries = 2) => {
    const pane = element.closest(".we-tokens, .we-box > .we-text");
    const top = element.getBoundingClientRect().top - pane.getBoundingClientRect().top;
    if (top >= 0 && top <= pane.clientHeight - element.offsetHeight) return;
    pane.scrollTop += top - pane.clientHeight / 3;
    // Blocks that come into sight take their real height, which moves what follows them.
    if (tries) setTimeout(() => reveal(element, tries - 1), 80);
  };

  root.onmouseover = (event) => {
    const hovered = event.target.closest("[data-g]");
    root.querySelectorAll(".lit").forEach((element) => element.classList.remove("lit"));
    for (const element of members(hovered?.dataset.g)) {
      element.classList.add("lit");
      if (element !== hovered) reveal(element);
    }
  };
  root.onclick = (event) => {
    members(event.target.closest("[data-to]")?.dataset.to).forEach((element) => reveal(element));
    const picked = event.target.closest("[data-pick]");
    if (picked) setTriggerValue("pick", picked.dataset.pick);
  };
}
