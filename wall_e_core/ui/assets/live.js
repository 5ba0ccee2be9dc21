// Shows HTML that the server has escaped, links pieces on hover, and reports clicks on [data-pick].
export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".we-live");
  if (root.shown !== data) root.innerHTML = root.shown = data;

  let lit = [];
  root.onmouseover = (event) => {
    const group = event.target.closest("[data-g]")?.dataset.g;
    lit.forEach((element) => element.classList.remove("lit"));
    lit = group ? [...root.querySelectorAll(`[data-g="${group}"]`)] : [];
    lit.forEach((element) => element.classList.add("lit"));
  };
  root.onclick = (event) => {
    const picked = event.target.closest("[data-pick]");
    if (picked) setTriggerValue("pick", picked.dataset.pick);
  };
}
