// Light or dark: the system's choice, unless the reader has made another. Runs before the page is drawn.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const root = document.documentElement;
  const apply = () => (root.dataset.theme = localStorage.getItem("theme") ?? systemTheme());

  apply();
  system.addEventListener("change", apply);
  addEventListener("click", event => {
    if (!event.target.closest("#theme")) return;
    const other = root.dataset.theme === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other);
    apply();
  });
}
