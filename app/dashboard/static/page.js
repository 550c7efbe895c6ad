// What the pages need beyond htmx. Listeners sit on the document, so they outlive every swap.

const notice = () => document.getElementById("notice");

// The first click of a double click may put something else under the pointer, such as the opposite button.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button, .button, a[hx-boost]") || event.target.closest("nav")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

// htmx leaves its mark on a sender until the next page has come.
document.addEventListener("htmx:config:request", (event) => {
  const { request, sourceElement } = event.detail.ctx;
  if (request.method === "POST" && sourceElement.matches(".htmx-request")) event.preventDefault();
});

// A page from the browser's memory would show what was true when the person left it.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

document.addEventListener("click", async ({ target }) => {
  if (target.closest("[data-dismiss]")) notice().replaceChildren();
  if (target.closest("[data-close]")) target.closest("dialog").close();

  const copier = target.closest("[data-copy]");
  if (copier) {
    const source = document.getElementById(copier.dataset.copy);
    getSelection().selectAllChildren(source);
    // Browsers offer the clipboard only over HTTPS and on loopback. Elsewhere the text is left selected.
    await navigator.clipboard?.writeText(source.textContent);
    copier.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});

// A form that the server redraws keeps its values in the address, so that Back and a reload find it whole.
for (const type of ["change", "submit", "htmx:after:swap"]) {
  document.addEventListener(type, () => {
    const form = document.querySelector("form[data-addressed]");
    if (form) history.replaceState(null, "", `?${new URLSearchParams([...new FormData(form)].filter(([, text]) => text))}`);
  });
}

// A picker is free for the next search at once. Its words wait in it, in case that search overtakes this one.
document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
  const picker = ctx.sourceElement.closest(".picker");
  const box = picker?.querySelector("[type=search]");
  if (!picker || ctx.sourceElement === box) return;
  if (ctx.sourceElement === picker) {
    box.before(Object.assign(document.createElement("input"), { type: "hidden", name: box.name, value: box.value }));
  }
  box.value = "";
  box.focus({ preventScroll: true });
});
document.addEventListener("htmx:response:error", ({ target }) => {
  for (const refused of target.querySelectorAll(".entry [type=hidden]")) refused.remove();
});

// What is typed while the server answers is carried into the answer.
const isTick = (field) => ["checkbox", "radio"].includes(field.type);
const stateOf = (field) => (isTick(field) ? field.checked : field.value);
const fields = () =>
  new Map(
    [...document.querySelectorAll("input:not([type=hidden], [type=file]), select, textarea")].map((field) => [
      field.id || `${field.name}=${isTick(field) ? field.value : ""}`,
      field,
    ]),
  );

document.addEventListener("htmx:before:request", ({ detail: { ctx } }) => {
  ctx.sent = new Map([...fields()].map(([key, field]) => [key, stateOf(field)]));
  // A message is about the last thing that the person did, so polling leaves it alone.
  if (ctx.sourceEvent?.type !== "every") notice().replaceChildren();
});

document.addEventListener("htmx:before:swap", ({ detail: { ctx } }) => {
  ctx.typed = [...fields()].filter(([key, field]) => ctx.sent?.has(key) && ctx.sent.get(key) !== stateOf(field));
});

document.addEventListener(
  "htmx:after:swap",
  ({ detail: { ctx } }) => {
    const drawn = fields();
    for (const [key, old] of ctx.typed ?? []) {
      const field = drawn.get(key);
      if (!field || field === old) continue;
      field[isTick(field) ? "checked" : "value"] = stateOf(old);
      field.dispatchEvent(new Event("input", { bubbles: true }));
    }
    document.querySelector("dialog[data-show]:not([open])")?.showModal();
    showAnswer();
  },
  true,
);

function showAnswer() {
  const answer = document.querySelector("[data-answer]");
  answer?.removeAttribute("data-answer");
  answer?.scrollIntoView({ block: "nearest" });
}
addEventListener("load", showAnswer);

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

document.addEventListener("close", ({ target }) => target.remove(), true);

// A modal dialog would hide the message about its own failure.
document.addEventListener("htmx:response:error", () => document.querySelector("dialog[open]")?.close());

document.addEventListener("htmx:error", () => {
  notice().replaceChildren(document.getElementById("unreachable").content.cloneNode(true));
});
