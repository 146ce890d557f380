// A phone's menu, the sidebar's position, and the buttons that copy code.
{
  const menu = document.querySelector("#menu");
  const sidebar = document.querySelector("#sidebar");

  function showCurrentPage() {
    const current = sidebar.querySelector("[aria-current]");
    if (current) sidebar.scrollTop = current.offsetTop - sidebar.clientHeight / 2;
  }

  showCurrentPage();
  menu.addEventListener("click", () => {
    menu.setAttribute("aria-expanded", document.body.classList.toggle("menu-open"));
    showCurrentPage();
  });

  for (const block of navigator.clipboard ? document.querySelectorAll("div.sourceCode") : []) {
    const button = Object.assign(document.createElement("button"), { className: "copy", textContent: "Copy" });
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(block.querySelector("code").textContent);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy"), 1500);
    });
    block.append(button);
  }
}
