// What each alert means, and what to do about it.
import { api } from "../lib/api.js";
import { fill, h, main, serverMarkup } from "../lib/dom.js";
import { phrase } from "../lib/format.js";

const all = Object.entries(await api("runbooks"));
const contents = h("nav.contents", all.map(([name]) => h("a", { href: `#${name}` }, phrase(name))));
fill(main, h(".section-head", h("h1", "Runbooks")), h(".with-contents", contents, h("div", all.map(([name, html]) => h("div", { id: name }, serverMarkup("article.card.prose", html))))));
if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
