// The filters of the list of rollouts. Their names are the API's, and the address's.
import { parameter } from "../lib/api.js";
import { button } from "../lib/controls.js";
import { fill, h, muted } from "../lib/dom.js";

const TYPING_MS = 250;
const FROM_LINKS = { prompt_id: "One prompt", group: "One group", attempt: "One attempt" };

export class Filters {
  constructor(onChange) {
    this.onChange = onChange;
    this.fields = {};
    this.linked = Object.fromEntries(Object.keys(FROM_LINKS).map((name) => [name, parameter(name)]));
    const field = (name, element) => {
      element.value = parameter(name) ?? (name.startsWith("step_") ? parameter("step") : null) ?? "";
      element.addEventListener("input", () => {
        clearTimeout(this.timer);
        if (element.checkValidity()) this.timer = setTimeout(() => this.set({}), TYPING_MS);
      });
      return (this.fields[name] = element);
    };
    const text = (name, label, type = "text") => field(name, h("input", { type, placeholder: label, "aria-label": label }));
    const bound = (name, label, word, step) => field(name, h("input", { type: "number", step, placeholder: word, "aria-label": `${label} ${word}` }));
    const range = (name, label, step) => h(".range", muted(label), bound(`${name}_min`, label, "from", step), bound(`${name}_max`, label, "to", step));
    const kinds = [["", "Training and validation"], ["false", "Training"], ["true", "Validation"]].map(([value, label]) => h("option", { value }, label));
    this.chips = h(".controls");
    this.element = h(".filters",
      h(".controls", text("q", "Search prompts and responses", "search"), text("task_id", "Task id"), text("data_source", "Data source"), field("validation", h("select", { "aria-label": "Training or validation" }, kinds))),
      h(".controls", range("step", "Step", 1), range("reward", "Reward", "any"), range("version", "Model version", 1), this.chips));
    this.showChips();
  }

  /** A range of one step is written as `step`. */
  get query() {
    const values = Object.fromEntries(Object.entries(this.fields).map(([name, element]) => [name, (element.checkValidity() && element.value) || null]));
    const single = values.step_min !== null && values.step_min === values.step_max;
    return { ...values, ...this.linked, ...(single ? { step: values.step_min, step_min: null, step_max: null } : { step: null }) };
  }

  get any() {
    return Object.values(this.query).some((value) => value !== null);
  }

  set(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (name in this.fields) this.fields[name].value = value ?? "";
      else this.linked[name] = value;
    }
    this.showChips();
    this.onChange();
  }

  setStep(step) {
    this.set({ step_min: step, step_max: step });
  }

  clear() {
    this.set(Object.fromEntries(Object.keys({ ...this.fields, ...this.linked }).map((name) => [name, null])));
  }

  showChips() {
    const chips = Object.entries(FROM_LINKS).filter(([name]) => this.linked[name] !== null);
    fill(this.chips, chips.map(([name, label]) => button(`${label} ×`, () => this.set({ [name]: null }))), this.any && button("Clear", () => this.clear()));
  }
}
