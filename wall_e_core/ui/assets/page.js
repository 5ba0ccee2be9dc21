// The second click of a double click would land on whichever button has taken the first one's place.
if (!window.weOneClick) {
  window.weOneClick = true;
  document.addEventListener(
    "click",
    (event) => {
      if (event.detail > 1 && event.target.closest('[class*="st-key-once-"]')) event.stopImmediatePropagation();
    },
    true,
  );
}

// The answer to a click must be in sight, even if its control is at the edge of the window.
if (!window.weReveal) {
  const revealed = new WeakSet();
  window.weReveal = new MutationObserver(() => {
    for (const note of document.querySelectorAll(".we-note.reveal")) {
      if (!revealed.has(note)) note.scrollIntoView({ block: "nearest" });
      revealed.add(note);
    }
  });
  window.weReveal.observe(document.body, { childList: true, subtree: true });
}
