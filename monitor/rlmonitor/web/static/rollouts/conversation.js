// Chat messages, with their tool calls. Any of their fields may hold anything.
import { h, muted } from "../lib/dom.js";
import { asText, modelText } from "./parts.js";

const ROLES = ["system", "user", "assistant", "tool"];

function toolCall(call) {
  const { name, arguments: given, input } = call?.function ?? call ?? {};
  return h(".tool-call", h("h3", muted("Calls "), asText(name ?? "a tool"), call?.id != null && h("code.muted", asText(call.id))), modelText(given ?? input ?? call));
}

function part(content) {
  if (content?.type === "tool_use") return toolCall(content);
  return modelText(content?.type === "text" ? content.text : content);
}

function message({ role, content, name, tool_call_id, tool_calls, reasoning_content, ...rest }) {
  const others = Object.entries(rest).filter(([, value]) => value != null);
  return h(ROLES.includes(role) ? `.message.${role}` : ".message",
    h(".speaker", h("b", asText(role ?? "unknown")), name != null && h("span", asText(name)), tool_call_id != null && h("code", asText(tool_call_id))),
    h(".said",
      reasoning_content ? h(".reasoning", modelText(reasoning_content)) : null,
      content == null || content === "" ? null : [content].flat().map(part),
      [tool_calls ?? []].flat().map(toolCall),
      others.length > 0 && h("pre.muted", asText(Object.fromEntries(others)))));
}

export const conversation = (messages) => h(".card.conversation", messages.map(message));
