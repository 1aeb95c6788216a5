// Lists that outlast a reload. Each tab has its own, for each file of labels.
import { settings } from "./server.js";

export function keptList(name) {
  const key = `${name} ${settings.file}`;
  const items = JSON.parse(sessionStorage.getItem(key) ?? "[]");
  return { items, keep: () => sessionStorage.setItem(key, JSON.stringify(items)) };
}
