// What every page gains from a script. All but the comparing page can be read without it.
"use strict";

// A table or a list of many links is one stop for Tab. The arrow keys move within it.
function makeOneStop(group) {
  const items = [...group.querySelectorAll("a, button, input")];
  if (!items.length) return;
  group.removeAttribute("tabindex");
  const choose = (chosen) => items.forEach((item) => (item.tabIndex = item === chosen ? 0 : -1));
  choose(items.includes(document.activeElement) ? document.activeElement : items[0]);
  group.onkeydown = (event) => {
    const at = items.indexOf(event.target);
    const row = event.target.closest("tr");
    const firstIn = (step) => {
      const rows = [...row.closest("table").rows].filter((own) => own.querySelector("a, button"));
      return rows[rows.indexOf(row) + step]?.querySelector("a, button");
    };
    const next = {
      ArrowRight: () => items[at + 1],
      ArrowLeft: () => items[at - 1],
      ArrowDown: () => (row ? firstIn(1) : items[at + 1]),
      ArrowUp: () => (row ? firstIn(-1) : items[at - 1]),
    }[event.key];
    if (!next || event.altKey || event.metaKey || event.ctrlKey) return;
    const item = next();
    if (!item) return;
    event.preventDefault();
    choose(item);
    item.focus();
  };
}

function signalOverflow(frame) {
  const hint = Object.assign(document.createElement("p"), { className: "hint", hidden: true });
  hint.textContent = "Scroll sideways for more →";
  frame.before(hint);
  const update = () => {
    const beyond = frame.scrollWidth - frame.clientWidth;
    hint.hidden = beyond < 2;
    frame.classList.toggle("wide", beyond >= 2);
    frame.classList.toggle("more", beyond - frame.scrollLeft >= 2);
  };
  frame.addEventListener("scroll", update);
  const observer = new ResizeObserver(update);
  [frame, frame.firstElementChild].forEach((element) => observer.observe(element));
}

document.querySelectorAll(".scroll, .podium, [data-stop]").forEach(makeOneStop);
document.querySelectorAll(".scroll").forEach(signalOverflow);
document.querySelector("footer").append(" In a table, the arrow keys move between the links.");
