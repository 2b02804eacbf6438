// All the streams of a clip lie side by side in one video, so they cannot drift apart.
const flip = document.getElementById("flip");
const play = document.getElementById("play");

for (const clip of document.querySelectorAll(".clip:has(video)")) {
  const videos = [...clip.querySelectorAll("video")];
  const slider = clip.querySelector("input");
  const fps = Number(clip.dataset.fps);
  const first = Number(slider.min);
  const current = () => videos.at(flip.checked ? -1 : 0);
  let isVisible = false;

  const draw = (video) => {
    if (video !== current() || video.readyState < video.HAVE_CURRENT_DATA || video.seeking) return;
    for (const canvas of clip.querySelectorAll("canvas")) {
      canvas.getContext("2d").drawImage(video, -canvas.dataset.left, 0);
    }
    slider.value = first + Math.floor(video.currentTime * fps);
    clip.querySelector("output").value = slider.value;
  };
  const update = () => {
    for (const video of videos) {
      // A pause that overtakes a play rejects it, which is no error.
      if (video === current() && isVisible && play.checked) video.play().catch(() => {});
      else video.pause();
    }
  };
  const seek = () => {
    current().currentTime = (slider.value - first + 0.5) / fps;
    update();
  };
  const animate = () => {
    if (!current().paused) draw(current());
    requestAnimationFrame(animate);
  };

  for (const video of videos) {
    for (const event of ["loadeddata", "seeked"]) video.addEventListener(event, () => draw(video));
  }
  flip.addEventListener("change", seek);
  play.addEventListener("change", update);
  slider.addEventListener("input", () => {
    play.checked = false;
    play.dispatchEvent(new Event("change"));
    seek();
  });
  new IntersectionObserver((entries) => {
    isVisible = entries.at(-1).isIntersecting;
    update();
  }).observe(clip);
  draw(current());
  animate();
}
