import { h } from "../lib/dom.js";

/** The only markup that comes from the server: it renders the project's own Markdown, with no text of a run's. */
export function runbook(html) {
  const article = h("article.card.prose");
  article.innerHTML = html;
  return article;
}
