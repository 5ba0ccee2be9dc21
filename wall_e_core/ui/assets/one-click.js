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
