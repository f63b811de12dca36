"use strict";

const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;" };
const escaped = (text) => text.replace(/[&<>"']/g, (character) => ENTITIES[character]);

// An episode's body is markup that the template has already escaped, kept as text until it is opened.
const markupOf = (episode) => episode.querySelector("noscript").textContent;

function unfold(episode) {
  if (!episode.querySelector(".inside")) episode.insertAdjacentHTML("beforeend", markupOf(episode));
}

function mentions(episode, words, inside) {
  const row = episode.firstElementChild.textContent.toLowerCase();
  const blocks = inside && words.length ? markupOf(episode).match(/(?<=<pre[^>]*>)[^<]*/g) : [];
  const body = blocks.join("\n").toLowerCase();
  return words.every((word) => row.includes(word) || body.includes(escaped(word)));
}

function setUp(run) {
  const form = run.querySelector("form");
  const episodes = [...run.querySelectorAll(".episode")];
  const all = form.querySelector("output").textContent;

  function filter() {
    const { words: typed, inside, outcome, difficulty, group } = Object.fromEntries(new FormData(form));
    const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
    let shown = 0;
    for (const episode of episodes) {
      const data = episode.dataset;
      episode.hidden = !(
        (!outcome || outcome === data.outcome || outcome === data.verdict) &&
        (!difficulty || difficulty === data.difficulty) &&
        (!group || group === data.group) &&
        mentions(episode, words, inside)
      );
      shown += !episode.hidden;
    }
    form.querySelector("output").value = shown === episodes.length ? all : `${shown.toLocaleString("en")} of ${all}`;
    run.querySelector(".nothing").hidden = shown > 0;
  }

  form.addEventListener("input", filter);
  form.addEventListener("reset", () => setTimeout(filter)); // the fields are cleared after the event
  form.addEventListener("submit", (event) => event.preventDefault());
  run.addEventListener("toggle", ({ target }) => target.matches(".episode") && unfold(target), true);
  for (const button of run.querySelectorAll("button[name]")) {
    button.addEventListener("click", () => {
      form.reset();
      form.elements[button.name].value = button.value;
      filter();
      form.elements[button.name].focus({ preventScroll: true });
      form.scrollIntoView();
    });
  }
}

function followLink() {
  const target = document.querySelector(":target") ?? document.getElementById(location.hash.slice(1));
  const current = target?.closest(".run") ?? document.querySelector(".run.current");
  for (const run of document.querySelectorAll(".run")) run.classList.toggle("current", run === current);
  for (const link of document.querySelectorAll("#leaderboard a")) link.ariaCurrent = link.hash === `#${current.id}`;
  if (target?.matches(".episode")) Object.assign(target, { hidden: false, open: true });
  target?.scrollIntoView();
}

function moveByKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input[type=search], select")) return;
  const episode = event.target.closest(".episode");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/") {
    document.querySelector(".run.current input[type=search]").focus();
  } else if (event.key === "Escape" && episode) {
    episode.open = false;
    episode.firstElementChild.focus();
    episode.scrollIntoView({ block: "nearest" });
  } else if (step && episode && !episode.open) {
    const shown = [...episode.parentElement.querySelectorAll(".episode:not([hidden])")];
    shown[shown.indexOf(episode) + step]?.firstElementChild.focus();
  } else {
    return;
  }
  event.preventDefault();
}

document.querySelectorAll(".run").forEach(setUp);
addEventListener("keydown", moveByKey);
addEventListener("hashchange", followLink);
followLink();
