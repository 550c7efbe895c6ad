// What the pages need beyond htmx. Listeners sit on the document, so they outlive every swap.

const notice = () => document.getElementById("notice");

document.addEventListener("click", async ({ target }) => {
  if (target.closest("[data-dismiss]")) notice().replaceChildren();
  if (target.closest("[data-close]")) target.closest("dialog").close();
  // The suggestion is about to go, and focus with it.
  target.closest(".suggestions a")?.closest(".picker").querySelector("[type=search]").focus();

  const copier = target.closest("[data-copy]");
  if (copier) {
    const source = document.getElementById(copier.dataset.copy);
    getSelection().selectAllChildren(source);
    // Browsers offer the clipboard only over HTTPS and on loopback. Elsewhere the text is left selected.
    await navigator.clipboard?.writeText(source.textContent);
    copier.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});

// Arrow keys walk from a search box through its suggestions, and Escape puts them away.
document.addEventListener("keydown", (event) => {
  const picker = event.target.closest(".picker");
  if (!picker) return;
  const stops = [...picker.querySelectorAll("input[type=search], .suggestions a")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
  } else if (event.key === "Escape") {
    stops[0].focus();
    picker.querySelector(".suggestions").replaceChildren();
  }
});

// A message is about the last thing that the person did, so polling leaves it alone.
document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  if (ctx.sourceEvent?.type !== "every") notice().replaceChildren();
});

document.addEventListener("htmx:after:swap", () => document.querySelector("dialog[data-show]:not([open])")?.showModal());
document.addEventListener("close", ({ target }) => target.remove(), true);

// A modal dialog would hide the message about its own failure.
document.addEventListener("htmx:response:error", () => document.querySelector("dialog[open]")?.close());

document.addEventListener("htmx:error", () => {
  notice().replaceChildren(document.getElementById("unreachable").content.cloneNode(true));
});
