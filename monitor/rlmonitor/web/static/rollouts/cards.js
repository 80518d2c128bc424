// The formula cards of one token. Pointing at a term lights it in every card, and a click leads to the card that gives it.
import { badge, h, muted, remark, serverMarkup } from "../lib/dom.js";
import { hideTooltip, showTooltip } from "../lib/tooltip.js";

function line({ term, symbols, numbers, won, formula: text }) {
  return h(won ? ".line.won" : ".line", { "data-gives": term },
    text.includes("=") && serverMarkup(".symbols", symbols), serverMarkup(".numbers", numbers), won && badge("good", "taken"));
}

export function formulaCards({ cards, terms }) {
  const elements = new Map(cards.map(({ id, title, text, lines, notes }) => [id,
    h("li.card.formula", { "data-name": id }, h("h3", title, text && muted(text)), lines.map(line), notes.map(remark)),
  ]));
  const list = h("ol.formulas", [...elements.values()]);
  const termAt = (event) => event.target.closest("[data-term]")?.dataset ?? {};
  const light = (term) => list.querySelectorAll("[data-term]").forEach((each) => each.classList.toggle("lit", each.dataset.term === term));
  list.addEventListener("pointermove", (event) => {
    const { term, card } = termAt(event);
    light(term);
    if (!term) return hideTooltip();
    showTooltip(event, h("div", terms[term].meaning), card && h(".muted", `From “${cards.find(({ id }) => id === card).title}”`));
  });
  list.addEventListener("pointerleave", () => (light(null), hideTooltip()));
  list.addEventListener("click", (event) => {
    const source = elements.get(termAt(event).card);
    for (const element of elements.values()) element.classList.toggle("source", element === source);
    source?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  });
  return list;
}
