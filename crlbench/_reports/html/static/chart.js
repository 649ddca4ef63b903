// Score against time, as SVG. A point has a name, a score, seconds, and whether it is scored on every task.
"use strict";

function drawChart(holder, points, title, isLowerBetter) {
  if (!points.length) return holder.replaceChildren("No chosen method has both a score and a time here.");
  const svg = (tag, attributes, ...children) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([key, value]) => made.setAttribute(key, value));
    made.append(...children);
    return made;
  };
  const width = Math.max(holder.clientWidth, 280);
  const [height, left, right, top, bottom] = [420, 46, width - 22, 38, 372];
  const power = (point) => Math.log10(Math.max(point.seconds, 0.001));
  const first = Math.floor(Math.min(...points.map(power)));
  const last = Math.max(Math.ceil(Math.max(...points.map(power))), first + 1);
  const scores = points.map((point) => point.score);
  const [low, high] = [Math.min(0, ...scores), Math.max(1, ...scores)];
  const across = (exponent) => left + ((exponent - first) / (last - first)) * (right - left);
  const up = (score) => bottom - ((isLowerBetter ? high - score : score - low) / (high - low)) * (bottom - top);

  const chart = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} against time` });
  const caption = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor, class: "axis" }, text);
  for (let exponent = first; exponent <= last; exponent++) {
    const x = across(exponent);
    chart.append(svg("line", { x1: x, x2: x, y1: top, y2: bottom }), caption(x, bottom + 20, "middle", Number(`1e${exponent}`)));
  }
  for (let step = 0; step <= 4; step++) {
    const score = low + (step * (high - low)) / 4;
    const y = up(score);
    chart.append(svg("line", { x1: left, x2: right, y1: y, y2: y }), caption(left - 8, y + 4, "end", Number(score.toPrecision(3))));
  }
  chart.append(caption(10, 18, "start", title), caption((left + right) / 2, height - 10, "middle", "Seconds to fit"));
  holder.replaceChildren(chart);

  const placed = [...points].sort((a, b) => b.score - a.score).map((p) => ({ ...p, x: across(power(p)), y: up(p.score) }));
  const taken = placed.map(({ x, y }) => ({ x: x - 5, y: y - 5, width: 10, height: 10 }));
  const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  for (const { name, x, y } of placed) {
    // The nearest free place takes the label, with a line to its point if that is far.
    const label = chart.appendChild(svg("text", {}, name));
    const length = label.getComputedTextLength();
    const spot = [0, -15, 15, -30, 30, -45, -60, -75, -90, -105, -120]
      .flatMap((lift) => [x + 9, x - 9 - length].map((start) => ({ x: start, y: y - 7 + lift, width: length, height: 14, lift })))
      .find((box) => box.x > left && box.x + length < width && box.y > 20 && box.y < bottom - 6 && !taken.some((other) => overlap(box, other)));
    if (spot) {
      taken.push(spot);
      label.setAttribute("x", spot.x);
      label.setAttribute("y", spot.y + 11);
      if (spot.lift) chart.append(svg("line", { x1: x, y1: y, x2: x + (spot.x > x ? 7 : -7), y2: spot.y + 7, class: "leader" }));
    } else label.remove();
  }
  chart.append(...placed.map(({ name, x, y, whole }) => svg("circle", { cx: x, cy: y, r: 4.5, class: whole ? "whole" : "" }, svg("title", {}, name))));
}
