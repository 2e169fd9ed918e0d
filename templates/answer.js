
// A patch must reach the clipboard byte for byte. What a page shows has lost its tabs and its last line break.
const patchOf = (element) => JSON.parse(element.dataset.patch);

function offerCopying() {
  document.getElementById("copy")?.removeAttribute("hidden");
}

addEventListener("DOMContentLoaded", offerCopying);
addEventListener("refreshed", offerCopying);

addEventListener("copy", (event) => {
  const patch = document.querySelector("[data-patch]");
  const letters = (text) => text.replace(/\s/g, "");
  if (patch && letters(getSelection().toString()) === letters(patch.textContent)) {
    event.clipboardData.setData("text/plain", patchOf(patch));
    event.preventDefault();
  }
});

addEventListener("click", (event) => {
  const button = event.target.closest?.("#copy");
  if (!button) return;
  const patch = document.querySelector("[data-patch]");
  // The newer clipboard interface is missing on a page that is served without TLS.
  getSelection().selectAllChildren(patch);
  button.textContent = document.execCommand("copy") ? "Copied" : "Not copied: download it";
  getSelection().removeAllRanges();
});
