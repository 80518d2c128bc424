// A profile in a file of its own.
import { embedded } from "../lib/api.js";
import { fill, main } from "../lib/dom.js";
import { profileView } from "../profiles/view.js";

fill(main, profileView(embedded));
