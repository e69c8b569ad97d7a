"""A page whose prices are in shadow roots: nested, closed, and with slots."""

SHOP = """<meta charset=utf-8><meta name=date content=2024-03-05>
<noscript><p>Turn scripts on</noscript>
<a href=/tea><x-card mode=open><span slot=name>Tea</span><i>Unslotted</i></x-card></a>
<p><x-card mode=closed></x-card><p><span>In stock</span><script>
customElements.define("x-price", class extends HTMLElement {
    connectedCallback() {
        this.attachShadow({mode: "open"}).innerHTML = `<style>span {text-decoration: line-through}
            u {display: none}</style><span>€15</span> €${this.title}<u>Sold out</u>`;
    }
});
for (const card of document.querySelectorAll("x-card")) {
    const mode = card.getAttribute("mode");
    card.attachShadow({mode}).innerHTML =
        `<slot name=name>Coffee</slot>: <x-price title=${mode.length}.50></x-price>`;
}</script>"""


def assert_read_as_shown(text):
    text = " ".join(text.split())
    assert "Tea: ~~€15~~ €4.50" in text
    assert "Coffee: ~~€15~~ €6.50 In stock" in text
    assert not any(unseen in text for unseen in ("Unslotted", "Sold out", "scripts on"))
