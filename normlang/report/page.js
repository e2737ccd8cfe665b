// Tabs choose a plan; each plan's slider sets the moment that its pictures and videos show.

function seek(video, time) {
  const times = JSON.parse(video.dataset.times);
  const frame = Math.max(0, times.findLastIndex((t) => t <= time + 1e-6));
  if (video.duration) video.currentTime = ((frame + 0.5) / times.length) * video.duration;
}

function wire(article) {
  const slider = article.querySelector(".clock input");
  const play = article.querySelector(".clock button");
  const dt = Number(slider.dataset.dt);
  const moving = [...article.querySelectorAll("[data-values]")].map((e) => [e, JSON.parse(e.dataset.values)]);
  const videos = article.querySelectorAll("video");
  let timer = null;

  function draw() {
    const time = slider.value * dt;
    for (const [element, values] of moving) element.setAttribute(element.dataset.attribute, values[slider.value]);
    for (const label of article.querySelectorAll(".now")) label.textContent = `t = ${time.toFixed(1)} s`;
    for (const video of videos) seek(video, time);
  }

  function advance() {
    slider.value = (Number(slider.value) + 1) % (Number(slider.max) + 1);
    draw();
  }

  slider.addEventListener("input", draw);
  for (const video of videos) video.addEventListener("loadedmetadata", draw);
  play.addEventListener("click", () => {
    clearInterval(timer);
    timer = timer ? null : setInterval(advance, 1000 * dt);
    play.setAttribute("aria-pressed", Boolean(timer));
  });
  draw();
}

const articles = document.querySelectorAll("article");
const tabs = document.querySelectorAll("nav button");

function choose(chosen) {
  articles.forEach((article, i) => (article.hidden = i !== chosen));
  tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", i === chosen));
}

articles.forEach(wire);
tabs.forEach((tab, i) => tab.addEventListener("click", () => choose(i)));
choose(0);
