import { main } from "../lib/dom.js";

main.replaceChildren();
