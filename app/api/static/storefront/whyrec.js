// Shows whyrec's placements in a shop's pages, and reports views and clicks. It never parses text as HTML.
(() => {
  "use strict";

  const script = document.currentScript;
  const service = new URL("..", script.src);
  const COOKIE = "whyrec_session";
  const CARD = document.createElement("template");
  CARD.innerHTML = `<a class="whyrec-item" data-link><img data-src="image" alt="" loading="lazy">
    <strong data-text="title"></strong> <span data-text="reason"></span></a>`;

  let { userToken } = script.dataset;
  let issuing = null;
  let issuedId; // it outlasts its cookie in a page that stays open

  async function post(path, body) {
    const response = await fetch(new URL(path, service), {
      method: "POST",
      headers: { Authorization: `Bearer ${script.dataset.key}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      credentials: "omit",
      keepalive: true, // a click leaves the page
    });
    const answer = await response.json();
    if (!response.ok) throw Object.assign(new Error(`whyrec: ${answer.detail}`), answer);
    return answer;
  }

  // The cookie is the shop's own, so its backend can name the session in a purchase.
  const keptSession = () => document.cookie.match(`(?:^|; )${COOKIE}=([^;]+)`)?.[1];

  function keepSession(id, expires = new Date(0)) {
    const secure = location.protocol === "https:" ? "; Secure" : "";
    document.cookie = `${COOKIE}=${id}; Path=/; Expires=${expires.toUTCString()}; SameSite=Lax${secure}`;
  }

  // Without a session there are still lists, which are not personal and not counted.
  async function session() {
    if ("anonymous" in script.dataset) return undefined;
    return keptSession() ?? (issuing ??= post("storefront/sessions").then(
      (issued) => (keepSession(issued.session, new Date(issued.expires_at)), (issuedId = issued.session)),
      (error) => console.warn(error.message),
    ));
  }

  // Whoever uses the browser after a signed-in user must not go on in that user's session.
  function endOthersSession() {
    try {
      const claims = userToken && JSON.parse(atob(userToken.split(".")[1].replace(/-/g, "+").replace(/_/g, "/")));
      const [user, earlier] = [String(claims?.sub ?? ""), localStorage.getItem("whyrec_user")];
      if (earlier && earlier !== user) keepSession("");
      if (user) localStorage.setItem("whyrec_user", user);
      else localStorage.removeItem("whyrec_user");
    } catch {
      keepSession("");
    }
  }

  async function send(path, body, retries = 2) {
    const [id, token] = [await session(), userToken || undefined];
    if (path === "events" && !id) return undefined;
    try {
      return await post(path, { ...body, session: id, user_token: token });
    } catch (error) {
      const field = retries && error.errors?.[0]?.field;
      if (field === "user_token") {
        console.warn(error.message);
        userToken = undefined;
      } else if (field === "session") {
        if (keptSession() === id) keepSession("");
        if (issuedId === id) issuing = issuedId = null;
      } else throw error;
      return send(path, body, retries - 1);
    }
  }

  const recommend = (request) => send("recommend", request);
  const report = (type, item, receipt) => send("events", { type, item, receipt }).catch((e) => console.warn(e.message));

  function webAddress(text) {
    try {
      const address = new URL(text, document.baseURI);
      return text && /^https?:$/.test(address.protocol) ? address.href : null;
    } catch {
      return null;
    }
  }

  function card(template, { attributes, ...shown }, link, receipt) {
    const values = new Map(Object.entries({ ...attributes, ...shown, title: shown.title ?? shown.item }));
    const text = (name) => [values.get(name) ?? ""].flat().join(", ");
    const copy = document.importNode(template.content, true);
    for (const part of copy.querySelectorAll("[data-text]")) part.textContent = text(part.dataset.text);
    for (const part of copy.querySelectorAll("[data-value]")) part.dataset.value = text(part.dataset.value);
    for (const image of copy.querySelectorAll("img[data-src]")) {
      const address = webAddress(text(image.dataset.src));
      if (address) image.src = address;
      else image.remove();
    }
    for (const anchor of copy.querySelectorAll("a[data-link]")) {
      const pattern = anchor.dataset.link || link;
      const address = webAddress(pattern?.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(text(name))) ?? text("url"));
      if (address) anchor.href = address;
    }
    let clicked = false;
    const onClick = ({ button }) => {
      if (clicked || button > 1) return;
      clicked = true;
      report("click", shown.item, receipt);
    };
    for (const root of copy.children) for (const type of ["click", "auxclick"]) root.addEventListener(type, onClick);
    return copy;
  }

  const latest = new WeakMap();

  // Fills the element from its data attributes. It is hidden while it has nothing to show, as in a holdout.
  async function show(element, changes = {}) {
    const { whyrec: placement, anchor, items, n, link } = element.dataset;
    let answer = { recommendations: [] };
    const turn = {};
    latest.set(element, turn);
    try {
      const request = { placement, anchor: anchor || undefined, items: items ? JSON.parse(items) : undefined };
      answer = await recommend({ ...request, n: n ? Number(n) : undefined, ...changes });
    } catch (error) {
      console.warn(error.message);
    }
    if (latest.get(element) !== turn) return answer;
    let list = element.querySelector(".whyrec-list");
    list ??= element.appendChild(Object.assign(document.createElement("div"), { className: "whyrec-list" }));
    const template = element.querySelector(":scope > template") ?? CARD;
    list.replaceChildren(...answer.recommendations.map((one) => card(template, one, link, answer.id)));
    element.hidden = answer.recommendations.length === 0;
    element.dispatchEvent(new CustomEvent("whyrec", { detail: answer, bubbles: true }));
    return answer;
  }

  function start() {
    for (const element of document.querySelectorAll("[data-whyrec-view]")) report("view", element.dataset.whyrecView);
    for (const element of document.querySelectorAll("[data-whyrec]")) show(element);
  }

  if (!("anonymous" in script.dataset)) endOthersSession();
  window.whyrec = { show, recommend, report, session };
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
})();
